#!/bin/sh
# Hand-written Verilog is sometimes one step off the model. pyexport says why.
set -e
python make_model.py
pyexport export model.npz -o bundle --data samples.npy --activations none --formats formats.toml

# This run fails, and its diagnosis is that the layer truncates.
pyexport verify bundle --data samples.npy --dut dut.toml || test $? -eq 1

# Add half a step before the shift, and it passes.
sed -i.bak 's/sum >>> 4/(sum + 8) >>> 4/' layer.v
pyexport verify bundle --data samples.npy --dut dut.toml
