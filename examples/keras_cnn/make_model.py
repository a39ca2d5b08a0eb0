"""Trains a small CNN to tell three kinds of line apart, and writes model.keras and data.npz."""

import os

import numpy as np

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0")  # for a quiet import
import keras

keras.utils.set_random_seed(0)
rng = np.random.default_rng(0)
rows, columns = np.mgrid[:8, :8]
labels = rng.integers(3, size=600)
lines = np.array([rows, columns, (rows + columns) % 8])[labels] == rng.integers(8, size=(600, 1, 1))
images = (150 * lines + rng.integers(100, size=lines.shape))[..., None].astype(np.uint8)
np.savez("data.npz", x=images, y=labels)

model = keras.Sequential([keras.Input((8, 8, 1))])
model.add(keras.layers.Conv2D(4, 3, padding="same", activation="relu"))
model.add(keras.layers.MaxPooling2D(4))
model.add(keras.layers.Flatten())
model.add(keras.layers.Dense(3, "softmax"))
model.compile(keras.optimizers.Adam(0.03), "sparse_categorical_crossentropy")
model.fit(images / 255, labels, epochs=8, verbose=0)
model.save("model.keras")
