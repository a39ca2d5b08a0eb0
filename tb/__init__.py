"""The benches, installed as ``pyexport.tb``."""
