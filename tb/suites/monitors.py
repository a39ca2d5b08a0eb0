"""Watches the core's outputs for what cocotbext-axi does not check."""

from typing import Any

from cocotb.triggers import RisingEdge

# Each channel that the core drives: its VALID, its READY and its payload.
_CHANNELS = (
    ("s_axil_bvalid", "s_axil_bready", ("s_axil_bresp",)),
    ("s_axil_rvalid", "s_axil_rready", ("s_axil_rdata", "s_axil_rresp")),
    ("m_axis_result_tvalid", "m_axis_result_tready", ("m_axis_result_tdata", "m_axis_result_tlast")),
    ("m_axis_trace_tvalid", "m_axis_trace_tready", ("m_axis_trace_tdata", "m_axis_trace_tlast")),
)


async def watch_outputs(dut: Any) -> None:
    """Fails the test on an unknown bit in a valid beat, or on a stalled beat that changes."""
    channels = [(name, dut[name], dut[ready], [dut[each] for each in data]) for name, ready, data in _CHANNELS]
    stalled: dict[str, list[Any]] = {}
    while True:
        await RisingEdge(dut.clk)
        if dut.rst_n.value != 1:
            stalled.clear()
            continue
        for name, valid, ready, payload in channels:
            assert valid.value.is_resolvable, f"{name} is unknown"
            beat = [signal.value for signal in payload] if valid.value else None
            if name in stalled:
                assert beat == stalled.pop(name), f"the beat under {name} changed or went during a stall"
            if beat is not None:
                assert all(value.is_resolvable for value in beat), f"the beat under {name} has unknown bits"
                if not ready.value:
                    stalled[name] = beat
