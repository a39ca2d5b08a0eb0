"""Model files in, float networks out. An importer knows its format and nothing of bit widths."""

from dataclasses import replace
from pathlib import Path

from pyexport.errors import InputError
from pyexport.files import PathLike
from pyexport.importers import tf_checkpoint
from pyexport.importers.activations import apply_activations
from pyexport.importers.model import Imported, ImportOptions, ModelFile

_IMPORTERS = (tf_checkpoint,)


def open_model(model: PathLike) -> ModelFile:
    path = Path(model)
    try:
        for importer in _IMPORTERS:
            if importer.matches(path):
                file: ModelFile = importer.read(path)
                return file
        if path.is_dir():
            # A download often unpacks to a folder that holds just the model's own.
            inner = [each for each in path.iterdir() if each.is_dir() and not each.is_symlink()]
            if len(inner) == 1 and any(importer.matches(inner[0]) for importer in _IMPORTERS):
                return open_model(inner[0])
    except OSError as error:
        raise InputError(
            f"can't read {error.filename or model}: {error.strerror}. Check the path."
        ) from error
    if not path.exists():
        raise InputError(f"{model} does not exist. Check the path.")
    raise InputError(f"{model} is not a model that pyexport reads. docs/models.md lists the formats.")


def import_model(file: ModelFile, options: ImportOptions) -> Imported:
    imported = file.build(options)
    if options.activations and not isinstance(imported.framework, str):
        # The framework still runs the file's own activations, so the verdict fails if these differ.
        imported = replace(imported, network=apply_activations(imported.network, options.activations))
    return replace(imported, notices=file.notices + imported.notices)
