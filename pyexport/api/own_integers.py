"""The part of ``export`` for a model that has quantisers of its own."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pyexport.importers.framework_check import SAMPLES, import_verdict
from pyexport.importers.interface import Framework, Imported
from pyexport.model.arithmetic import MAX_BITS, Format, Rounding
from pyexport.model.grid import Grid
from pyexport.model.layer import Layer
from pyexport.model.preprocessing import ChannelsFirst, Gridded, Preprocessing
from pyexport.quantiser.calibration import Calibration
from pyexport.quantiser.feature_scales import followed_by
from pyexport.quantiser.lowering import lower
from pyexport.quantiser.options import FormatOptions, q_format
from pyexport.quantiser.ranges import binary_covering
from pyexport.support.arrays import Floats
from pyexport.support.errors import InputError
from pyexport.support.verdict import Status, Verdict


@dataclass(frozen=True, eq=False)
class OwnIntegers:
    layers: tuple[Layer, ...]
    verdict: Verdict
    calibration: str
    notices: tuple[str, ...]


def up_to_first_layer(imported: Imported, scaling: Preprocessing) -> Preprocessing:
    """The user's scaling, and then whatever the model does that no layer of ours can."""
    model = imported.quantised
    scaling = ChannelsFirst.of(
        followed_by(scaling, model.scaler) if model and model.scaler else scaling, imported.planes
    )
    is_converted = isinstance(imported.framework, Framework) and imported.framework.takes_integers
    return Gridded.after(scaling, model.input) if model and not is_converted else scaling


def _random_inputs(form: Format, grid: Grid | None, width: int) -> Floats:
    values = form.dequantise(np.random.default_rng(0).integers(form.low, form.high + 1, (SAMPLES, width)))
    return grid(values) if grid else values


def own_integers(
    imported: Imported,
    options: FormatOptions,
    rounding: Rounding | None,
    preprocessing: Preprocessing,
    calibrate: Callable[[], Calibration],
    has_data: bool,
) -> OwnIntegers:
    """The verdict is on the layers as the model has them, before any change of rounding."""
    model, width = imported.quantised, options.input_bits
    assert model
    free = FormatOptions.parse(rounding=rounding, input_bits=None if model.input else width)
    if options != free:
        applies = "--rounding applies" if model.input else "--rounding and --input-bits apply"
        raise InputError(f"the model is quantised already, so only {applies}. Export the float model instead.")

    def samples() -> Floats:
        return preprocessing(calibrate().raw)

    described, notices = (
        "the model's own ranges",
        ["The model is quantised already, so its integers are kept as they are."],
    )
    if model.input or isinstance(width, str):
        takes = model.input.format if model.input else q_format(str(width))
    else:
        values, bits = samples(), MAX_BITS if width == FormatOptions().input_bits else width
        takes = binary_covering(min(values.min(), 0), values.max(), bits, True)
        described = f"{calibrate().description}, for the inputs alone"
        notices.append(f"Its input has no quantiser, and was given {takes.q_name}. --input-bits sets another format.")
    lowered = lower(model, takes, lambda: takes.dequantise(takes.quantise(samples())))
    inputs = _random_inputs(takes, model.input, model.plain.sizes[0])
    if has_data:
        typical = takes.dequantise(takes.quantise(samples()[: SAMPLES // 2]))
        inputs = np.concatenate([typical, inputs[len(typical) :]])
    verdict, layers = import_verdict(imported, inputs, lowered.layers, lowered.inexact), lowered.layers
    notices += [f"INEXACT: {reason}." for reason in lowered.inexact]
    if rounding and any(layer.requantiser.rounding is not rounding for layer in layers):
        if verdict.status is Status.PASS:
            verdict = replace(
                verdict, detail=f"{verdict.detail} under its own rounding; this bundle rounds by {rounding} instead"
            )
        layers = tuple(layer.with_requantiser(rounding=rounding) for layer in layers)
    return OwnIntegers(layers, verdict, described, tuple(notices))
