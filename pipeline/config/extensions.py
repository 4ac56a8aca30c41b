"""A user's own method or stream: one Python file, named by a `file` setting in the params.

Loading a file runs it. So a saved model only records which file it needs, and that file is
looked for among those that the user has named.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from pipeline import paths
from pipeline.config.sections import read_yaml
from pipeline.errors import UserError
from pipeline.storage.files import file_sha256, is_within, locate

TRUSTED_FILES_VARIABLE = "ADVERBS_EXTENSIONS"


def extension_path(file: str, setting: str) -> Path:
    path = locate(file)
    if path.suffix != ".py" or not path.is_file():
        raise UserError(f"{setting} is '{file}', which is not a Python file. Correct the path.")
    return path


def _import_file(path: Path) -> ModuleType:
    """Runs the file once. Its content names the module, so an edited file is run again."""
    name = f"adverbs_extension_{file_sha256(path)[:16]}"
    if name not in sys.modules:
        module = ModuleType(name)
        module.__file__ = str(path.absolute())
        sys.modules[name] = module  # Dataclasses and pydantic look their module up here.
        try:
            exec(compile(path.read_bytes(), module.__file__, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def load_class(file: str, base: type, setting: str) -> Any:
    """The one subclass of `base` that the file defines."""
    module = _import_file(extension_path(file, setting))
    classes = {
        value
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, base)
        if value.__module__ == module.__name__
    }
    if len(classes) != 1:
        raise UserError(
            f"{setting}: {file} must define one subclass of {base.__name__}, and it defines "
            f"{len(classes)}."
        )
    return classes.pop()


def _files_named_in(section: object) -> Iterator[str]:
    if isinstance(section, dict):
        if isinstance(section.get("file"), str):
            yield section["file"]
        for value in section.values():
            yield from _files_named_in(value)


def trusted_file(name: str, sha256: str, model_folder: Path) -> str:
    """The user's copy of a file that a saved model needs, found by its checksum.

    The candidates are the files named by the study's params and by ADVERBS_EXTENSIONS.
    """
    files = os.environ.get(TRUSTED_FILES_VARIABLE, "").split(os.pathsep)
    if paths.PARAMS_FILE.exists():
        files += _files_named_in(read_yaml(paths.PARAMS_FILE))
    for path in map(locate, files):
        if path.is_file() and not is_within(path, model_folder) and file_sha256(path) == sha256:
            return str(path.absolute())
    raise UserError(
        f"The model in {model_folder} needs the Python file {Path(name).name}, as it was when the "
        f"model was trained (SHA-256 {sha256[:12]}). Run this in the study that has that file, or "
        f"set {TRUSTED_FILES_VARIABLE} to its path. Code in a model's own folder is never run."
    )
