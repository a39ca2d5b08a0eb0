"""A profile as a table and as JSON."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from rich.console import Console

from pyexport.core.costs import Costs, Profile
from pyexport.reports.synthesis import AREA_HEADINGS
from pyexport.reports.text import network_in_words, show_line, show_table
from pyexport.support import files, records
from pyexport.support.errors import InputError

VERSION = 1
DEPTHS = ("model", "layer", "operation")
# For each figure, its heading and its number format.
COLUMNS = {
    "parameters": ("Parameters", ",.0f"),
    "flops": ("FLOPs", ",.0f"),
    "float_bytes": ("Float bytes", ",.0f"),
    "fixed_bytes": ("Fixed bytes", ",.0f"),
    "time": ("TF time, us", ",.0f"),
    "memory": ("TF memory", ",.0f"),
    "cycles": ("Cycles", ",.1f"),
    "lane_use": ("Lane use", ".1%"),
    "skipped_inputs": ("Skipped inputs", ",.1f"),
    "stalls": ("Stalls", ",.1f"),
}


@dataclass(frozen=True)
class View:
    """Which of a profile's rows and columns a table shows."""

    order_by: str = "name"
    select: Sequence[str] = ()
    max_depth: str = "layer"
    min_time: float = 0.0

    def __post_init__(self) -> None:
        asked = [("--select", each, COLUMNS) for each in self.select]
        for flag, name, known in [*asked, ("--order-by", self.order_by, ("name", *COLUMNS))]:
            if name.replace("-", "_") not in known:
                raise InputError(f"{flag} has no {name!r}. Choose from {', '.join(known)}.")
        if self.max_depth not in DEPTHS:
            raise InputError(f"--max-depth has no {self.max_depth!r}. Choose from {', '.join(DEPTHS)}.")

    def _below(self, row: Costs, depth: int) -> Iterator[tuple[int, Costs]]:
        yield depth, row
        if depth < DEPTHS.index(self.max_depth):
            parts = [part for part in row.parts if (part.time or 0) >= self.min_time]
            if self.order_by != "name":
                parts.sort(key=lambda part: -(getattr(part, self.order_by.replace("-", "_")) or 0))
            for part in parts:
                yield from self._below(part, depth + 1)

    def table(self, profile: Profile) -> tuple[list[str], list[list[str]]]:
        """Its headings and rows. Unless it is selected, a column that was not measured is left out."""
        if self.min_time and profile.framework is None:
            raise InputError("--min-time is TensorFlow's time, which was not measured. Leave one option out.")
        names = [name.replace("-", "_") for name in self.select]
        names = names or [name for name in COLUMNS if getattr(profile.total, name) is not None]
        rows = [
            [
                "  " * depth + row.name,
                *("-" if (value := getattr(row, name)) is None else format(value, COLUMNS[name][1]) for name in names),
            ]
            for depth, row in self._below(profile.total, 0)
        ]
        return ["Part", *(COLUMNS[name][0] for name in names)], rows


def profile_lines(profile: Profile) -> Iterator[tuple[str, str]]:
    """Labels and their text: where the figures are from, and the core's speed."""
    if profile.core:
        yield "Speed", f"{profile.cycles_per_sample:,.1f} cycles a sample at full rate"
        yield "Latency", f"{profile.latency:,.1f} cycles from a sample's last input to its class"
        yield "Core", f"{profile.core}, {profile.basis}"
    if profile.framework:
        yield "Framework", f"{profile.framework}, from its profiler, on one sample"


def show_profile(console: Console, profile: Profile, view: View) -> None:
    table = view.table(profile)
    for label, text in profile_lines(profile):
        show_line(console, label, text)
    show_line(console, "Model", f"{profile.model}: {network_in_words(profile.network)}")
    console.print()
    show_table(console, *table, numbers_from=1)
    if profile.lanes:
        console.print()
        rows = (
            [each.lanes, f"{each.latency:,.1f}", f"{each.cycles_per_sample:,.1f}", f"{each.lane_use:.1%}", depth]
            for each in profile.lanes
            for depth in [f"{each.weight_depth:,}"]
        )
        headings = ("Lanes, by the cycle model", "Latency", "Cycles a sample", "Lane use", "Weight depth")
        show_table(console, headings, rows, numbers_from=1)
    if areas := [[each.lanes, *(f"{used:,g}" for used in astuple(each.area))] for each in profile.lanes if each.area]:
        console.print()
        show_table(console, (f"Lanes, estimated for {profile.lanes[0].device}", *AREA_HEADINGS), areas, numbers_from=1)


def format_profile(
    profile: Profile,
    *,
    order_by: str = "name",
    select: Sequence[str] = (),
    max_depth: str = "layer",
    min_time: float = 0,
) -> str:
    """The text that ``pyexport profile`` prints. The arguments are its flags, and ``min_time`` is in microseconds."""
    text = io.StringIO()
    show_profile(Console(file=text, color_system=None, width=200), profile, View(order_by, select, max_depth, min_time))
    return text.getvalue()


def profile_content(profile: Profile) -> dict[str, object]:
    derived = {"parameters": profile.parameters, "flops": profile.total.flops, "layers": profile.layers}
    return {"format": "pyexport-profile", "version": VERSION, **derived, **vars(profile)}


def read_profile(path: files.PathLike) -> Profile:
    """The profile that ``write_json`` wrote."""
    remedy = "Run `pyexport profile --json` again."
    return records.to_record(
        records.read_versioned(Path(path), "profile", VERSION, remedy), Profile, Path(path), remedy
    )
