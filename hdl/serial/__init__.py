"""The UART bridge."""
