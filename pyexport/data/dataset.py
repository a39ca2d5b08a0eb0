"""The one pipeline through which samples reach calibration and verification."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyexport.errors import InputError

Raw = NDArray[Any]  # numbers of whatever type the file holds
CHUNK_VALUES = 1 << 18  # how much a reader takes from its file at a time


@dataclass(frozen=True, eq=False)
class Source:
    """One file's samples. Only the labels are held in memory."""

    name: str
    count: int
    width: int
    chunks: Callable[[], Iterator[Raw]]  # each of shape [samples, width]
    labels: Raw | None = None
    reading: str = ""  # how the file was understood

    def __post_init__(self) -> None:
        if not self.count or not self.width:
            raise InputError(f"{self.name} holds no samples, so there is nothing to check. Give other data.")
        if self.labels is not None and len(self.labels) != self.count:
            raise InputError(
                f"{self.name} has {self.count:,} samples but there are {len(self.labels):,} labels. "
                "Give the labels that belong to it."
            )


def array_source(name: str, values: Raw, labels: Raw | None = None, reading: str = "") -> Source:
    if values.dtype.kind not in "buif" or values.ndim == 0:
        raise InputError(
            f"{name} holds {values.dtype} of shape {values.shape}. Give numbers, a sample a row."
        )
    rows = values.reshape(len(values), int(np.prod(values.shape[1:])))
    return Source(name, len(rows), rows.shape[1], lambda: iter([rows]), labels, reading)


def _checked_chunks(source: Source) -> Iterator[Raw]:
    seen = 0
    for chunk in source.chunks():
        if chunk.dtype.kind == "f" and not np.isfinite(chunk).all():
            sample = seen + int(np.argwhere(~np.isfinite(chunk))[0, 0])
            raise InputError(f"{source.name}: sample {sample} has NaN or infinity. Remove it or fill it in.")
        seen += len(chunk)
        yield chunk
    if seen != source.count:
        raise InputError(
            f"{source.name} gave {seen:,} samples where it first had {source.count:,}. Run again."
        )


class Dataset:
    """Samples of one width from any number of sources, in order."""

    def __init__(self, sources: Sequence[Source], labels: Raw | None = None) -> None:
        first = sources[0]
        for source in sources:
            if source.width != first.width:
                raise InputError(
                    f"{first.name} has {first.width} values a sample but {source.name} has {source.width}. "
                    "Give files of one width."
                )
        self._sources = sources
        self.width = first.width
        self.count = sum(source.count for source in sources)
        self.name = first.name if len(sources) == 1 else f"{first.name} and {len(sources) - 1} more"
        self.reading = first.reading
        self.labels = self._own_labels() if labels is None else labels
        if self.labels is not None and len(self.labels) != self.count:
            raise InputError(
                f"{self.name} has {self.count:,} samples but there are {len(self.labels):,} labels. "
                "Give the labels that belong to it."
            )

    def _own_labels(self) -> Raw | None:
        labels = [source.labels for source in self._sources if source.labels is not None]
        if labels and len(labels) < len(self._sources):
            bare = next(source for source in self._sources if source.labels is None)
            raise InputError(f"{bare.name} has no labels, and other files do. Give labels for all or none.")
        if len({part.shape[1:] for part in labels}) > 1:
            raise InputError(f"the labels of {self.name} differ in shape. Give files of one kind.")
        return np.concatenate(labels) if labels else None

    def __str__(self) -> str:
        reading = f"; {self.reading}" if self.reading else ""
        return f"{self.name}: {self.count:,} samples of {self.width:,} values{reading}"

    def require_width(self, inputs: int) -> None:
        if self.width != inputs:
            raise InputError(
                f"{self.name} has {self.width:,} values a sample, but the model takes {inputs:,}. "
                "Give data of the model's width, a sample a row."
            )

    def _chunks(self) -> Iterator[Raw]:
        for source in self._sources:
            yield from _checked_chunks(source)

    def batches(self, size: int, start: int = 0, stop: int | None = None) -> Iterator[tuple[int, Raw]]:
        """``(index of the first sample, samples)``, cut at the multiples of ``size``."""
        stop = self.count if stop is None else min(stop, self.count)
        pieces: list[Raw] = []
        position = 0
        for chunk in self._chunks():
            skipped = min(max(start - position, 0), len(chunk))
            chunk, position = chunk[skipped:], position + skipped
            while len(chunk):
                end = min((position // size + 1) * size, stop)
                piece, chunk = chunk[: end - position], chunk[end - position :]
                pieces.append(piece)
                position += len(piece)
                if position == end:
                    batch, pieces = np.concatenate(pieces), []
                    yield end - len(batch), batch
                if position == stop:
                    return

    def checksum(self, count: int) -> str:
        """Of the first ``count`` samples and their labels."""
        digest = hashlib.sha256()
        for _, batch in self.batches(256, stop=count):
            digest.update(batch.tobytes())
        digest.update(b"" if self.labels is None else self.labels[:count].tobytes())
        return digest.hexdigest()

    def spread(self, most: int) -> Raw:
        """At most ``most`` samples from all over the data, which is often sorted by class."""
        chosen = np.zeros(self.count, dtype=bool)
        chosen[np.random.default_rng(0).permutation(self.count)[:most]] = True
        return np.concatenate([batch[chosen[at : at + len(batch)]] for at, batch in self.batches(1024)])
