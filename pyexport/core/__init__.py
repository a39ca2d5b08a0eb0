"""The host's view of the core: its configurations, image, registers and driver."""
