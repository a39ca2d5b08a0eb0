"""Whether a model fits a core."""

from collections.abc import Iterator, Sequence

from pyexport.core import windows
from pyexport.core.config import LEAST_TENSOR_DEPTH, LIMITS, CoreConfig
from pyexport.model import arithmetic
from pyexport.model.layer import Layer, is_mlp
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
    "tensor_depth": "a tensor memory of {} values",
}
MOST_OUTPUTS = 1 << 16  # that the class beat can count
_LONGEST_AXIS = (1 << 16) - 1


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
    window = layer.operation.window
    axes = (window.rows, window.columns) if window else ()
    lacking = {
        f"an image, a stride or a dilation of over {_LONGEST_AXIS:,}": any(
            max(each.before + each.size + each.after, each.stride, each.dilation) > _LONGEST_AXIS for each in axes
        ),
        "a function of yours": layer.function,
        "unsigned weights": not weight.signed,
        f"product_shift = {how.product_shift}": how.product_shift,
        'accumulator_overflow = "saturate"': how.saturates,
        f"accumulator_bits = {how.bits}": (how.bits or 0) > arithmetic.MAX_ACCUMULATOR_BITS,
        f"{bias_bits}-bit biases": bias_bits > arithmetic.MAX_ACCUMULATOR_BITS,
        "a multiplier outside 0 to 2^31 - 1": (requantiser.multipliers >> arithmetic.MULTIPLIER_BITS).any(),
        f'rounding = "{requantiser.rounding}"': requantiser.rounding not in arithmetic.CORE_ROUNDINGS,
        "a table with a word for each value": requantiser.table and requantiser.table.rom_order,
        "a width or a step of its own for each unit": requantiser.units,
    }
    yield from (name for name, is_there in lacking.items() if is_there)


def require_computable(layers: Sequence[Layer]) -> None:
    for index, layer in enumerate(layers):
        if features := ", ".join(_beyond_any_core(layer)):
            raise InputError(
                f"our core can't compute layer {index}, which has {features}. Check your own design with --dut or "
                "compare, or export a float model without these."
            )


def _needs(layers: Sequence[Layer], core: CoreConfig) -> dict[str, int]:
    require_computable(layers)
    shapes = [windows.as_run(layer, core) for layer in layers]
    weighted = [layer.operation.weight_bits for layer in layers if layer.geometry.has_weights]
    return {
        "weight_w": max(weighted, default=0),
        "act_w": max(form.bits for layer in layers for form in layer.operand_formats),
        "acc_w": max(layer.needed_accumulator_bits for layer in layers),
        "max_layers": len(layers),
        "max_width": max(max(each.taps * each.has_weights, each.entries, each.channels) for each in shapes),
        "max_neurons": sum(each.entries for each in shapes),
        "weight_depth": sum(windows.weight_rows(layer, core) for layer in layers),
        "tables": len(distinct_tables(layers)),
        "tensor_depth": windows.place_tensors(layers).depth if core.tensor_depth or not is_mlp(layers) else 0,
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
    if not core.tensor_depth and not is_mlp(layers):
        raise InputError(f"core {core.name} has no tensor memory for convolutions, pools or Adds, as cnn has. {remedy}")
    if shortfalls := _shortfalls(layers, core):
        raise InputError(f"the model is too large for core {core.name}: it needs {', '.join(shortfalls)}. {remedy}")


def needs_within_limits(layers: Sequence[Layer], core: CoreConfig) -> dict[str, int]:
    """What a core with the lanes of ``core`` must have. Raises if none can."""
    needs = _needs(layers, core)
    if layers[-1].outputs > MOST_OUTPUTS and not is_mlp(layers):
        raise InputError(
            f"the model has {layers[-1].outputs:,} outputs, and a core gives at most {MOST_OUTPUTS:,}. "
            "End it elsewhere with --to."
        )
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
    if not needs["tensor_depth"]:
        return CoreConfig(lanes=lanes, **needs)
    needs["tensor_depth"] = max(1 << (needs["tensor_depth"] - 1).bit_length(), LEAST_TENSOR_DEPTH)
    needs["acc_w"], needs["weight_depth"] = max(needs["acc_w"], 2 * needs["act_w"] + 2), max(needs["weight_depth"], 8)
    return CoreConfig(lanes=lanes, feeds=2, **needs)
