"""Files that other people's tools write, each of which could be taken for another network."""

import json
import re
import zipfile

import h5py
import numpy as np
import onnx
import pytest
from frameworks import onnx_model, to_onnx
from onnx import TensorProto, numpy_helper
from onnx.helper import make_node
from support import assert_same_function, float_network, save_graph

import pyexport
from pyexport import InputError
from pyexport.importers.caffe.schema import message_type
from pyexport.importers.graph import steps
from pyexport.support.tensorflow_runtime import load_keras

NETWORK = float_network((4, 6, 3))
(W1, B1), (W2, B2) = ((layer.weights.astype("f4"), layer.biases.astype("f4")) for layer in NETWORK.layers)


def checked(path, expected=NETWORK, tolerance=1e-5, **options):
    bundle = pyexport.export(path, input_range=(-1, 1), **options)
    assert bundle.import_verdict.status == "pass", bundle.import_verdict.detail
    assert_same_function(bundle.network, expected, tolerance)
    return bundle


def hidden(x):
    return np.maximum(x @ W1 + B1, 0)


def checkpoint(folder, between=lambda tf, values: values, kind="float32", **first):
    def build(tf):
        def variable(name, values, **more):
            def part(shape, dtype, partition_info):
                return tf.cast(values[partition_info.var_offset[0] if partition_info else 0 :][: shape[0]], dtype)

            return tf.get_variable(name, values.shape, tf.as_dtype(kind), part, **more)

        x = tf.placeholder(kind, [None, 4])
        values = between(tf, tf.nn.relu(tf.matmul(x, variable("w1", W1, **first)) + variable("b1", B1)))
        tf.matmul(values, variable("w2", W2)) + variable("b2", B2)

    return save_graph(folder / "m.ckpt", build)


def test_a_partitioned_variable_is_one_kernel(tmp_path):
    checked(checkpoint(tmp_path, partitioner=lambda **_: [2, 1]))


def test_a_placeholders_default_is_its_value(tmp_path):
    path = checkpoint(tmp_path, lambda tf, values: values / tf.placeholder_with_default(2.0, []))
    checked(path, lambda x: hidden(x) / 2 @ W2 + B2)


def test_bfloat16_variables(tmp_path):
    checked(checkpoint(tmp_path, kind="bfloat16"), tolerance=0.03)


def test_the_verdict_runs_the_users_graph_so_a_misreading_fails(tmp_path, monkeypatch):
    path = checkpoint(tmp_path, lambda tf, values: values / tf.placeholder_with_default(2.0, []))
    monkeypatch.setattr(steps, "elementwise", lambda name, *_: steps.Affine(name))
    assert pyexport.export(path, input_range=(-1, 1)).import_verdict.status == "fail"


def keras_mlp(*before):
    keras = load_keras()
    model = keras.Sequential([keras.Input((4,)), *before, keras.layers.Dense(6, "relu"), keras.layers.Dense(3)])
    model.set_weights([W1, B1, W2, B2])
    return model


@pytest.mark.parametrize("kind", ["PReLU", "Embedding"])
def test_weights_alone_of_another_layer_are_not_taken_for_a_dense_one(kind, tmp_path):
    keras = load_keras()
    dense = keras.layers.Dense(6, use_bias=False)
    layers = [dense, keras.layers.PReLU()] if kind == "PReLU" else [keras.layers.Embedding(4, 6)]
    keras.Sequential([keras.Input((4,)), *layers, keras.layers.Dense(3)]).save_weights(tmp_path / "m.weights.h5")
    with pytest.raises(InputError, match=f"(?i){'p_?re_?lu' if kind == 'PReLU' else kind}"):
        pyexport.export(tmp_path / "m.weights.h5", input_range=(0, 1), activations="relu,none")


def test_every_shard_of_the_weights_is_read(tmp_path):
    keras_mlp().save_weights(tmp_path / "m.weights.json", max_shard_size=1.2e-7)
    shards = sorted(tmp_path.glob("*.h5"))
    assert len(shards) > 1
    for path in (tmp_path / "m.weights.json", shards[0]):
        assert_same_function(pyexport.export(path, input_range=(0, 1), activations="relu,none").network, NETWORK)


def test_a_keras_archive_of_version_2_13(tmp_path):
    keras_mlp().save(tmp_path / "new.keras")
    with zipfile.ZipFile(tmp_path / "new.keras") as archive:
        archive.extractall(tmp_path)
    with h5py.File(tmp_path / "model.weights.h5", "r+") as weights:
        weights.move("layers", "_layer_checkpoint_dependencies")
    config = json.loads((tmp_path / "config.json").read_text())
    for layer in config["config"]["layers"]:
        layer["config"]["dtype"] = "float32"
        if "batch_shape" in layer["config"]:
            layer["config"]["batch_input_shape"] = layer["config"].pop("batch_shape")
    with zipfile.ZipFile(tmp_path / "m.keras", "w") as archive:
        archive.writestr("metadata.json", '{"keras_version": "2.13.1"}')
        archive.writestr("config.json", json.dumps(config))
        archive.write(tmp_path / "model.weights.h5", "model.weights.h5")
    assert_same_function(pyexport.export(tmp_path / "m.keras", input_range=(0, 1)).network, NETWORK)


def test_rescaling_by_an_array(tmp_path):
    scale = np.array([1, 2, 3, 4], "f4")
    keras_mlp(load_keras().layers.Rescaling(scale, -scale / 4)).save(tmp_path / "m.keras")
    checked(tmp_path / "m.keras", lambda x: NETWORK(x * scale - scale / 4), feature_scales="shared")


def saved(model, folder):
    onnx.save(model, folder / "m.onnx")
    return folder / "m.onnx"


def test_a_huge_fixed_batch_is_run_as_a_small_one_and_the_verdict_says_so(tmp_path):
    model = to_onnx(NETWORK)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 50_000_000
    assert "batch" in checked(saved(model, tmp_path)).import_verdict.detail


def test_onnx_in_float16(tmp_path):
    model = to_onnx(NETWORK)
    for tensor in model.graph.initializer:
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype("f2"), tensor.name))
    for end in (*model.graph.input, *model.graph.output):
        end.type.tensor_type.elem_type = TensorProto.FLOAT16
    checked(saved(model, tmp_path), tolerance=0.005)


@pytest.mark.parametrize("shape", [[4, 1], [4, 5], [5, 4, 1]])
def test_a_fixed_batch_of_column_vectors(shape, tmp_path):
    nodes = [make_node("MatMul", ["w", "x"], ["product"]), make_node("Add", ["product", "b"], ["y"])]
    checked(saved(onnx_model(nodes, {"w": W1.T, "b": B1[:, None]}, shape, "y"), tmp_path), lambda x: x @ W1 + B1)


def test_matlabs_dense_layers_are_convolutions(tmp_path):
    nodes = [
        make_node("Conv", ["x", "w1", "b1"], ["sum"]),
        make_node("Relu", ["sum"], ["hidden"]),
        make_node("Conv", ["hidden", "w2", "b2"], ["image"]),
        make_node("Flatten", ["image"], ["y"]),
    ]
    tensors = {"w1": W1.T.reshape(6, 1, 2, 2), "b1": B1, "w2": W2.T.reshape(3, 6, 1, 1), "b2": B2}
    bundle = checked(saved(onnx_model(nodes, tensors, ["n", 1, 2, 2], "y"), tmp_path))
    assert pyexport.verify(bundle, samples=2, target="verilator", core="default", skip="all").passed


CAFFE = """input: "data" input_shape { dim: 1 dim: 4 }
layer { name: "ip1" type: "InnerProduct" bottom: "data" top: "ip1" inner_product_param { num_output: 6 } }
layer { name: "relu" type: "ReLU" bottom: "ip1" top: "ip1" }
%s
layer { name: "ip2" type: "InnerProduct" bottom: "ip1" top: "ip2" inner_product_param { num_output: 3 } }
"""
BLOBS = {"ip1": [W1.T, B1], "ip2": [W2.T, B2], "norm": [np.full(6, 2.0), np.full(6, 8.0), np.array([2.0])]}


def caffemodel(folder, text):
    from google.protobuf import text_format

    net = text_format.Parse(text, message_type("Net")())
    for layer in net.layer:
        for blob in BLOBS.get(layer.name, []):
            layer.blobs.add(data=blob.ravel().tolist(), shape={"dim": blob.shape})
    (folder / "m.caffemodel").write_bytes(net.SerializeToString())
    return folder / "m.caffemodel"


def test_a_caffemodels_batch_norm_counts_whichever_phase_it_was_listed_for(tmp_path):
    norm = 'layer { name: "norm" type: "BatchNorm" bottom: "ip1" top: "ip1" include { phase: TRAIN } }'
    network = pyexport.inspect(caffemodel(tmp_path, CAFFE % norm)).network
    assert_same_function(network, lambda x: (hidden(x) - 1) / 2 @ W2 + B2)


@pytest.mark.parametrize(
    ("rule", "gain"),
    [('include { stage: "a" }', 1), ('include { not_stage: "a" }', 2), ("exclude { min_level: 1 }", 2)],
)
def test_stage_and_level_rules_hold(rule, gain, tmp_path):
    text = CAFFE % f'layer {{ name: "p" type: "Power" bottom: "ip1" top: "ip1" power_param {{ scale: 2 }} {rule} }}'
    (tmp_path / "deploy.prototxt").write_text(text)
    checked(
        tmp_path / "deploy.prototxt", lambda x: gain * hidden(x) @ W2 + B2, weights=caffemodel(tmp_path, CAFFE % "")
    )


def test_the_mean_is_subtracted_before_scaling(tmp_path):
    data = 'layer { name: "d" type: "Data" top: "data" transform_param { scale: 0.5 mean_value: 10 } }\n'
    bundle = pyexport.export(caffemodel(tmp_path, data + (CAFFE % "").partition("\n")[2]), input_range=(0, 20))
    assert bundle.preprocessing(np.full((1, 4), 14.0)).tolist() == [[2] * 4]


def test_an_hdf5_snapshot_has_its_outputs_first(tmp_path):
    with h5py.File(tmp_path / "m.caffemodel.h5", "w") as file:
        for name in ("ip1", "ip2"):
            file[f"data/{name}/0"], file[f"data/{name}/1"] = BLOBS[name]
    assert_same_function(pyexport.inspect(tmp_path / "m.caffemodel.h5", activations="relu,none").network, NETWORK)
    (tmp_path / "deploy.prototxt").write_text(CAFFE % "")
    assert_same_function(pyexport.inspect(tmp_path / "deploy.prototxt").network, NETWORK)


def test_a_prototxt_counts_when_it_is_given_and_not_because_it_lies_near(tmp_path):
    weights = caffemodel(tmp_path, CAFFE % "")
    (tmp_path / "other.prototxt").write_text((CAFFE % "").replace("ReLU", "TanH"))
    assert_same_function(pyexport.inspect(weights).network, NETWORK)
    checked(tmp_path / "other.prototxt", lambda x: np.tanh(x @ W1 + B1) @ W2 + B2, weights=weights)


@pytest.mark.parametrize("place", [0, 1, 2])
def test_a_refusal_suggests_only_what_works_and_says_what_that_leaves_out(place, tmp_path, refused, command):
    ops = [("MatMul", ["w1"]), ("MatMul", ["w2"])]
    ops.insert(place, ("LpNormalization", []))
    nodes = [make_node(op, [f"t{at - 1}" if at else "x", *more], [f"t{at}"]) for at, (op, more) in enumerate(ops)]
    export = [
        "export",
        saved(onnx_model(nodes, {"w1": W1, "w2": W2}, ["n", 4], "t2"), tmp_path),
        "--input-range",
        "0,1",
    ]
    said = refused(*export, "-o", tmp_path / "bundle")
    assert "LpNormalization" in said
    assert "leave" in said
    suggestions = re.findall(r"(--to|--from) (\w+)", said)
    assert suggestions
    for at, suggestion in enumerate(suggestions):
        assert command(*export, "-o", tmp_path / str(at), *suggestion)[0] == 0
