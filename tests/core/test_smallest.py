"""`--core smallest` has nothing to spare, and is as fast as it is asked to be."""

from dataclasses import replace

import pytest
from support import bundle_of, float_network, samples

import pyexport
from pyexport.core.choice import resolve_core
from pyexport.core.fit import fits

BUNDLE = bundle_of(float_network((16, 64, 32, 32, 5)))


def test_no_capacity_can_be_smaller():
    core = resolve_core("smallest", BUNDLE.layers)
    assert (core.lanes, core.feeds, core.max_layers, core.max_width, core.max_neurons) == (1, 1, 4, 64, 133)
    assert core.weight_depth == 16 * 64 + 64 * 32 + 32 * 32 + 32 * 5
    for name in ("weight_w", "acc_w", "max_layers", "max_width", "max_neurons", "weight_depth"):
        assert not fits(BUNDLE.layers, replace(core, **{name: getattr(core, name) - 1}))


def test_a_required_rate_is_met_in_simulation_and_fewer_multipliers_miss_it():
    core = resolve_core("Smallest, rate=100000, MHz=80", BUNDLE.layers)
    assert core == resolve_core("smallest,cycles=800", BUNDLE.layers)
    result = pyexport.verify(BUNDLE, samples(5, 16), core=core, skip="all", directed="none", jobs=1)
    assert result.passed
    assert result.cycles_per_sample <= 800
    for lanes in range(1, core.multipliers):
        with pytest.raises(pyexport.InputError, match="no core is as fast"):
            resolve_core(f"smallest,cycles=800,feeds=1,lanes={lanes}", BUNDLE.layers)


def test_a_latency_may_be_a_time():
    core = resolve_core("smallest,latency=5us,mhz=100", BUNDLE.layers)
    assert core == resolve_core("smallest,latency=500", BUNDLE.layers)
    assert pyexport.profile(BUNDLE, core=core, tensorflow=False).latency <= 500


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("smallest,rate=1000", "Add it, as in mhz=80"),
        ("smallest,cycles=10", "the best take"),
        ("smallest,latency=soon", "a number above 0"),
        ("smallest,speed=3", "rate, latency"),
        ("smallest,max_width=8", "too large"),
    ],
)
def test_what_cannot_be_had_is_refused(text, cause):
    with pytest.raises(pyexport.InputError, match=cause):
        resolve_core(text, BUNDLE.layers)
