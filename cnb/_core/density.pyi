from cnb.arrays import Array, Codes, Floats

def ratios(
    counts: Floats, shape: int, bandwidth: float, strength: float, spikes: bool
) -> Floats: ...
def choose(counts: Floats, ordered: bool) -> tuple[tuple[int, float, float, bool], float]: ...
def count_outside_folds(
    bins: Codes,
    labels: Codes,
    folds: Codes,
    weights: Floats,
    n_bins: int,
    n_classes: int,
    n_folds: int,
) -> Floats: ...
def choose_each(votes: Floats, counts: Floats | None, ordered: bool) -> tuple[Array, Floats]: ...
