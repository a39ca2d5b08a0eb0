"""Later data is read as the data at export was: its columns, its class numbers and its channels."""

import csv

import numpy as np
import pandas as pd
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

import pyexport
from pyexport import InputError, load_data
from pyexport.data.numbering import numbered_together

# The model is the identity, so a sample's class is its largest feature.
CLASSES = np.arange(60) % 3
X = np.eye(3)[CLASSES] * 4 + np.random.default_rng(0).random((60, 3)).round(2)
NAMES = ["fixed acidity", "pH", "sugar"]
FRAME = pd.DataFrame(X, columns=NAMES)


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("model.npz", w=np.eye(3))


def exported(data, **options):
    pyexport.export("model.npz", "bundle", data=data, activations="softmax", **options)


def predicted(table, **options):
    table.to_csv("t.csv", index=False)
    return pyexport.predict("bundle", load_data("t.csv", **options))


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.iloc[:, ::-1],
        lambda table: table.iloc[:, [2, 3, 0, 1]].rename(columns={"fixed acidity": "Fixed_Acidity", "pH": "PH"}),
        lambda table: table.assign(batch=CLASSES[::-1], notes=["odd", *[""] * 59], weight=[1.5, *[None] * 59]),
    ],
    ids=["reversed", "respelt", "more columns"],
)
def test_features_and_labels_are_found_by_their_headings(change):
    table = FRAME.assign(kind=CLASSES)
    exported(table, label_column="kind")
    prediction = predicted(change(table))
    assert prediction.outputs.tolist() == pyexport.predict("bundle", X).outputs.tolist()
    assert (prediction.fixed_accuracy, prediction.notices) == (1, ())


def test_labels_under_another_heading_are_not_dropped_in_silence():
    exported(FRAME.assign(kind=CLASSES), label_column="kind")
    prediction = predicted(FRAME.assign(grade=CLASSES, batch=CLASSES[::-1]))
    assert prediction.fixed_accuracy is None
    assert all(text in prediction.notices[0] for text in ("no column is headed kind", "(grade)", "--label-column"))


def test_every_command_matches_by_name():
    exported(FRAME)
    FRAME.iloc[:, ::-1].to_csv("t.csv", index=False)
    expected = pyexport.predict("bundle", X)
    np.savetxt("dump.txt", expected.outputs, fmt="%d")
    assert pyexport.compare("bundle", "t.csv", "dump.txt").passed
    pyexport.emit("bundle", "files", "npy", data="t.csv")
    assert np.load("files/inputs.npy").tolist() == expected.inputs.tolist()


def test_a_missing_or_repeated_feature_is_named():
    exported(FRAME)
    with pytest.raises(InputError, match=r"feature sugar\. It has column 2 \(grade\)"):
        predicted(FRAME[NAMES[:2]].assign(grade=CLASSES))
    with pytest.raises(InputError, match="more than one column headed pH"):
        predicted(FRAME[[*NAMES, "pH"]])
    with pytest.raises(InputError, match=r"line 3: column 1 \(pH\) is empty"):
        predicted(FRAME.assign(pH=FRAME["pH"].mask(FRAME.index == 1)))


def test_features_that_differ_only_in_case_are_told_apart():
    exported(table := FRAME.set_axis(["t", "T", "p"], axis=1))
    assert predicted(table[["T", "t", "p"]]).classes.tolist() == CLASSES.tolist()


def test_with_no_heading_in_common_the_order_is_used_with_a_warning(command):
    exported(FRAME)
    assert predicted(FRAME.set_axis(["p", "q", "r"], axis=1)).classes.tolist() == CLASSES.tolist()
    _, printed, _ = command("predict", "bundle", "--data", "t.csv")
    assert "Warning       ASSUMED that the columns are in the model's order" in printed


def test_without_stored_headings_a_label_is_no_feature():
    exported(X)
    table = FRAME[NAMES[:2]].assign(Label=CLASSES)
    with pytest.raises(InputError, match=r"2 features and column 2 \(Label\)"):
        predicted(table)
    assert predicted(table, label_column="none").fixed_accuracy is None
    assert "price" in predicted(FRAME[NAMES[:2]].assign(price=CLASSES)).notices[0]
    assert predicted(FRAME.set_axis(["x", "y", "z"], axis=1)).notices == ()


def test_several_columns_may_be_the_targets():
    data = load_data(FRAME.assign(u=1.5, v=2.5), label_column="v,u").for_model((3, 2))
    assert data.labels.tolist() == [[2.5, 1.5]] * 60


SHORT = CLASSES < 2  # without the top class


@pytest.mark.parametrize(("kept", "first"), [(SHORT, 1), (CLASSES > 0, 0)])
def test_the_model_shows_how_labels_1_and_2_count(kept, first):
    exported(X)
    assert pyexport.predict("bundle", X[kept], labels=CLASSES[kept] + first).fixed_accuracy == 1


def test_labels_count_as_they_did_at_export():
    exported(X[SHORT], labels=CLASSES[SHORT] + 1)
    assert pyexport.predict("bundle", X[:1], labels=[1]).fixed_accuracy == 1
    assert pyexport.predict("bundle", X[1:2], labels=[1]).fixed_accuracy == 0


@pytest.mark.parametrize("kept", [CLASSES == 0, np.arange(60) < 2], ids=["one class", "two samples"])
def test_thin_evidence_is_asked_about(kept, command):
    exported(X)
    np.savez("t.npz", x=X[kept], y=CLASSES[kept] + 1)
    with pytest.raises(InputError, match="Say which with --first-label"):
        pyexport.predict("bundle", "t.npz")
    for first in (0, 1):
        assert pyexport.predict("bundle", load_data("t.npz", first_label=first)).fixed_accuracy == first
    assert "100.00% fixed" in command("predict", "bundle", "--data", "t.npz", "--first-label", "1")[1]


def test_a_lone_sigmoid_takes_labels_1_and_2():
    np.savez("model.npz", w=np.array([[-1.0], [1.0], [0.0]]))
    bundle = pyexport.export("model.npz", data=X, activations="sigmoid")
    assert pyexport.predict(bundle, X[SHORT], labels=CLASSES[SHORT] + 1).fixed_accuracy == 1


@pytest.mark.parametrize(
    ("training", "test", "classes"),
    [([1, 3], [1, 2], [0, 2, 0, 1]), ([1, 2], [2, 3], [0, 1, 1, 2]), ([0, 2], [1, 2], [0, 2, 1, 2])],
)
def test_training_and_test_labels_count_alike(training, test, classes):
    both = numbered_together(load_data(X[:2], training), load_data(X[:2], test), classes=3)
    assert [label for each in both for label in each.labels] == classes


def test_test_labels_that_count_otherwise_are_refused():
    with pytest.raises(InputError, match="labelled 0 to 2"):
        numbered_together(load_data(X[:2], [0, 2]), load_data(X[:2], [1, 3]), classes=3)


def test_a_trained_model_keeps_its_features_and_its_numbering():
    table = FRAME.assign(label=CLASSES + 1)
    options = {"layers": (3, 3), "steps": 40, "learning_rate": 0.2}
    assert pyexport.train(None, "m.keras", data=table, test_data=table[SHORT].iloc[:, ::-1], **options).accuracy == 1
    bundle = pyexport.export("m.keras", data=FRAME.iloc[:, ::-1])
    assert pyexport.predict(bundle, X[:1], labels=[1]).fixed_accuracy == 1
    assert pyexport.predict(bundle, X).classes.tolist() == CLASSES.tolist()


@pytest.mark.parametrize(
    ("folders", "classes"),
    [(["c10", "c2", "c9"], [0, 1, 2]), (["02", "1", "0"], [2, 1, 0]), (["3", "1", "2"], [2, 0, 1])],
)
def test_folders_are_classes_by_number_or_else_in_sorted_order(folders, classes, tmp_path):
    for folder, lit in zip(folders, classes, strict=True):
        (tmp_path / "images" / folder).mkdir(parents=True)
        Image.fromarray(np.eye(3, dtype=np.uint8)[lit : lit + 1]).save(f"images/{folder}/a.png")
    exported("images")
    assert pyexport.predict("bundle", "images").fixed_accuracy == 1


@pytest.mark.parametrize(("shape", "axes"), [((3, 2, 5), (2, 0, 1)), ((2, 5, 3), (0, 1, 2))])
def test_images_come_in_the_order_that_the_model_declares(shape, axes, tmp_path):
    graph = helper.make_graph(
        [helper.make_node("Flatten", ["x"], ["flat"]), helper.make_node("MatMul", ["flat", "w"], ["y"])],
        "identity",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, *shape])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, 30])],
        [numpy_helper.from_array(np.eye(30, dtype=np.float32), "w")],
    )
    saved = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])
    (tmp_path / "m.onnx").write_bytes(saved.SerializeToString())
    image = np.arange(30, dtype=np.uint8).reshape(2, 5, 3)
    (tmp_path / "images").mkdir()
    Image.fromarray(image).save("images/a.png")
    pyexport.export("m.onnx", "bundle", input_range=(0, 255), task="regression")
    assert pyexport.predict("bundle", "images").float_values[0].tolist() == image.transpose(axes).ravel().tolist()


def test_predictions_make_a_table_that_runs_no_formula(tmp_path, command, refused):
    exported(X, labels=np.array(["=1+1", "a;b", "é"])[CLASSES])
    np.save("x.npy", X[:3])
    assert command("predict", "bundle", "--data", "x.npy", "-o", "p.csv")[0] == 0
    rows = list(csv.DictReader((tmp_path / "p.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["class"], row["class_name"]) for row in rows] == [("0", "'=1+1"), ("1", "a;b"), ("2", "é")]
    outputs = [[int(row[f"output_{at}"]) for at in range(3)] for row in rows]
    assert outputs == pyexport.predict("bundle", X[:3]).outputs.tolist()
    assert "does not write .xlsx" in refused("predict", "bundle", "--data", "x.npy", "-o", "p.xlsx")


def test_with_no_output_predict_only_prints(tmp_path, command):
    exported(X)
    np.savez("t.npz", x=X, y=CLASSES)
    before = set(tmp_path.iterdir())
    code, printed, _ = command("predict", "bundle", "--data", "t.npz")
    assert (code, "100.00%" in printed) == (0, True)
    assert set(tmp_path.iterdir()) == before
