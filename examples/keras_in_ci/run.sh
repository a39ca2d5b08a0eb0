#!/bin/sh
# A Keras model and a CSV become a regression. It exits with 1 on a mismatch, or if quantising costs over a point.
set -e
test -e model.keras || python make_model.py

# The model was trained on standardised features. The bundle keeps that, so verify takes the raw table.
pyexport export model.keras -o bundle --data train.csv --normalize standard

pyexport verify bundle --data test.csv --target verilator --max-accuracy-drop 1 \
    --junit reports/results.xml --html reports/report.html --waves reports/failure.vcd
