"""The command that trains."""

from typing import Any

import click

import pyexport
from pyexport.cli import options as shared
from pyexport.cli.output import console, progress_bar
from pyexport.reports.text import show_line, show_notes
from pyexport.training.solver import METHODS, POLICIES


def _option(name: str, kind: Any, text: str) -> Any:
    return click.option(name, type=kind, metavar={int: "N", float: "X"}.get(kind), help=text)


_solver_options = shared.group(
    click.option(
        "--solver",
        default="adam",
        metavar="NAME|FILE",
        show_default=True,
        help=f"{', '.join(METHODS)}; or Caffe's file.",
    ),
    _option("--epochs", int, "Passes over the data.  [default: 10, or more to make 1,000 steps]"),
    _option("--steps", int, "Updates of the weights, instead of --epochs."),
    _option("--batch-size", int, "Samples in a batch.  [default: 100]"),
    _option("--accumulate", int, "Batches in one step.  [default: 1]"),
    _option("--learning-rate", float, "The base rate.  [default: by solver]"),
    _option("--decay-policy", click.Choice(list(POLICIES)), "How the rate falls.  [default: cosine]"),
    _option("--gamma", float, "For the step, multistep, exp, inv and sigmoid policies."),
    _option("--power", float, "For inv and poly."),
    _option("--decay-steps", shared.WHOLE_NUMBERS, "For step, multistep and sigmoid."),
    _option("--momentum", float, "Adam's first beta, too."),
    _option("--square-decay", float, "Adam's second beta, or the rho of AdaDelta and RMSProp."),
    _option("--epsilon", float, "Keeps a division from zero.  [default: 1e-8]"),
    _option("--weight-decay", float, "The penalty on large weights.  [default: 0]"),
    _option("--regulariser", click.Choice(["l1", "l2"]), "What --weight-decay weighs.  [default: l2]"),
    _option("--clip-norm", float, "Limit the norm of the whole gradient."),
    _option("--ema-decay", float, "Test and write a moving average of the weights."),
    _option("--test-interval", int, "Steps between tests.  [default: a tenth of the run]"),
    _option("--snapshot-interval", int, "Steps between snapshots.  [default: a tenth of the run]"),
    _option("--seed", int, "For new weights and the order of samples.  [default: 1]"),
)


def _announce(label: str, content: str | pyexport.TrainingScore) -> None:
    if isinstance(content, pyexport.TrainingScore):
        if content.accuracy is not None:
            test = f"accuracy {content.accuracy:.2%}"
        elif content.reconstruction_error is not None:
            test = f"reconstruction error {content.reconstruction_error:.4g}"
        else:
            test = f"mean absolute error {content.error:.4g}"
        show_line(console(), f"{label} {content.step:,}", f"loss {content.loss:.4f}; {test}")
    elif label == "Note":
        show_notes(console(), [content])
    else:
        show_line(console(), label, content)


@click.command(cls=shared.DataCommand)
@click.argument("model", metavar="[MODEL|BUNDLE]", required=False)
@click.option("-o", "--output", required=True, metavar="FILE", help="The model to write: NAME.keras or NAME.ckpt.")
@click.option("--layers", type=shared.WHOLE_NUMBERS, help="Train a new network of these sizes, inputs first.")
@shared.data_options
@shared.test_data_options
@shared.task_option
@_solver_options
@click.option("--resume/--no-resume", default=True, help="From this run's last snapshot.  [default: resume]")
@shared.logdir_option
@shared.model_options
@shared.preprocessing_options
@click.option("--quantisation-aware", is_flag=True, help="Train in the core's arithmetic. Any format below implies it.")
@shared.format_options
def train(model: str | None, output: str, data: tuple[str, ...], test_data: tuple[str, ...], **options: Any) -> None:
    """Train an MLP or fine-tune a model, for the core's number formats if you like.

    Example: pyexport train --layers 784,500,10 --data digits --input-scale 1/255 --weight-bits 4 -o model.keras
    """
    if not data and not options["inputs"]:
        raise click.UsageError("train needs --data.", click.get_current_context())
    options |= {"data": data[0] if len(data) == 1 else data or None, "test_data": test_data or None}
    with progress_bar("Training") as progress:
        training = pyexport.train(model, output, announce=_announce, progress=progress, **options)
    show_line(console(), "Wrote", training.output)
