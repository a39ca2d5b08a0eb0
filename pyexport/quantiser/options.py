"""The number formats that the user asks for."""

from dataclasses import dataclass

from pyexport.arithmetic import MAX_BITS, MIN_BITS, Overflow, Rounding
from pyexport.errors import InputError

SCHEMES = ("affine",)


@dataclass(frozen=True)
class FormatOptions:
    scheme: str = "affine"
    weight_bits: int = 8
    activation_bits: int = 8
    output_bits: int = 16  # close logits decide the class, and only the last layer pays for the width
    rounding: Rounding | str = Rounding.HALF_UP
    overflow: Overflow | str = Overflow.SATURATE

    def __post_init__(self) -> None:
        for name in ("weight_bits", "activation_bits", "output_bits"):
            if not MIN_BITS <= getattr(self, name) <= MAX_BITS:
                flag = "--" + name.replace("_", "-")
                raise InputError(f"{flag} must be {MIN_BITS} to {MAX_BITS}, not {getattr(self, name)}.")
        for name, choices in (
            ("scheme", SCHEMES),
            ("rounding", list(Rounding)),
            ("overflow", list(Overflow)),
        ):
            if getattr(self, name) not in choices:
                raise InputError(
                    f"there is no {name} {getattr(self, name)!r}. Choose from {', '.join(choices)}."
                )
