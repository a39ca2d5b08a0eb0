"""Float layers and calibration data in, integer layers out."""

from pyexport.quantiser.affine import quantise
from pyexport.quantiser.options import FormatOptions

__all__ = ["FormatOptions", "quantise"]
