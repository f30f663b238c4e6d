"""Takes the stored model files apart, and puts them together again."""

import io
import json
import zipfile

import numpy as np

from stored_models import FOLDER

STORED = FOLDER / "version-1"


def opened(name, folder=STORED):
    with np.load(folder / f"{name}.cnb") as members:
        arrays = dict(members)
    return json.loads(arrays.pop("model.json")), arrays


def npy(array):
    if isinstance(array, bytes):
        return array
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def write(path, document, arrays, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.writestr("model.json", document if type(document) is str else json.dumps(document))
        for name, array in arrays.items():
            archive.writestr(f"{name}.npy", npy(array))
    return path


def change(document, place, value):
    *way, last = place.split(".") if isinstance(place, str) else place
    for step in way:
        document = document[int(step) if isinstance(document, list) else step]
    document[int(last) if isinstance(document, list) else last] = value
