"""What narrow weights cost in accuracy, with and without training for them."""

from pathlib import Path

import pyexport
from benchmarks.measure import at_least, at_most, figure, show

_FASHION = {"data": "fashion-mnist", "input_scale": 1 / 255}


def _points_lost(float_accuracy: float | None, accuracy: float | None) -> float:
    return 100 * ((float_accuracy or 0) - (accuracy or 0))


def without_training(model: Path | str, data: str) -> None:
    rows = []
    for bits, allowed in ((8, 0.1), (4, 0.1), (3, 0.3)):
        scored = pyexport.predict(pyexport.export(model, data="digits", input_scale=1 / 255, weight_bits=bits), data)
        lost = _points_lost(scored.float_accuracy, scored.fixed_accuracy)
        name = f"Points lost at {bits} bits: {scored.float_accuracy:.2%} to {scored.fixed_accuracy:.2%}"
        rows.append(at_most(name, lost, allowed))
    show("MNIST 784-500-10 with narrow weights and no retraining, calibrated on `digits`", rows)


def with_training(folder: Path) -> None:
    trained = pyexport.train(output=folder / "float.keras", layers=(784, 500, 10), epochs=10, **_FASHION)
    rounded = pyexport.export(trained.output, data="fashion-mnist:train", weight_bits=2)
    untrained = pyexport.predict(rounded, "fashion-mnist").fixed_accuracy
    tuned = pyexport.train(trained.output, folder / "tuned.keras", weight_bits=2, epochs=3, **_FASHION)
    result = pyexport.verify(pyexport.export(tuned.output), "fashion-mnist", target="verilator")
    if not result.passed:
        raise SystemExit(f"the fine-tuned model fails: {result.verdicts}")
    on_core = result.fixed_accuracy
    show(
        "Fashion-MNIST 784-500-10 with 2-bit weights",
        [
            figure("Float; quantised; fine-tuned", f"{trained.accuracy:.2%}; {untrained:.2%}; {on_core:.2%}"),
            at_most("Points lost after fine-tuning", _points_lost(trained.accuracy, on_core), 1.5),
            at_least("Points gained by fine-tuning", _points_lost(on_core, untrained), 0.01),
            at_most("Points between training and the core", abs(_points_lost(tuned.accuracy, on_core)), 0.1),
            at_most(f"Mismatches in {result.values_compared:,} values", result.mismatches, 0, "{}"),
        ],
    )
