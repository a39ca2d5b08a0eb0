"""Tries a failed check again in gentler ways, to see whether the way that the design was driven is to blame."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations

from pyexport.benches.interface import Concession
from pyexport.core.mode import FULL_RATE
from pyexport.verification.checks import Check
from pyexport.verification.parts import Part, Place

_SAMPLES_AFTER = 2  # a later sample may be what disturbs an earlier one


def _conceding(check: Check, concessions: Sequence[Concession]) -> Check:
    return replace(check, stimulus=replace(check.stimulus, concessions=concessions))


def _enough(check: Check, concessions: Sequence[Concession], passes: Callable[[Check], bool]) -> Sequence[Concession]:
    """The fewest and mildest dut.toml concessions with which the check passes. One run shows if none will do."""
    # A held start is another protocol rather than a milder one, so it may break a design that the rest would mend.
    mild = [each for each in concessions if each.key != "hold_start"]
    if not (
        passes(_conceding(check, mild)) or (len(mild) < len(concessions) and passes(_conceding(check, concessions)))
    ):
        return ()
    choices = (choice for size in range(1, len(concessions) + 1) for choice in combinations(concessions, size))
    return next((choice for choice in choices if passes(_conceding(check, choice))), ())


def blame_pacing(
    checks: Sequence[Check], failed_at: Place, concessions: Sequence[Concession], passes: Callable[[Check], bool]
) -> str | None:
    if failed_at.part in (Part.RESETS, Part.POWER_UP):
        return None
    check = next(check for check in checks if check.holds(failed_at))
    if not passes(shorter := check[: failed_at.sample - check.stimulus.start + 1 + _SAMPLES_AFTER]):
        check = shorter
    at_full_rate = not check.stimulus.mode.pacing.is_full_rate and passes(check.in_mode(pacing=FULL_RATE))
    if not (needed := _enough(check, concessions, passes)):
        return "The design is right at full rate, wrong with pauses between samples." if at_full_rate else None
    right = "at full rate" if at_full_rate else " and ".join(each.right for each in needed)
    keys = " and ".join(f"`{each.key} = {str(each.value).lower()}`" for each in needed)
    wrong = " or ".join(each.wrong for each in needed)
    return f"The design is right {right}, wrong {wrong}. If that is as meant, set {keys} in dut.toml."
