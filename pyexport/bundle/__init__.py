"""A quantised model, in memory and on disk."""

from pyexport.bundle.model import Bundle, Layer, Provenance, Search, Table, Trial
from pyexport.bundle.store import as_bundle, bundle_checksum, check_bundle_output, is_bundle, load_bundle, save_bundle

__all__ = [
    "Bundle",
    "Layer",
    "Provenance",
    "Search",
    "Table",
    "Trial",
    "as_bundle",
    "bundle_checksum",
    "check_bundle_output",
    "is_bundle",
    "load_bundle",
    "save_bundle",
]
