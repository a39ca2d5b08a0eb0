import json
import multiprocessing
import re
import shlex
from concurrent.futures import ProcessPoolExecutor

import pytest

import pyexport

pytestmark = pytest.mark.usefixtures("single_mistakes")


@pytest.mark.parametrize(("name", "values"), [("sequential", 4), ("streaming", 16)])
def test_the_example_passes(name, values, target, example, command, tmp_path):
    code, output, errors = command(*example(name), "--target", target, "--json", tmp_path / "result.json")
    assert code == 0, output + errors
    assert json.loads((tmp_path / "result.json").read_text())["values_compared"] == 200 * values
    assert command("report", tmp_path / "result.json")[0] == 0


def test_an_internal_signal_says_where_and_the_replay_repeats_it(example, command, tmp_path):
    arguments = [
        *example("streaming"),
        "--skip",
        "all",
        "--inject-weight-fault",
        "0,3,7,6",
        "--waves",
        tmp_path / "waves.vcd",
    ]
    code, output, _ = command(*arguments)
    assert (code, "layer 0, neuron 7: the activation" in output) == (1, True)
    assert "hidden_valid" in (tmp_path / "waves.vcd").read_text()
    code, again, _ = command(*shlex.split(re.search(r"Replay +pyexport (.*)", output)[1]))
    assert (code, re.search("First at .*", output)[0] in again) == (1, True)


def test_memories_take_the_designs_own_names(example, command):
    renamed = (
        '"layer0_weights.mem"',
        '"rom/w 1.hex"',
        "[memories]",
        '[memories]\nfiles = {"rom/w 1.hex" = "layer0_weights"}',
    )
    assert command(*example("sequential", *renamed), "--samples", 2, "--skip", "all")[0] == 0


@pytest.mark.parametrize(
    ("name", "edits", "said"),
    [
        ("sequential", ("done <= n == N_OUT - 1;", ""), "the design hung"),
        ("sequential", ("done <= 0;", ""), "done is X or Z"),
        ("sequential", ("            acc <= 0;\n        end else", "        end else"), "unknown (X or Z)"),
        ("sequential", ("wire hidden_done;", "wire hidden_done; initial #9000 $finish;"), "ended early"),
        ("sequential", ('reset_active = "high"', 'reset_active = "low"'), "the design hung"),
        (
            "streaming",
            (".out_last(m_axis_tlast)\n    );", ".out_last());\nassign m_axis_tlast = 1;"),
            "m_axis_tlast must",
        ),
        ("streaming", (".out_ready(m_axis_tready)", ".out_ready(1'b1)"), "a stalled output beat"),
        ("streaming", ("else if (in_valid && in_ready) acc", "else if (in_ready) acc"), "values differ"),
        ("streaming", ('valid = "hidden_taken"', 'valid = "hidden_valid"'), "hidden gave"),
    ],
)
def test_a_design_that_breaks_the_protocol_fails(name, edits, said, example, command):
    code, output, errors = command(*example(name, *edits), "--samples", 25, "--skip", "all")
    assert (code, said in output) == (1, True), output + errors


def test_a_wrong_port_lists_those_that_exist(target, example, refused):
    said = refused(*example("sequential", 'output_data = "y"', 'output_data = "result"'), "--target", target)
    assert "no port result" in said
    assert re.search(r"inputs are clk, rst, start, x\[255:0\]; its outputs are (y\[63:0\], done|done, y\[63:0\])", said)


@pytest.mark.parametrize(
    ("edits", "cause"),
    [
        (('top = "mlp"', 'top = "mlp; $system"'), "a plain name - at `$.top`"),
        (('top = "mlp"', 'tops = "mlp"'), "unknown field `tops`"),
        (('["mlp.v"]', '["missing.v"]'), "no source matches missing.v"),
        (('reset_active = "high"', ""), "go together"),
        (('reset = "rst"\nreset_active = "high"', ""), "nothing drives rst"),
        (('input_data = "x"', 'input_data = "x"\noutput_last = "x"'), "has no role output_last"),
        (('input_data = "x"\noutput_data = "y"', 'input_data = "y"\noutput_data = "x"'), "must be an input"),
        (('INPUTS = { layer = 0, value = "inputs" }', "INPUTS = 15"), "x has 240 bits, which don't hold 16"),
        (("[parameters]", "[parameters]\nDEPTH = 3"), "DEPTH"),
        (("[parameters]", """[parameters]\nNAME = '"); $finish;'"""), "a plain name"),
        (("[memories]", '[memories]\nfiles = {"pyexport/w" = "layer0_weights"}'), "can't be 'pyexport/w'"),
        (("[memories]", '[memories]\nfiles = {"w.hex" = "weights"}'), "Choose from layer0_weights"),
        (('"layer0_weights.mem"', '"w1.hex"'), "the design reads w1.hex"),
        (("wire hidden_done;", "wire hidden_done"), "mlp.v:"),
    ],
)
def test_a_bad_description_is_refused(edits, cause, example, command):
    code, _, errors = command(*example("sequential", *edits), "--samples", 1)
    assert (code, cause in errors) == (2, True), errors


@pytest.mark.slow
def test_a_design_runs_in_shards_that_merge_and_on_an_executor(example, command, tmp_path, refused):
    arguments = example("sequential", "(total + 128)", "total")
    paths = [tmp_path / f"{name}.json" for name in ("whole", "first", "second", "merged", "edited")]
    for path, shard in zip(paths, ([], ["--shard", "1/2"], ["--shard", "2/2"]), strict=False):
        assert command(*arguments, "--samples", 60, *shard, "--json", path)[0] == 1
    assert command("report", *paths[1:3], "--json", paths[3])[0] == 1
    whole, merged = (json.loads(paths[at].read_text()) for at in (0, 3))
    for key in ("samples", "values_compared", "directed_values_compared", "first_mismatch", "diagnosis"):
        assert merged[key] == whole[key], key

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        remote = pyexport.verify(arguments[1], arguments[3], dut=arguments[5], samples=60, executor=executor, jobs=1)
    assert remote.mismatches == whole["mismatches"]
    assert remote.diagnosis.fits[0].explanation == whole["diagnosis"][0]["explanation"]

    assert command(*example("sequential"), "--samples", 60, "--shard", "2/2", "--json", paths[4])[0] == 0
    assert "differ in design checksum" in refused("report", paths[1], paths[4])


def test_options_that_belong_to_the_core_are_refused(example, refused):
    assert "--core can't be used with --dut" in refused(*example("sequential"), "--core", "tiny")
