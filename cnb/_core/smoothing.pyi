from cnb.arrays import Array, Floats, Indices

def log_shares(
    counts: Floats, starts: Indices, pseudo: Floats, pool_empty: bool, logs: Floats
) -> None: ...
def gaussian_parameters(
    moments: Floats, shares: Floats, means: Floats, variances: Floats, varies: Array
) -> float: ...
