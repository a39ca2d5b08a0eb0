#!/bin/sh
# A Keras CNN goes to a verdict on the core that has a tensor memory. docs/tutorial.md takes it further.
set -e
test -e model.keras || python make_model.py

pyexport export model.keras -o bundle --data data.npz --input-scale 1/255
pyexport verify bundle --data data.npz --samples 20 --max-accuracy-drop 1
