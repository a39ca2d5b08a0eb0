"""A core at the far end of a serial port. docs/serial.md defines the link."""

from pyexport.board.link import DEFAULT_BAUD, SerialLink
from pyexport.board.simulated import SimulatedBoard

__all__ = ["DEFAULT_BAUD", "SerialLink", "SimulatedBoard"]
