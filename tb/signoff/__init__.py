"""The sign-off runs of docs/signoff.md. Each is a program that exits non-zero below its target."""
