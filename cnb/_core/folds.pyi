from cnb.arrays import Array, Codes, Floats, Indices

def count_outside(
    bins: Codes,
    labels: Codes,
    folds: Codes,
    weights: Floats,
    n_bins: int,
    n_classes: int,
    n_folds: int,
) -> Floats: ...
def look_up(logs: Array, folds: Codes, codes: Codes, rows: Indices) -> Array: ...
def margins(scores: Array, rivals: Codes, labels: Codes) -> Array: ...
