"""Files as version 1 of each format wrote them. They are never rewritten: a new version gets a folder of its own."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import pyexport
from pyexport.core.config import NAMED_CORES
from pyexport.core.image import pack

STORED = Path(__file__).with_name("version1")
DATA = STORED / "data.csv"
EXPECTED = json.loads((STORED / "expected.json").read_text())


def holds(new, old):
    """A later release may add keys to a record."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("name", ["affine", "qmn"])
def test_a_bundle_gives_the_same_outputs_and_the_same_image(name, tmp_path):
    bundle = pyexport.load_bundle(STORED / name)
    prediction = pyexport.predict(bundle, DATA)
    assert prediction.outputs.tolist() == EXPECTED[name]["outputs"]
    np.testing.assert_allclose(prediction.float_values, EXPECTED[name]["float_values"], atol=1e-6)
    assert bundle.class_names == ("high", "low", "middle")
    assert pack(bundle.layers, NAMED_CORES["wide"]).checksum == EXPECTED[name]["image_checksum"]
    assert pyexport.verify(bundle, DATA, jobs=1).passed

    pyexport.save_bundle(bundle, tmp_path / name)
    new, old = (json.loads((folder / name / "manifest.json").read_text()) for folder in (tmp_path, STORED))
    assert holds(new, {key: value for key, value in old.items() if key not in ("version", "checksum")})


@pytest.mark.parametrize(("name", "code"), [("passed", 0), ("failed", 1)])
def test_a_result_opens_whole(name, code, tmp_path, command):
    path = STORED / f"{name}.json"
    outputs = [word for kind in ("json", "junit", "html") for word in (f"--{kind}", tmp_path / kind)]
    assert command("report", path, *outputs)[0] == code
    assert holds(json.loads((tmp_path / "json").read_text()), json.loads(path.read_text()))


def test_a_profile_opens_whole(tmp_path):
    pyexport.write_json(pyexport.read_profile(STORED / "profile.json"), tmp_path / "again")
    assert holds(json.loads((tmp_path / "again").read_text()), json.loads((STORED / "profile.json").read_text()))


def test_the_configuration_files_mean_the_same():
    options = {"activations": "relu,softmax", "normalize": "standard", "formats": STORED / "formats.toml"}
    bundle = pyexport.export(STORED / "model.npz", data=DATA, **options)
    assert pyexport.predict(bundle, DATA).outputs.tolist() == EXPECTED["qmn"]["outputs"]
    assert pyexport.verify(bundle, DATA, dut=STORED / "dut.toml", jobs=1).passed


def test_a_snapshot_exports_in_its_formats_and_resumes(tmp_path):
    snapshots = shutil.copytree(STORED / "trained.snapshots", tmp_path / "trained.snapshots")
    (snapshot,) = snapshots.iterdir()
    assert pyexport.predict(pyexport.export(snapshot), DATA).outputs.tolist() == EXPECTED["snapshot"]["outputs"]
    training = pyexport.train(output=tmp_path / "trained.keras", data=DATA, **EXPECTED["snapshot"]["options"])
    assert (training.resumed_from, training.scores[0].loss) == (2, EXPECTED["snapshot"]["first_loss"])
