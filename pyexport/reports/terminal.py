"""Results, bundles and models as Rich text. Nothing from a user's file is read as markup."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.table import Table
from rich.text import Text

from pyexport.bundle import Bundle
from pyexport.checks.result import Result
from pyexport.inspection import Inspection
from pyexport.reports.diagnosis import diagnosis_lines
from pyexport.summary import summarise
from pyexport.verdict import Status, Verdict

_STYLES = {Status.PASS: "bold green", Status.FAIL: "bold red", Status.MEASURED: "bold", Status.NOT_CHECKED: "yellow"}
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_LABEL_WIDTH = 14


def plain(text: object, style: str = "") -> Text:
    return Text(_CONTROL.sub("?", str(text)), style=style)


def show_line(console: Console, label: str, *parts: Text | str, style: str = "dim") -> None:
    """One unwrapped line, so that it can be copied from a terminal and found in a log."""
    texts = (part if isinstance(part, Text) else plain(part) for part in parts)
    console.print(Text.assemble((label.ljust(_LABEL_WIDTH), style), *texts), soft_wrap=True)


def show_table(
    console: Console, headings: Sequence[str], rows: Iterable[Sequence[object]], numbers_from: int | None = None
) -> None:
    table = Table(box=None, pad_edge=False, header_style="dim")
    for index, heading in enumerate(headings):
        numeric = numbers_from is not None and index >= numbers_from
        table.add_column(heading, overflow="fold", justify="right" if numeric else "left")
    for row in rows:
        table.add_row(*map(plain, row))
    console.print(table)


def note_lines(notices: Iterable[str], warnings: Iterable[str] = ()) -> Iterator[tuple[str, str]]:
    for notice in notices:
        yield "Warning" if notice.startswith(("ASSUMED", "CLIPPED", "WRAPS", "IGNORED")) else "Note", notice
    for warning in warnings:
        yield "Warning", warning


def show_notes(console: Console, notices: Iterable[str], warnings: Iterable[str] = ()) -> None:
    for label, text in note_lines(notices, warnings):
        show_line(console, label, text, style="bold yellow" if label == "Warning" else "dim")


def show_verdicts(console: Console, verdicts: Mapping[str, Verdict]) -> None:
    for link, verdict in verdicts.items():
        status = Text(verdict.status.upper().ljust(4) + "  ", _STYLES[verdict.status])
        show_line(console, link.capitalize(), status, verdict.detail, style="bold")


def run_lines(result: Result) -> Iterator[tuple[str, str]]:
    """Labels and their text: what ran, and on what."""
    run, tally = result.run, result.tally
    yield "Model", f"{run.model}: {run.network}"
    yield "Data", run.data or "none given, so the inputs are random"
    watched, where = result.scope.watched, [" and ".join(tally.tools), f"seed {run.seed}"] if tally.tools else []
    hardware = ", ".join([run.core, *([watched.how] if watched else []), *where])
    yield "Core" if run.rtl_checksum else "Design", hardware
    yield "Formats", run.formats
    if run.injected_fault:
        yield "Injected", "layer {}, input {}, neuron {}, bit {}".format(*run.injected_fault)
    if result.scope.label:
        yield "Scope", f"only the {result.scope.label}"


def show_result(console: Console, result: Result) -> None:
    run, tally = result.run, result.tally
    for label, text in run_lines(result):
        show_line(console, label, text, style="bold yellow" if label == "Scope" else "dim")
    show_notes(console, result.notices, result.warnings)
    console.print()
    show_verdicts(console, result.verdicts)
    console.print()
    for label, text in diagnosis_lines(result):
        show_line(console, label, text, style="bold")
    if layers := tally.quality.layers:
        errors = ", ".join("-" if each.relative_error is None else f"{each.relative_error:.2%}" for each in layers)
        saturated = ", ".join(f"{each.saturated:,}" for each in layers)
        inputs = tally.quality.inputs.saturated
        show_line(console, "By layer", f"error {errors}; saturated {saturated}, and {inputs:,} inputs")
    if tally.directed_vectors and run.rtl_checksum:
        neurons = sum(run.sizes[1:])
        show_line(console, "Directed", f"{result.lifted_neurons:,} of {neurons:,} neurons lifted off their clamp")
    if result.cycles_per_sample is not None:
        speed = f"{result.cycles_per_sample:,.0f} cycles a sample, over {tally.untraced_samples:,} at full rate"
        show_line(console, "Speed", speed)
    for label, aid in (("Replay", result.replay), ("Waveform", result.waveform)):
        if aid:
            show_line(console, label, aid)
    outcome = Status.PASS if result.passed else Status.FAIL
    console.print(
        Text.assemble(("PASSED" if result.passed else "FAILED", _STYLES[outcome]), f" in {result.seconds:.0f} s")
    )


def show_search(console: Console, bundle: Bundle) -> None:
    if search := bundle.provenance.search:
        chosen = tuple(layer.weight_bits for layer in bundle.layers)
        show_line(
            console,
            "Search",
            f"{search.samples:,} held-out samples; the float model scores {search.float_accuracy:.2%}",
        )
        show_table(
            console,
            ("Weight bits", "Bytes", "Accuracy", ""),
            (
                (
                    ", ".join(map(str, trial.weight_bits)),
                    f"{trial.weight_bytes:,}",
                    f"{trial.accuracy:.2%}",
                    "chosen" if trial.weight_bits == chosen else "holds" if trial.holds else "too low",
                )
                for trial in sorted(search.trials, key=lambda trial: -trial.weight_bytes)
            ),
        )
        console.print()


def show_bundle(console: Console, bundle: Bundle) -> None:
    show_line(console, "Model", f"{bundle.provenance.model} ({bundle.provenance.kind}): {bundle.network}")
    show_line(console, "Scheme", f"{bundle.scheme}, calibrated on {bundle.provenance.calibration}")
    convention = "; the m of Qm.n counts the sign" if bundle.scheme == "qmn" else ""
    summary = summarise(bundle)
    show_line(console, "Input", summary.input.text + convention)
    show_notes(console, bundle.provenance.notices)
    console.print()
    show_table(
        console,
        ("Layer", "Shape", "Weights", "Bias", "Accumulator", "Output", "Rounding", "Overflow"),
        (
            (
                index,
                each.shape,
                each.weights,
                each.bias,
                each.accumulator,
                each.output.text,
                each.rounding,
                each.overflow,
            )
            for index, each in enumerate(summary.layers)
        ),
    )
    console.print()


def _range(tensor: NDArray[Any]) -> str:
    if tensor.dtype.kind not in "buif" or not tensor.size:
        return ""
    finite = tensor[np.isfinite(tensor)]
    others = f" and {tensor.size - finite.size} NaN or infinite" if finite.size < tensor.size else ""
    return (f"{float(finite.min()):.6g} to {float(finite.max()):.6g}" if finite.size else "nothing") + others


def show_inspection(console: Console, inspection: Inspection) -> None:
    show_line(console, "Model", f"{inspection.name} ({inspection.kind})")
    if inspection.network:
        show_line(console, "Network", str(inspection.network))
    else:
        show_line(console, "Can't export", str(inspection.refusal), style="bold yellow")
    show_notes(console, inspection.notices)
    console.print()
    show_table(
        console,
        ("Tensor", "Shape", "Type", "Range"),
        (
            (name, " x ".join(map(str, tensor.shape)) or "scalar", tensor.dtype.name, _range(tensor))
            for name, tensor in inspection.tensors.items()
        ),
    )
