"""``export``: a model file and calibration data in, a bundle out."""

import math
from collections.abc import Sequence

import numpy as np

from pyexport.arrays import Floats
from pyexport.bundle import Bundle, Provenance, check_bundle_output, save_bundle
from pyexport.data import Data, Dataset, load_data
from pyexport.data.dataset import Raw
from pyexport.errors import InputError
from pyexport.files import PathLike
from pyexport.importers import import_model, open_model
from pyexport.importers.model import ImportOptions
from pyexport.importers.verdict import import_verdict
from pyexport.preprocessing import Preprocessing
from pyexport.quantiser import FormatOptions, quantise

_CALIBRATION_SAMPLES = 5000
_CALIBRATION_VALUES = 1 << 23


def export(
    model: PathLike,
    output: PathLike | None = None,
    *,
    data: Data | None = None,
    input_scale: float = 1.0,
    input_range: tuple[float, float] | None = None,
    ema: bool = False,
    activations: str | Sequence[str] | None = None,
    start: str | None = None,
    end: str | None = None,
    order: str | Sequence[str] | None = None,
    scheme: str = "affine",
    weight_bits: int = 8,
    activation_bits: int = 8,
    output_bits: int = 16,
    rounding: str = "half-up",
    overflow: str = "saturate",
) -> Bundle:
    """Import a model, check it against its framework, and quantise it. Saves to ``output`` if given.

    The arguments are the flags of ``pyexport export``; ``start`` and ``end`` are ``--from`` and ``--to``.
    """
    formats = FormatOptions(scheme, weight_bits, activation_bits, output_bits, rounding, overflow)
    if output is not None:
        check_bundle_output(output)
    if input_range and not (input_range[0] < input_range[1] and all(map(math.isfinite, input_range))):
        raise InputError(f"--input-range needs LO below HI, not {input_range[0]:g},{input_range[1]:g}.")
    preprocessing = Preprocessing(input_scale)
    dataset = None if data is None else load_data(data)

    file = open_model(model)
    imported = import_model(file, ImportOptions.parse(ema, activations, start, end, order))
    network = imported.network
    raw, calibration = _calibration_samples(dataset, input_range, network.sizes)
    inputs = preprocessing(raw)
    bundle = Bundle(
        layers=quantise(network, inputs, formats),
        network=network,
        scheme=scheme,
        provenance=Provenance(file.name, file.kind, calibration, imported.notices),
        import_verdict=import_verdict(imported, inputs),
        preprocessing=preprocessing,
    )
    if output is not None:
        save_bundle(bundle, output)
    return bundle


def _calibration_samples(
    dataset: Dataset | None, input_range: tuple[float, float] | None, sizes: Sequence[int]
) -> tuple[Raw, str]:
    most = max(100, min(_CALIBRATION_SAMPLES, _CALIBRATION_VALUES // sum(sizes)))
    if dataset is None:
        if input_range is None:
            raise InputError(
                "calibration needs the range of the inputs. Give --data, or --input-range LO,HI."
            )
        return _samples_in(input_range, most, sizes[0]), "random inputs from {:g} to {:g}".format(
            *input_range
        )
    dataset.require_width(sizes[0])
    raw = dataset.spread(most)
    described = f"{len(raw):,} samples"
    if input_range is None:
        return raw, described
    # The range given is the range kept: data is cut to it, and one sample is stretched to both ends.
    raw = np.clip(raw.astype(np.float64), *input_range)
    ends = np.repeat(raw[:1], 2, axis=0)
    ends[:, 0] = input_range
    return np.concatenate([raw, ends]), described + " within {:g} to {:g}".format(*input_range)


def _samples_in(input_range: tuple[float, float], count: int, width: int) -> Floats:
    """Half uniform, and half corners of the range, which drive the layers further than noise does."""
    rng = np.random.default_rng(0)
    uniform = rng.uniform(*input_range, (count // 2, width))
    corners = np.where(rng.random(uniform.shape) < rng.random((len(uniform), 1)), *input_range)
    return np.concatenate([uniform, corners])
