"""Float layers and calibration data in, integer layers out."""

from pyexport.quantiser.layers import Quantiser, quantise
from pyexport.quantiser.options import FormatOptions

__all__ = ["FormatOptions", "Quantiser", "quantise"]
