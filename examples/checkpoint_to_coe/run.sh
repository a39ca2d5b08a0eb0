#!/bin/sh
# An old TF1 checkpoint becomes .coe files in Q4.12, a neuron after a neuron.
set -e
python make_model.py

pyexport inspect old_model

# With no graph, say what the activations were. With no data, say what the inputs' range is.
pyexport export old_model -o bundle --activations relu,none --input-range 0,255 --input-scale 1/255 \
    --weight-bits Q4.12 --activation-bits Q8.8

pyexport emit bundle -o coe --format coe --layout neuron-major
