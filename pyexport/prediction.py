"""``predict``: what the core will give, from the reference alone."""

from dataclasses import dataclass

import numpy as np

from pyexport import files
from pyexport.arrays import Floats, Ints
from pyexport.bundle import Bundle, as_bundle
from pyexport.data import Data, load_data
from pyexport.data.dataset import Raw
from pyexport.data.truth import interpret
from pyexport.errors import InputError
from pyexport.files import PathLike
from pyexport.scoreboard.advice import quality_warnings
from pyexport.scoreboard.quality import Measured, Quality, classes_of, evaluations


@dataclass(frozen=True, eq=False)
class Prediction(Measured):
    """Arrays with a row for each sample, and how well the integer model follows the float one."""

    inputs: Ints  # at the core's sample port
    outputs: Ints  # at its result port
    values: Floats  # the outputs as the framework would return them
    float_values: Floats  # the float network's
    classes: Ints
    quality: Quality
    data: str  # how the data was read
    notices: tuple[str, ...]

    @property
    def _quality(self) -> Quality:
        return self.quality

    @property
    def warnings(self) -> list[str]:
        return quality_warnings(self.quality, self.outputs.shape[1])

    def save(self, path: PathLike) -> None:
        with files.atomic_file(path) as stream:
            np.savez(
                stream,
                inputs=self.inputs,
                outputs=self.outputs,
                values=self.values,
                float_values=self.float_values,
                classes=self.classes,
            )


def predict(
    bundle: Bundle | PathLike,
    data: Data,
    *,
    labels: PathLike | Raw | None = None,
    label_column: str | int | None = None,
    samples: int | None = None,
) -> Prediction:
    """Run raw data, or its first ``samples``, through the integer reference and the float network."""
    if samples is not None and samples < 1:
        raise InputError(f"--samples is {samples}, so there is nothing to predict. Give 1 or more, or all.")
    bundle, dataset = as_bundle(bundle), load_data(data, labels, label_column)
    dataset = dataset.for_model(bundle.network.sizes)
    network, last = bundle.network, bundle.layers[-1]
    truth = interpret(dataset.labels, last.outputs, bundle.class_names)
    quality, inputs, outputs, floats = Quality(), [], [], []
    for batch, measured in evaluations(bundle, dataset, truth, samples):
        quality += measured
        inputs.append(batch.inputs)
        outputs.append(batch.fixed[-1].activations)
        floats.append(batch.floats[-1])
    values = last.output.dequantise(np.concatenate(outputs))
    return Prediction(
        inputs=np.concatenate(inputs),
        outputs=np.concatenate(outputs),
        values=network.head(values),
        float_values=network.head(np.concatenate(floats)),
        classes=classes_of(values, network.layers[-1]),
        quality=quality,
        data=str(dataset),
        notices=(truth.notice,) if truth.notice else (),
    )
