"""A network that came with quantisers of its own, as its framework computes it: in real numbers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pyexport.model.arithmetic import Rounding
from pyexport.model.grid import Grid
from pyexport.model.network import Network
from pyexport.model.preprocessing import Preprocessing
from pyexport.support.arrays import Bools, Floats, Ints

# From each channel's real gain to the multiplier, shift and rounding that an integer runtime uses for it.
Rescaling = Callable[[Floats], tuple[Ints, Ints, Rounding]]
_FLOAT32_NOISE = 2.0**-21  # of a layer's largest value


@dataclass(frozen=True, eq=False)
class Quantisers:
    """What a file says of one layer's integers."""

    weight_steps: Floats | None = None  # [channels]: every weight is a whole number of its channel's
    weight_bits: int = 2
    before: Grid | None = None  # the activation
    after: Grid | None = None
    rescaling: Rescaling | None = None  # None if the framework rounds the real value
    measured: Callable[[Floats], Floats] | None = None  # the runtime's own activation, from ``before`` to ``after``

    @property
    def last(self) -> Grid | None:
        return self.after or self.before


def _near_a_step(grid: Grid, values: Floats) -> Bools:
    """The samples that float32 might round the other way. An exact tie doesn't count, as the rule settles it."""
    positions = grid.positions(values)
    noise = np.abs(positions).max(axis=1, keepdims=True) * _FLOAT32_NOISE
    near = grid.levels_at(positions - noise) != grid.levels_at(positions + noise)
    return np.asarray((near & (positions * 2 != np.rint(positions * 2))).any(axis=1))


@dataclass(frozen=True, eq=False)
class QuantisedNetwork:
    plain: Network  # with the quantised weights, and no quantiser on any activation
    layers: tuple[Quantisers, ...]
    input: Grid | None = None
    scaler: Preprocessing | None = None  # what the model does ahead of ``input``

    @cached_property
    def network(self) -> Network:
        """For inputs that have been through ``input``."""
        pairs = zip(self.plain.layers, self.layers, strict=True)
        return replace(self.plain, layers=tuple(replace(dense, grids=(own.before, own.after)) for dense, own in pairs))

    def in_doubt(self, inputs: Floats) -> Bools:
        """The samples in which some value all but meets a quantiser's step."""
        values, doubtful = [inputs], np.zeros(len(inputs), bool)
        for dense in self.network.layers:
            result = dense.linear(*(values[back] for back in dense.sources))
            for step in dense.after_sums:
                if isinstance(step, Grid):
                    doubtful |= _near_a_step(step, result)
                result = step(result)
            values.append(result)
        return doubtful
