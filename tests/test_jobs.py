"""The three jobs in examples/, each run as a user would."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
from support import ROOT

from pyexport.support.tensorflow_runtime import tensorflow

pytestmark = pytest.mark.slow


def test_an_old_checkpoint_becomes_coe_files(shell):
    code, output = shell("cd checkpoint_to_coe && sh run.sh")
    assert code == 0, output
    folder = shell.folder / "checkpoint_to_coe"
    stored = tensorflow().train.load_checkpoint(str(folder / "old_model/model.ckpt-200"))
    for layer in (0, 1):
        radix, words = re.findall(r"=([^;]*);", (folder / f"coe/layer{layer}_weights.coe").read_text())
        written = np.array([int(word, int(radix)) for word in words.split(",")], np.uint16).view(np.int16)
        assert np.array_equal(written, np.rint(stored.get_tensor(f"layer{layer + 1}/weights").T.ravel() * 4096.0))


def test_a_keras_model_and_a_csv_become_a_regression_that_can_fail(shell):
    def failures():
        return ElementTree.parse(shell.folder / "keras_in_ci/reports/results.xml").getroot().attrib

    code, output = shell("cd keras_in_ci && sh run.sh")
    assert (code, output.count(" PASS "), "WARNING" in output) == (0, 4, False), output
    assert failures() == {"name": "pyexport", "tests": "3", "failures": "0", "errors": "0", "skipped": "0"}
    assert "run: sh run.sh" in (ROOT / "examples/keras_in_ci/workflow.yml").read_text()

    verify = (shell.folder / "keras_in_ci/run.sh").read_text().partition("\npyexport verify")[2].strip()
    code, output = shell(f"cd keras_in_ci && pyexport verify {verify} --inject-weight-fault 1,2,0,0")
    assert (code, failures()["failures"]) == (1, "1"), output


def test_a_rounding_bug_is_named_and_its_fix_passes(shell):
    code, output = shell("cd rounding_bug && sh run.sh")
    assert (code, re.findall(r"^(FAILED|PASSED)", output, re.MULTILINE)) == (0, ["FAILED", "PASSED"]), output
    assert "layer 0 truncates where the bundle rounds half up; this explains all" in output
