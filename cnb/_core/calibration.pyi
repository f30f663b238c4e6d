from cnb.arrays import Codes, Floats

SHARED_PARAMETERS: int

def log_loss(
    sums: Floats,
    lengths: Floats,
    labels: Codes,
    weights: Floats,
    log_prior: Floats,
    log_sizes: Floats,
    factors: Floats,
    offsets: Floats,
    slopes: Floats,
    size: int,
) -> tuple[float, Floats, Floats]: ...
