"""Samples and labels from files, read a batch at a time."""

from pyexport.data.dataset import Dataset
from pyexport.data.loading import Data, load_data

__all__ = ["Data", "Dataset", "load_data"]
