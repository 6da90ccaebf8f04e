"""The saved file: a zip of JSON and arrays."""

import json
import zipfile
from typing import Any

import numpy as np

from deviance.fitting.base import BaseFit
from deviance.runtime.errors import DevianceError
from deviance.runtime.files import checked_path, replacing
from deviance.store.plain import from_plain, to_plain


def save(fit: BaseFit, path: Any, with_rows: bool = False) -> None:
    data, arrays = to_plain(fit)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("model.json", json.dumps(data, allow_nan=False))
        for name, array in arrays.items():
            with archive.open(name, "w") as member:
                np.save(member, array, allow_pickle=False)


def read_fit(path: Any) -> BaseFit:
    try:
        with zipfile.ZipFile(checked_path(path)) as archive:
            arrays = {name: np.load(archive.open(name)) for name in archive.namelist() if name != "model.json"}
            return from_plain(json.loads(archive.read("model.json")), arrays)
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        raise DevianceError(f"{path} is not a saved model: {error}.") from error
