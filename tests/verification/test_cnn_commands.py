"""Everything that takes an MLP takes a CNN too."""

import numpy as np
import pytest
from support import broken_rtl

import pyexport
from pyexport.simulators.icarus import ICARUS
from pyexport.simulators.programs import require
from pyexport.support.tensorflow_runtime import load_keras

DATA = np.random.default_rng(0).random((20, 4, 4, 2))
CORE = "cnn,lanes=4,max_layers=8,max_width=512,max_neurons=256,weight_depth=2100,tensor_depth=2048"


@pytest.fixture(scope="module")
def model():
    keras = load_keras()
    keras.utils.set_random_seed(0)
    layers = keras.layers.Conv2D(3, 3, padding="same", activation="relu"), keras.layers.MaxPooling2D()
    return keras.Sequential([keras.Input((4, 4, 2)), *layers, keras.layers.Flatten(), keras.layers.Dense(3)])


@pytest.fixture(scope="module")
def bundle(model, tmp_path_factory):
    pyexport.export(model, folder := tmp_path_factory.mktemp("cnn") / "bundle", data=DATA)
    return folder


def test_it_verifies_with_reports_and_a_flipped_weight_fails(bundle, tmp_path, single_mistakes):
    result = pyexport.verify(bundle, DATA, target="verilator", core=CORE, rtl=broken_rtl(tmp_path / "unchanged"))
    assert result.passed
    pyexport.write_html(result, tmp_path / "r.html")
    pyexport.write_json(result, tmp_path / "r.json")
    assert pyexport.read_json(tmp_path / "r.json").values_compared == 20 * (48 + 12 + 3) * 2
    profile = pyexport.profile(bundle, data=DATA, core=CORE)
    assert profile.cycles_per_sample == result.cycles_per_sample
    assert not pyexport.verify(
        bundle, DATA, target="verilator", core=CORE, skip="all", inject_weight_fault=(0, 17, 2, 0)
    )


def test_it_runs_over_the_serial_link(bundle):
    assert pyexport.verify(bundle, DATA[:3], target="serial", port="sim", core=CORE, skip="all").passed


def test_an_mlp_core_refuses_it_and_train_does_too(bundle, model, refused, tmp_path):
    assert "cnn" in refused("verify", bundle, "--core", "default")
    with pytest.raises(pyexport.InputError, match=r"dense layers, and .* is of type conv"):
        pyexport.train(model, tmp_path / "trained.keras", data=DATA, labels=np.arange(20) % 3)


def test_the_hand_offs_bench_passes(bundle, tmp_path):
    pyexport.emit(bundle, tmp_path, "handoff", core=CORE, samples=2)
    tool = require(ICARUS)
    tool.run(["-o", "sim", "-c", "files.f", "mlp_tb.v"], tmp_path)
    assert "PASS" in tool.run(["sim"], tmp_path, "vvp")


def test_kernels_are_emitted_in_either_order(bundle, model, tmp_path):
    for order, axes in (("last", (3, 0, 1, 2)), ("first", (3, 2, 0, 1))):
        pyexport.emit(bundle, tmp_path / order, "npy", floats=True, layout="neuron-major", channel_order=order)
        assert (
            np.load(tmp_path / order / "layer0_weights.npy").ravel().tolist()
            == model.get_weights()[0].transpose(axes).ravel().tolist()
        )


def test_a_dump_may_have_its_channels_first(bundle, tmp_path, single_mistakes):
    image = pyexport.Scoreboard(bundle, DATA).expected(layer=0).reshape(20, 16, 3)
    np.savetxt(tmp_path / "planes.txt", image.swapaxes(1, 2).reshape(20, -1), "%d")
    assert pyexport.compare(bundle, DATA, tmp_path / "planes.txt", layer=0, channel_order="first").passed
    assert not pyexport.compare(bundle, DATA, tmp_path / "planes.txt", layer=0).passed


def test_a_tracker_follows_it(model):
    figures = pyexport.Tracker(DATA, np.argmax(model(DATA), axis=1)).log(model, 1)
    assert figures["float_accuracy"] == 1
    assert figures["fixed_accuracy"] >= 0.9


DESIGN = """format = "pyexport-integers"
shape = ["2x3x2", 1, 1]
radix = "dec"
input_bits = 8
weight_bits = 8
activation_bits = 16
channel_order = "%s"
[layer.0]
type = "conv"
kernel = [1, 2]
weights = "w.txt"
[layer.1]
type = "max-pool"
kernel = [2, 1]
"""
# It takes two planes of 2 x 3 pixels, the first value lowest.
VERILOG = """module net (input [95:0] x, output [31:0] y);
    function signed [15:0] sum(input [95:0] x, input integer at);
        sum = $signed(x[at*8+:8]) + 2 * $signed(x[at*8+8+:8]) - 3 * $signed(x[at*8+48+:8]) + 5 * $signed(x[at*8+56+:8]);
    endfunction
    assign y[15:0]  = sum(x, 0) > sum(x, 3) ? sum(x, 0) : sum(x, 3);
    assign y[31:16] = sum(x, 1) > sum(x, 4) ? sum(x, 1) : sum(x, 4);
endmodule
"""
DUT = """sources = ["net.v"]
top = "net"
interface = "pipeline"
latency = 0
channel_order = "%s"
[ports]
input_data = "x"
output_data = "y"
"""


@pytest.mark.parametrize("order", ["first", "last"])
def test_a_described_convolution_checks_a_design_that_takes_planes(order, tmp_path, single_mistakes):
    files = {"design.toml": DESIGN % order, "w.txt": "1 2 -3 5", "net.v": VERILOG, "dut.toml": DUT % order}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    bundle = pyexport.export(tmp_path / "design.toml")
    assert pyexport.verify(bundle, dut=tmp_path / "dut.toml", skip="all").passed == (order == "first")
