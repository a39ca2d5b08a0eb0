"""Whether a model fits a core."""

from collections.abc import Iterator, Sequence

from pyexport.core.config import LIMITS, CoreConfig
from pyexport.model import arithmetic
from pyexport.model.layer import Layer, require_chain
from pyexport.support.errors import InputError

_MEANING = {
    "weight_w": "{}-bit weights",
    "act_w": "{}-bit activations",
    "acc_w": "{}-bit accumulators",
    "max_layers": "{} layers",
    "max_width": "layers {} wide",
    "max_neurons": "{} neurons",
    "weight_depth": "{} rows of weight memory",
    "tables": "{} activation tables",
}


def distinct_tables(layers: Sequence[Layer]) -> list[tuple[int, ...]]:
    """The layers' tables in order of first use. Equal ones share their memory."""
    tables = (layer.requantiser.table for layer in layers)
    return list(dict.fromkeys(tuple(table.points.tolist()) for table in tables if table))


def _beyond_any_core(layer: Layer) -> Iterator[str]:
    how, requantiser, weight = layer.accumulation, layer.requantiser, layer.operation.weight_format
    widths = {"inputs": layer.input, "weights": weight, "activations": requantiser.scaled, "table words": layer.output}
    for name, form in widths.items():
        if not arithmetic.MIN_BITS <= form.bits <= arithmetic.MAX_BITS and (name != "table words" or requantiser.table):
            yield f"{form.bits}-bit {name}"
    bias_bits = arithmetic.signed_width(int(how.biases.min()), int(how.biases.max()))
    lacking = {
        "a function of yours": layer.function,
        "unsigned weights": not weight.signed,
        f"product_shift = {how.product_shift}": how.product_shift,
        'accumulator_overflow = "saturate"': how.saturates,
        f"accumulator_bits = {how.bits}": (how.bits or 0) > arithmetic.MAX_ACCUMULATOR_BITS,
        f"{bias_bits}-bit biases": bias_bits > arithmetic.MAX_ACCUMULATOR_BITS,
        "a multiplier outside 0 to 2^31 - 1": (requantiser.multipliers >> arithmetic.MULTIPLIER_BITS).any(),
        f'rounding = "{requantiser.rounding}"': requantiser.rounding not in arithmetic.CORE_ROUNDINGS,
        "a table with a word for each value": requantiser.table and requantiser.table.rom_order,
    }
    yield from (name for name, is_there in lacking.items() if is_there)


def require_computable(layers: Sequence[Layer]) -> None:
    require_chain(layers, "the core")
    for index, layer in enumerate(layers):
        if features := ", ".join(_beyond_any_core(layer)):
            raise InputError(
                f"our core can't compute layer {index}, which has {features}. Check your own design with --dut or "
                "compare, or export a float model without these."
            )


def _needs(layers: Sequence[Layer], core: CoreConfig) -> dict[str, int]:
    require_computable(layers)
    return {
        "weight_w": max(layer.operation.weight_bits for layer in layers),
        "act_w": max(layer.input.bits for layer in layers),
        "acc_w": max(layer.needed_accumulator_bits for layer in layers),
        "max_layers": len(layers),
        "max_width": max(max(layer.inputs, layer.outputs) for layer in layers),
        "max_neurons": sum(layer.outputs for layer in layers),
        "weight_depth": sum(core.tiles(layer.outputs) * layer.inputs for layer in layers),
        "tables": len(distinct_tables(layers)),
    }


def _shortfalls(layers: Sequence[Layer], core: CoreConfig) -> list[str]:
    return [
        f"{_MEANING[key].format(need)} ({key} is {getattr(core, key)})"
        for key, need in _needs(layers, core).items()
        if need > getattr(core, key)
    ]


def fits(layers: Sequence[Layer], core: CoreConfig) -> bool:
    return not _shortfalls(layers, core)


def check_fit(
    layers: Sequence[Layer], core: CoreConfig, remedy: str = "Leave out --core to get one that fits."
) -> None:
    if shortfalls := _shortfalls(layers, core):
        raise InputError(f"the model is too large for core {core.name}: it needs {', '.join(shortfalls)}. {remedy}")


def needs_within_limits(layers: Sequence[Layer], core: CoreConfig) -> dict[str, int]:
    """What a core with the lanes of ``core`` must have. Raises if none can."""
    needs = _needs(layers, core)
    for key, need in needs.items():
        if need > (limit := LIMITS[key][1]):
            raise InputError(
                f"the model is too large for any core: it needs {_MEANING[key].format(need)}, and the limit "
                f"is {limit}. Use a smaller model."
            )
    return needs


def smallest_core(layers: Sequence[Layer], lanes: int) -> CoreConfig:
    """One with no capacity to spare, for when the chip has none either."""
    needs = {
        key: max(need, LIMITS[key][0]) for key, need in needs_within_limits(layers, CoreConfig(lanes=lanes)).items()
    }
    needs["act_w"] = 8 if needs["act_w"] == 8 else 16
    needs["acc_w"] = max(needs["acc_w"], needs["weight_w"] + needs["act_w"] + 1)
    needs["weight_depth"] = max(needs["weight_depth"], needs["max_width"])
    return CoreConfig(lanes=lanes, **needs)
