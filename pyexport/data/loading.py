"""Chooses a reader for each thing given as data, by its content."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pyexport.data import binary, named
from pyexport.data.dataset import Dataset, Raw, Source, array_source
from pyexport.errors import InputError
from pyexport.files import PathLike

Data = Dataset | PathLike | Sequence[PathLike] | Raw
_ZIP_MAGIC = b"PK"


def _locate(given: PathLike) -> tuple[Path, str | None]:
    """Split ``FILE:PART``, unless a file has that whole name."""
    path, colon, part = os.fspath(given).rpartition(":")
    if colon and not Path(given).exists() and (path in named.NAMES or Path(path).is_file()):
        return Path(path), part
    return Path(given), None


def _head(path: Path) -> bytes:
    with binary.reading(path), binary.open_plain(path) as stream:
        return stream.read(512)


def _source(given: PathLike, find_labels: bool) -> Source:
    path, part = _locate(given)
    if str(path) in named.NAMES and not os.fspath(given).startswith("."):
        return named.named_source(str(path), part)
    if _head(path).startswith(_ZIP_MAGIC):
        return binary.archive_source(path, part)
    return binary.file_source(path, find_labels)


def _labels(given: PathLike | Raw) -> Raw:
    if isinstance(given, str | os.PathLike):
        path, part = _locate(given)
        is_archive = _head(path).startswith(_ZIP_MAGIC)
        given = binary.archive_labels(path, part) if is_archive else binary.open_array(path).whole()
    return np.atleast_1d(given)


def load_data(data: Data, labels: PathLike | Raw | None = None) -> Dataset:
    """Open files, a named data set or an array as a ``Dataset``. docs/data.md lists what is read."""
    if isinstance(data, Dataset):
        if labels is not None:
            raise InputError("a Dataset carries its own labels. Give them to load_data instead.")
        return data
    items = [data] if isinstance(data, str | os.PathLike) else data
    if len(items) and all(isinstance(item, str | os.PathLike) for item in items):
        sources = [_source(item, find_labels=labels is None) for item in items]
    else:
        sources = [array_source("the array", np.asarray(data))]
    return Dataset(sources, None if labels is None else _labels(labels))
