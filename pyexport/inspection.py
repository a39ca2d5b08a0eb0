"""``inspect``: what a model file holds, even when it can't be exported."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from pyexport.errors import InputError
from pyexport.files import PathLike
from pyexport.importers import Model, import_model, open_model
from pyexport.importers.model import ImportOptions, Tensors
from pyexport.network import Network


@dataclass(frozen=True, eq=False)
class Inspection:
    """A model file's tensors, and the network that they make or the reason why they make none."""

    name: str
    kind: str
    tensors: Tensors
    network: Network | None
    refusal: str | None  # why there is no network
    notices: tuple[str, ...]

    def tensor(self, name: str) -> NDArray[Any]:
        for candidate in (name, name.removesuffix(":0")):
            if candidate in self.tensors:
                return self.tensors[candidate]
        nearest = difflib.get_close_matches(name, list(self.tensors), cutoff=0)
        raise InputError(f"{self.name} has no tensor {name}. The nearest names are {', '.join(nearest)}.")


def inspect(
    model: Model,
    *,
    weights: PathLike | None = None,
    ema: bool = False,
    activations: str | Sequence[str] | None = None,
    start: str | None = None,
    end: str | None = None,
    order: str | Sequence[str] | None = None,
) -> Inspection:
    """A model's tensors, and the network that ``export`` would take from it with these arguments."""
    options = ImportOptions.parse(ema, activations, start, end, order)
    file = open_model(model, weights)
    try:
        imported = import_model(file, options)
    except InputError as refusal:
        return Inspection(file.name, file.kind, file.tensors, None, str(refusal), file.notices)
    return Inspection(file.name, file.kind, file.tensors, imported.network, None, imported.notices)
