"""Bundles of version 2 with windows and with their own quantisers, and the image of one. They are never rewritten."""

import json
from pathlib import Path

import pytest

import pyexport
from pyexport.core.config import NAMED_CORES
from pyexport.core.image import pack
from pyexport.model.store import bundle_checksum

STORED = Path(__file__).with_name("version2")
EXPECTED = json.loads((STORED / "expected.json").read_text())  # the outputs are onnxruntime's and a hand calculation's


@pytest.mark.parametrize("name", ["residual", "units"])
def test_it_keeps_its_checksum_and_its_outputs(name):
    bundle = pyexport.load_bundle(STORED / name)
    assert bundle_checksum(bundle) == json.loads((STORED / name / "manifest.json").read_text())["checksum"]
    assert pyexport.predict(bundle, EXPECTED[name]["data"]).values.tolist() == EXPECTED[name]["values"]


def test_an_image_for_the_cnn_core_keeps_its_bytes():
    image = pack(pyexport.load_bundle(STORED / "residual").layers, NAMED_CORES["cnn"])
    assert image.checksum == EXPECTED["residual"]["image"]


def test_a_description_with_a_convolution_and_a_pool_still_reads():
    """Its sums are x[c] + 2 x[c + 1] on the first plane, and -3 x[c] + 5 x[c + 1] on the second."""
    bundle = pyexport.export(STORED / "windows/design.toml")
    assert pyexport.predict(bundle, inputs=[[1, 2, 3, 4, 5, 6, 9, 8, 7, 0, 0, 0]]).outputs.tolist() == [[18, 19]]
