"""What every importer takes and gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from numpy.typing import NDArray

from pyexport.arrays import Floats
from pyexport.importers.activations import parse_activations
from pyexport.network import Activation, Head, Network

Tensors = Mapping[str, NDArray[Any]]
Names = str | Sequence[str] | None  # a list, or one text with commas


@dataclass(frozen=True)
class ImportOptions:
    ema: bool = False
    activations: tuple[Activation | Head, ...] | None = None
    start: str | None = None
    end: str | None = None
    order: tuple[str, ...] | None = None

    @classmethod
    def parse(cls, ema: bool, activations: Names, start: str | None, end: str | None, order: Names) -> Self:
        return cls(
            ema,
            parse_activations(activations) if activations else None,
            start,
            end,
            tuple(order.split(",") if isinstance(order, str) else order) if order else None,
        )


@dataclass(frozen=True)
class Framework:
    """The model as its own framework runs it."""

    name: str
    run: Callable[[Floats], NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Imported:
    network: Network
    framework: Framework | str  # or why there is none to check against
    notices: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class ModelFile:
    """An opened file. Its tensors can be listed even when ``build`` refuses its network."""

    name: str
    kind: str
    tensors: Tensors
    build: Callable[[ImportOptions], Imported]
    notices: tuple[str, ...] = ()
