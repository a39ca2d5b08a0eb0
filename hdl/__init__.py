"""The synthesisable Verilog of the core, installed as ``pyexport.hdl``."""
