"""The registers, the error codes and the resets do what docs/registers.md says."""

from collections.abc import Callable
from typing import Any

import cocotb
import numpy as np
from cocotbext.axi import AxiResp, AxiStreamFrame

from pyexport import reference
from pyexport.arrays import Words
from pyexport.checks.synthetic import random_layers
from pyexport.core import registers
from pyexport.core.driver import Mode
from pyexport.core.image import pack, with_checksum
from pyexport.core.registers import ErrorCode, Register

from .harness import Harness

SIZES = (9, 7, 4)


async def loaded(dut: Any) -> Harness:
    bench = await Harness.start(dut)
    await bench.load(SIZES)
    return bench


async def expect_error(bench: Harness, error: ErrorCode) -> None:
    """The code is there, stays until it is cleared, and no result came with it."""
    for _ in range(2):
        assert await bench.get(Register.ERROR) == error.code
    assert bench.results.empty()
    await bench.set(Register.COMMAND, registers.CLEAR_ERROR.encode())
    assert await bench.get(Register.ERROR) == 0


def edited(index: int, change: Callable[[int], int]) -> Callable[[Words, int], Words]:
    """Changes a word, and mends the checksum so that only the loader's own check can object.

    Indices from 3 count from the first descriptor, past any tables.
    """

    def edit(words: Words, table_words: int) -> Words:
        body, at = words[:-1].copy(), index if index < 3 else index + table_words
        body[at] = change(int(body[at]))
        return with_checksum(body)

    return edit


BAD_IMAGES: dict[str, tuple[Callable[[Words, int], Words], ErrorCode]] = {
    "magic": (edited(0, lambda word: word ^ 1), ErrorCode.IMAGE_MAGIC),
    "geometry": (edited(1, lambda word: word + 1), ErrorCode.IMAGE_GEOMETRY),
    "no_layers": (edited(2, lambda word: word & ~0xFFFF), ErrorCode.IMAGE_INVALID),
    "many_layers": (edited(2, lambda word: word | 0x100), ErrorCode.IMAGE_TOO_LARGE),
    "many_tables": (edited(2, lambda word: word | 1 << 24), ErrorCode.IMAGE_TOO_LARGE),
    "no_inputs": (edited(3, lambda word: word & ~0xFFFF), ErrorCode.IMAGE_INVALID),
    "no_outputs": (edited(3, lambda word: word & 0xFFFF), ErrorCode.IMAGE_INVALID),
    "too_wide": (edited(3, lambda word: word | 0xC000), ErrorCode.IMAGE_TOO_LARGE),
    "neuron_base": (edited(6, lambda word: word + (1 << 16)), ErrorCode.IMAGE_INVALID),
    "row_base": (edited(7, lambda word: word + 1), ErrorCode.IMAGE_INVALID),
    "rounding": (edited(8, lambda word: word | 7 << 16), ErrorCode.IMAGE_INVALID),
    "width": (edited(8, lambda word: word | 32 << 8), ErrorCode.IMAGE_INVALID),
    "one_word": (lambda words, _: words[:1], ErrorCode.IMAGE_LENGTH),
    "truncated": (lambda words, _: words[:-1], ErrorCode.IMAGE_LENGTH),
    "overlong": (lambda words, _: np.append(words, words[:3]), ErrorCode.IMAGE_LENGTH),
    "corrupted": (lambda words, _: words ^ (np.arange(len(words)) == len(words) - 2), ErrorCode.IMAGE_CHECKSUM),
}


@cocotb.test(timeout_time=2, timeout_unit="ms")
@cocotb.parametrize(kind=list(BAD_IMAGES))
async def a_bad_image_leaves_no_model_and_a_good_one_then_loads(dut: Any, kind: str) -> None:
    bench = await loaded(dut)
    spoil, error = BAD_IMAGES[kind]
    image = pack(bench.layers, bench.core)
    await bench.send(bench.images, spoil(image.words, image.tables.size))
    assert await bench.get(Register.STATUS) == 0
    assert await bench.get(Register.CHECKSUM) == 0
    await expect_error(bench, error)
    await bench.load((3, 5))
    await bench.check(bench.inputs(2), Mode())


@cocotb.test(timeout_time=2, timeout_unit="ms")
async def a_sample_before_a_model_is_dropped(dut: Any) -> None:
    bench = await Harness.start(dut)
    await bench.send(bench.samples, np.arange(SIZES[0]))
    await expect_error(bench, ErrorCode.NO_MODEL)
    await bench.load(SIZES)
    await bench.check(bench.inputs(2), Mode())


@cocotb.test(timeout_time=2, timeout_unit="ms")
@cocotb.parametrize(length=[1, SIZES[0] - 1, SIZES[0] + 1, 2 * SIZES[0]])
async def a_misplaced_tlast_does_not_shift_later_samples(dut: Any, length: int) -> None:
    bench = await loaded(dut)
    await bench.send(bench.samples, np.ones(length, np.int64))
    await bench.cycles(300)
    await expect_error(bench, ErrorCode.SAMPLE_TOO_SHORT if length < SIZES[0] else ErrorCode.SAMPLE_TOO_LONG)
    await bench.check(bench.inputs(3), Mode())


@cocotb.test(timeout_time=2, timeout_unit="ms")
async def an_image_is_refused_while_busy_and_the_old_model_stays(dut: Any) -> None:
    bench = await loaded(dut)
    sample = bench.inputs(1)
    bench.results.pause = True
    await bench.send(bench.samples, sample[0])
    await bench.send(bench.images, pack(random_layers(bench.rng, (2, 2), bench.core), bench.core).words)
    assert (await bench.bus.write(Register.LAYER_RANGE.address, bytes(4))).resp == AxiResp.SLVERR
    await expect_error(bench, ErrorCode.IMAGE_WHILE_BUSY)
    bench.results.pause = False
    expected = reference.run_layers(bench.layers, sample)[-1].activations[0]
    assert (await bench.results.recv()).tdata == [*(expected & 0xFFFF).tolist(), expected.argmax()]
    await bench.check(bench.inputs(2), Mode())


@cocotb.test(timeout_time=2, timeout_unit="ms")
async def a_small_model_is_exact_after_a_large_one(dut: Any) -> None:
    bench = await Harness.start(dut)
    for sizes in ((20, 40, 9, 8), (2, 1)):
        await bench.load(sizes)
        await bench.check(bench.inputs(3), Mode())


@cocotb.test(timeout_time=2, timeout_unit="ms")
@cocotb.parametrize(hard=[False, True])
async def no_work_from_before_a_reset_comes_out_after_it(dut: Any, hard: bool) -> None:
    bench = await loaded(dut)
    for delay in range(1, 150, 11):
        await bench.set(Register.CONTROL, registers.TRACE.encode())
        for sample in bench.inputs(2):
            bench.samples.send_nowait(AxiStreamFrame((sample & (1 << bench.core.act_w) - 1).tolist()))
        if not hard:
            await bench.samples.wait()
        await bench.cycles(delay)
        if hard:
            await bench.reset()
            assert await bench.get(Register.STATUS) == 0
            assert await bench.get(Register.CONTROL) == registers.SKIP_ZEROS.encode()
            await bench.load(SIZES)
        else:
            await bench.set(Register.COMMAND, registers.SOFT_RESET.encode())
            await bench.cycles(2)
            for sink in (bench.results, bench.trace):
                sink.assert_reset()
                sink.clear()
            assert await bench.get(Register.SAMPLES) == 0
        await bench.check(bench.inputs(2), Mode())


@cocotb.test(timeout_time=2, timeout_unit="ms")
async def bad_register_accesses_are_answered_and_change_nothing(dut: Any) -> None:
    bench = await loaded(dut)
    bench.pace(int(bench.rng.integers(1 << 31)))
    before = [await bench.get(register) for register in Register]
    ones = b"\xff" * 4
    for address in (max(register.address for register in Register) + 4, 0xFC):
        assert (await bench.bus.read(address, 4)).resp == AxiResp.DECERR
        assert (await bench.bus.write(address, ones)).resp == AxiResp.DECERR
    for register in Register:
        if register.access == "read":
            assert (await bench.bus.write(register.address, ones)).resp == AxiResp.SLVERR
    assert (await bench.bus.write(Register.CONTROL.address, b"\x02")).resp == AxiResp.SLVERR
    for first, last in ((1, 0), (0, len(SIZES) - 1)):
        refused = await bench.bus.write(Register.LAYER_RANGE.address, bytes([first, last, 0, 0]))
        assert refused.resp == AxiResp.SLVERR
    assert [await bench.get(register) for register in Register] == before


@cocotb.test(timeout_time=2, timeout_unit="ms")
@cocotb.parametrize(skip_zeros=[False, True])
async def the_counters_count_the_work_done(dut: Any, skip_zeros: bool) -> None:
    bench = await loaded(dut)
    inputs = bench.inputs(6)
    inputs[0] = bench.layers[0].input.zero
    await bench.check(inputs, Mode(trace=False, skip_zeros=skip_zeros))

    issued = skipped = 0
    for layer, values in zip(bench.layers, reference.run_layers(bench.layers, inputs), strict=True):
        kept = np.maximum(((inputs != layer.input.zero) | (not skip_zeros)).sum(axis=1), 1).sum()
        issued += kept * bench.core.tiles(layer.outputs)
        skipped += inputs.size - kept
        inputs = values.activations
    assert await bench.get(Register.MAC_CYCLES) == issued
    assert await bench.get(Register.SKIPPED_INPUTS) == skipped
    assert await bench.get(Register.STALL_CYCLES) == 0
    assert await bench.get(Register.BUSY_CYCLES) > issued

    bench.results.pause = True
    await bench.send(bench.samples, bench.inputs(1)[0])
    await bench.cycles(500)
    assert 100 < await bench.get(Register.STALL_CYCLES) < 530
