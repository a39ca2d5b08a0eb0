"""The sign-off runs of docs/verification.md. Each is a program that exits non-zero below its target."""
