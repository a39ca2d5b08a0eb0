"""Finds the bias, multiplier and shift with which integers step exactly where a quantiser's real arithmetic does."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pyexport.model import arithmetic
from pyexport.model.arithmetic import Rounding
from pyexport.model.grid import Grid, round_reals
from pyexport.support.arrays import Floats, Ints

MOST_LEVELS = 1024  # at each of which the result is checked
_BIASES_TRIED = np.array([0, *(sign * size for size in range(1, 9) for sign in (1, -1))])


@dataclass(frozen=True)
class Line:
    """``(sum + bias) * multiplier / 2**shift``."""

    bias: int
    multiplier: int
    shift: int


def line_of(bias: float, gain: float) -> Line:
    (multiplier,), (shift,) = (each.tolist() for each in arithmetic.split_gain(np.array([gain])))
    return Line(round(bias), multiplier, shift) if shift <= arithmetic.MAX_SHIFT else Line(round(bias), 0, 0)


@dataclass(frozen=True, eq=False)
class Staircase:
    """One channel's levels, at the sums on each side of every step that it can reach."""

    sums: Ints
    levels: Floats
    ends: tuple[float, float]  # at which the levels saturate
    offset: float  # with the quantiser's lead
    gain: float
    rounding: Rounding

    @classmethod
    def of(cls, grid: Grid, offset: float, gain: float, reach: tuple[int, int]) -> "Staircase":
        """A sum is ``(sum + offset) * gain`` steps of ``grid``."""
        (lead,), (low,), (high,) = grid.lead, grid.low, grid.high
        first, last = np.clip((np.array(reach) + offset) * gain + lead, low - MOST_LEVELS, high + MOST_LEVELS)
        if grid.overflow is arithmetic.Overflow.SATURATE:
            first, last = np.clip((first, last), low, high)
        else:
            low, high = -np.inf, np.inf
        edges = np.arange(np.floor(first) - 1, last + 1.5, 0.5) if last - first <= 3 * MOST_LEVELS else np.zeros(0)
        near = np.floor((edges - lead) / gain - offset)[:, None] + np.arange(-1, 3)
        sums = np.unique(np.clip(np.append(near, reach), *reach)).astype(np.int64)
        levels = np.clip(round_reals((sums + offset) * gain + lead, grid.rounding), low, high)
        return cls(sums, levels, (low, high), offset + lead / gain, gain, grid.rounding)

    def misses(self, line: Line, lift: int, rounding: Rounding) -> int:
        if line.shift < arithmetic.MIN_SHIFT:
            return len(self.sums)
        scaling = np.array([line.multiplier]), np.array([line.shift])
        rounded = arithmetic.scale_and_round((self.sums << lift) + line.bias, *scaling, rounding)
        return int(np.count_nonzero(np.clip(rounded.astype(np.float64), *self.ends) != self.levels))

    def _through_every_step(self, bias: int, lift: int) -> Line | None:
        """Under half-up rounding, each sum bounds the gain from above and from below."""
        sums = (self.sums << lift) + bias
        least = np.where(self.levels > self.ends[0], self.levels - 0.5, -np.inf)
        most = np.where(self.levels < self.ends[1], self.levels + 0.5, np.inf)
        moving = sums != 0
        lower, upper = np.sort(np.array([least, most])[:, moving] / sums[moving], axis=0)
        own = self.gain / 2**lift
        low, high = max(lower.max(initial=0), own / 2), min(upper.min(initial=np.inf), own * 2)
        return line_of(bias, (low + high) / 2) if low <= high else None

    def _candidates(self, lift: int, rounding: Rounding) -> Iterator[Line]:
        # To round half up is to add a half and drop the fraction.
        half = 0.5 / self.gain if self.rounding is Rounding.FLOOR and rounding is not Rounding.FLOOR else 0
        nearest = line_of((self.offset - half) * 2**lift, self.gain / 2**lift)
        yield nearest
        # The nearest multiplier may fall just short of a tie.
        yield from (line_of(nearest.bias, self.gain / 2**lift * (1 + each * 2.0**-30)) for each in (1, -1))
        # Where one step of the sum crosses every level, so does a gain that the core can hold.
        if self.gain > (span := 2 * (self.ends[1] - self.ends[0])):
            yield line_of(nearest.bias, span)
        if rounding is Rounding.HALF_UP:
            yield from filter(
                None, (self._through_every_step(int(nearest.bias + each), lift) for each in _BIASES_TRIED)
            )

    def fit(self, lift: int, rounding: Rounding) -> tuple[int, Line]:
        """The line that misses the fewest sums, and how many, once the weights are ``lift`` bits finer."""
        tried = []
        for line in self._candidates(lift, rounding):
            tried.append((self.misses(line, lift, rounding), line))
            if not tried[-1][0]:
                break
        return min(tried, key=lambda each: each[0])
