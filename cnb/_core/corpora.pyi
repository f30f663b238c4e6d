from cnb.arrays import Array, Codes, Floats, Indices

def used_words(starts: Indices, entries: Codes, rows: Indices, words: int) -> Codes: ...
def copy_rows(
    starts: Indices, entries: Codes, rows: Indices, new_ids: Codes, out: Codes
) -> None: ...
def count_words(
    starts: Indices,
    entries: Codes,
    new_ids: Codes,
    labels: Codes,
    weights: Floats,
    binary: bool,
    counts: Floats,
    texts: Floats,
    tokens: Floats,
) -> None: ...
def fingerprints(starts: Indices, entries: Codes, hashes: Array) -> Array: ...
