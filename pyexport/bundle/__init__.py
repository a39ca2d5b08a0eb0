"""A quantised model, in memory and on disk."""

from pyexport.bundle.model import Bundle, Layer, Provenance, Table
from pyexport.bundle.store import bundle_checksum, check_bundle_output, is_bundle, load_bundle, save_bundle

__all__ = [
    "Bundle",
    "Layer",
    "Provenance",
    "Table",
    "bundle_checksum",
    "check_bundle_output",
    "is_bundle",
    "load_bundle",
    "save_bundle",
]
