"""Cycles of published network shapes. Their weights are random, and the cycles are counted in Verilator."""

import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np

import pyexport
from benchmarks.measure import at_most, show

_JET_TAGGER = (16, 64, 32, 32, 5)


def run() -> None:
    rng = np.random.default_rng(0)
    arrays = {}
    for index, shape in enumerate(pairwise(_JET_TAGGER)):
        arrays |= {f"w{index}": rng.normal(0, shape[0] ** -0.5, shape), f"b{index}": rng.normal(0, 0.1, shape[1])}
    data = rng.normal(0, 1, (1000, _JET_TAGGER[0]))
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "jet.npz"), allow_pickle=False, **arrays)
        bundle = pyexport.export(Path(folder, "jet.npz"), data=data, activations="relu,relu,relu,none")
    result = pyexport.verify(bundle, data, samples=None, target="verilator", core="default")
    if not (result.passed and result.cycles_per_sample):
        raise pyexport.GateError("the jet tagger's run failed")
    dense = pyexport.synth(bundle, device="ecp5", core="default", estimate=True).cycles_per_sample or 0
    show(
        f"Core default, {bundle.network}",
        [
            at_most("Cycles a sample", result.cycles_per_sample, 250, "{:,.0f}"),
            at_most("With no input skipped, by the cycle model", dense, 250, "{:,.0f}"),
        ],
    )
