"""Lets any bench drive a design that streams its images one channel after another."""

from dataclasses import dataclass, replace

import numpy as np

from pyexport.benches.interface import Bench, Observation, Ready, Session, Stimulus, Traits
from pyexport.model.bundle import Bundle
from pyexport.model.probes import Probe, Quantity, Seen
from pyexport.support.arrays import Ints


@dataclass(frozen=True, eq=False)
class _Session:
    inner: Session
    bundle: Bundle

    def _ours(self, probe: Probe) -> Ints:
        return np.argsort([0] if probe.quantity is Quantity.CLASS else self.bundle.streamed(probe.layer))

    def play(self, stimulus: Stimulus) -> Observation:
        given = self.inner.play(replace(stimulus, inputs=stimulus.inputs[:, self.bundle.streamed()]))
        seen = {
            probe: Seen(each.values[:, self._ours(probe)], each.unknown[:, self._ours(probe)])
            for probe, each in given.seen.items()
        }
        lines = {probe: each[:, self._ours(probe)] for probe, each in given.lines.items()}
        return replace(given, seen=seen, lines=lines)

    def kill(self) -> None:
        self.inner.kill()

    def close(self) -> None:
        self.inner.close()


@dataclass(frozen=True, eq=False)
class ChannelsFirstBench:
    inner: Bench
    bundle: Bundle

    @property
    def traits(self) -> Traits:
        return replace(self.inner.traits, how=f"{self.inner.traits.how}, channels first")

    def prepare(self, waves: bool) -> Ready:
        ready = self.inner.prepare(waves)
        return Ready(ready.where, lambda: _Session(ready.start(), self.bundle))
