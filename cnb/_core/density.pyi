from cnb.arrays import Codes, Floats

def kernel_guess(
    counts: Floats,
    width: float,
    bins: Codes,
    labels: Codes,
    taken: Floats,
    ratios: Floats,
    held_out: Floats,
) -> None: ...
def bell_guess(
    counts: Floats,
    pooling: float,
    bins: Codes,
    labels: Codes,
    taken: Floats,
    ratios: Floats,
    held_out: Floats,
) -> None: ...
