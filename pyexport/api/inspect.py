"""``inspect``: what a model file holds, even when it can't be exported."""

from collections.abc import Sequence

from pyexport.importers.inspection import Inspection
from pyexport.importers.interface import ImportOptions
from pyexport.importers.opening import Model, import_model, open_model
from pyexport.support.errors import InputError
from pyexport.support.files import PathLike


def inspect(
    model: Model,
    *,
    weights: PathLike | None = None,
    ema: bool = False,
    activations: str | Sequence[str] | None = None,
    start: str | None = None,
    end: str | None = None,
    order: str | Sequence[str] | None = None,
    input_shape: str | Sequence[int] | None = None,
) -> Inspection:
    """A model's tensors, and the network that ``export`` would take from it with these arguments."""
    options = ImportOptions.parse(ema, activations, start, end, order, input_shape)
    file = open_model(model, weights)
    try:
        imported = import_model(file, options)
    except InputError as refusal:
        return Inspection(file.name, file.kind, file.tensors, None, str(refusal), file.notices)
    return Inspection(file.name, file.kind, file.tensors, imported.network, None, imported.notices)
