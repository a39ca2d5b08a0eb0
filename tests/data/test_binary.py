import gzip
import struct
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyexport import InputError, load_data
from pyexport.data.truth import interpret

IMAGES = np.random.default_rng(0).integers(0, 256, (7, 2, 3), dtype=np.uint8)
LABELS = np.array([0, 1, 2, 0, 1, 2, 0], dtype=np.uint8)


def idx(array):
    return struct.pack(f">2xBB{array.ndim}I", 8, array.ndim, *array.shape) + array.tobytes()


def everything(dataset):
    return np.concatenate([batch for _, batch in dataset.batches(3)])


WRITERS = {
    "idx": lambda path: path.write_bytes(idx(IMAGES)),
    "gzipped idx": lambda path: path.write_bytes(gzip.compress(idx(IMAGES))),
    "two gzip members": lambda path: path.write_bytes(
        gzip.compress(idx(IMAGES)[:20]) + gzip.compress(idx(IMAGES)[20:])
    ),
    "npy": lambda path: np.save(path.open("wb"), IMAGES),
    "fortran npy": lambda path: np.save(path.open("wb"), np.asfortranarray(IMAGES)),
    "big-endian npy": lambda path: np.save(path.open("wb"), IMAGES.astype(">f4")),
    "npz": lambda path: np.savez_compressed(path.open("wb"), anything=IMAGES),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_a_file_is_read_by_its_content(kind, tmp_path):
    WRITERS[kind](tmp_path / "data")
    assert np.array_equal(everything(load_data(tmp_path / "data")), IMAGES.reshape(7, 6))


@pytest.mark.parametrize("kind", WRITERS)
def test_every_truncation_is_refused(kind, tmp_path):
    path = tmp_path / "data"
    WRITERS[kind](path)
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError):
            everything(load_data(path))


def test_labels_are_found_beside_idx_images_and_inside_archives(tmp_path):
    (tmp_path / "t10k-images-idx3-ubyte").write_bytes(idx(IMAGES))
    (tmp_path / "t10k-labels-idx1-ubyte").write_bytes(idx(LABELS))
    np.savez(tmp_path / "keras.npz", x_train=IMAGES[:2], y_train=LABELS[:2], x_test=IMAGES, y_test=LABELS)
    for name in ("t10k-images-idx3-ubyte", "keras.npz"):
        assert load_data(tmp_path / name).labels.tolist() == LABELS.tolist()
    assert load_data(f"{tmp_path}/keras.npz:x_train").labels.tolist() == [0, 1]


def test_bad_data_is_refused_with_its_cause(tmp_path):
    np.save(tmp_path / "pickled.npy", np.array([{}]))
    np.savez(tmp_path / "unclear.npz", a=IMAGES, b=IMAGES)
    for arguments, cause in (
        ((tmp_path / "pickled.npy",), "pickled"),
        ((tmp_path / "unclear.npz",), "Choose one"),
        ((tmp_path / "absent",), "No such file"),
        ((IMAGES, LABELS[:3]), "7 samples but there are 3 labels"),
        ((np.array([[0.0], [np.nan]]),), "sample 1 has NaN"),
    ):
        with pytest.raises(InputError, match=cause):
            everything(load_data(*arguments))


@given(st.integers(1, 9), st.integers(0, 20), st.integers(1, 25))
def test_batches_cover_a_range_once_across_files(tmp_path_factory, size, start, length):
    path = tmp_path_factory.getbasetemp() / "seven.npy"
    np.save(path, np.arange(7))
    batches = list(load_data([path] * 3).batches(size, start, start + length))
    wanted = list(range(start, min(start + length, 21)))
    assert [at + index for at, batch in batches for index in range(len(batch))] == wanted
    assert [value for _, batch in batches for value in batch[:, 0]] == [index % 7 for index in wanted]
    assert all(at % size == 0 for at, _ in batches[1:])


def test_reading_does_not_hold_the_file_in_memory(tmp_path):
    np.save(tmp_path / "large.npy", np.zeros((40_000, 784), np.uint8))
    tracemalloc.start()
    count = sum(len(batch) for _, batch in load_data(tmp_path / "large.npy").batches(250))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 40_000
    assert peak < 40_000 * 784 / 10


def test_the_held_out_digits_are_apart_from_the_training_ones():
    held_out, training = (
        {row.tobytes() for row in everything(load_data(f"digits:{part}"))} for part in ("test", "train")
    )
    assert (len(held_out), len(training), len(held_out & training)) == (1000, 4000, 0)
    assert set(load_data("digits").labels[:100]) == set(range(10))


@pytest.mark.parametrize(
    "labels", [[0, 2, 1], [1, 3, 2], [[1, 0, 0], [0, 0, 1], [0, 1, 0]], ["ant", "cat", "bee"], [[0.0], [2.0], [1.0]]]
)
def test_labels_in_any_usual_form_become_classes(labels):
    assert interpret(np.array(labels), outputs=3).classes.tolist() == [0, 2, 1]


@pytest.mark.parametrize("labels", [[0, 3], [-1, 1], [0.5, 1], ["ant", "bee"], [[0, 1], [1, 0]]])
def test_labels_of_another_model_are_refused(labels):
    with pytest.raises(InputError):
        interpret(np.array(labels), outputs=3)
