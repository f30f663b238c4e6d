"""Input just past each limit must be refused quickly, with little memory to spare."""

import os
import resource
import tempfile
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
from scipy import sparse

import cnb
from cnb import limits
from reference import MODELS

SPARE_BYTES = 2**31
SECONDS = 10


def capped(name):
    call = REFUSALS[name]()
    with open("/proc/self/statm", encoding="ascii") as sizes:
        cap = int(sizes.read().split()[0]) * resource.getpagesize() + SPARE_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    began = time.process_time()
    try:
        call()
    except (ValueError, MemoryError) as error:
        took = time.process_time() - began
        clear = any(word in str(error) for word in ("limit", "at most", "continuous"))
        return clear and took < SECONDS, f"{took:.2f} s, {error!r}"
    return False, "accepted"


def trial(name):
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        return pool.submit(capped, name).result()


def ones(rows, width):
    return np.broadcast_to(np.uint8(1), (rows, width))


def target(kind, step, learn=lambda model, X, y: model.fit(X, y)):
    X = ["a b"] * 10**6 if kind is cnb.TextNB else ones(10**6, 10)
    return partial(learn, kind(), X, np.arange(10**6) * step)


def labels(rows, classes):
    return np.arange(rows) % classes


def distinct(rows, width):
    X = np.broadcast_to(np.arange(rows)[:, None], (rows, width))
    return partial(cnb.CategoricalNB().fit, X, labels(rows, 2))


def empty_rows(kind, width):
    return partial(kind().fit, sparse.csr_array((2, width)), [0, 1])


def large_file(document, whole):
    folder = tempfile.TemporaryDirectory()
    path = f"{folder.name}/large.cnb"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", b" " * document)
    os.truncate(path, max(whole, os.path.getsize(path)))
    return lambda: cnb.load(f"{folder.name}/large.cnb")


def large_export():
    model = cnb.MultinomialNB().fit(ones(100, 170_000), np.arange(100))
    folder = tempfile.TemporaryDirectory()
    return lambda: model.export_c(f"{folder.name}/large.c")


EVERY_MODEL = [*MODELS, cnb.NaiveBayes, cnb.TextNB]
REFUSALS = {
    f"{what}, {kind.__name__}": partial(target, kind, step)
    for what, step in (("classes", 1), ("continuous target", 0.37))
    for kind in EVERY_MODEL
}
REFUSALS |= {
    f"table cells, {kind.__name__}": lambda kind=kind: partial(
        kind().fit, ones(25_000, 22_000), np.arange(25_000)
    )
    for kind in MODELS
}
REFUSALS |= {
    "classes, cross_validate": partial(target, cnb.GaussianNB, 1, cnb.cross_validate),
    "continuous target, cross_validate": partial(target, cnb.GaussianNB, 0.37, cnb.cross_validate),
    "classes, confusion_matrix": lambda: partial(cnb.confusion_matrix, *[np.arange(10**6)] * 2),
    "table cells, NaiveBayes": lambda: partial(
        cnb.NaiveBayes(columns="categorical").fit,
        labels(50_000, 25_000)[:, None],
        labels(50_000, 25_000),
    ),
    "table cells, sparse": partial(empty_rows, cnb.MultinomialNB, 2**31 - 1),
    "sparse columns": partial(empty_rows, cnb.MultinomialNB, 2**31),
    "categories in a column": partial(distinct, limits.MAX_COLUMN_CATEGORIES + 1, 1),
    "categories in all": partial(distinct, 10**6, 17),
    "categories in all, sparse": partial(empty_rows, cnb.CategoricalNB, 2**25),
    "categories declared": lambda: partial(
        cnb.CategoricalNB(min_categories=10**8).fit, [[0], [1]], [0, 1]
    ),
    "explanation": lambda: partial(
        cnb.GaussianNB().fit(ones(2, 1000), [0, 1]).explain, ones(10**6, 1000)
    ),
    "text": lambda: partial(cnb.TextNB().fit, ["a" * (2**28 + 1)], [0]),
    "file": partial(large_file, 2, limits.MAX_FILE_BYTES + 1),
    "file's document": partial(large_file, limits.MAX_DOCUMENT_BYTES + 1, 0),
    "C source": large_export,
}
CASES = {name: partial(trial, name) for name in REFUSALS}
