from cnb.arrays import Codes, Floats

def log_loss(
    evidence: Floats,
    log_lengths: Floats,
    labels: Codes,
    weights: Floats,
    log_prior: Floats,
    groups: Codes,
    point: Floats,
) -> tuple[float, Floats, Floats]: ...
def two_class_log_loss(
    evidence: Floats,
    log_lengths: Floats,
    labels: Codes,
    weights: Floats,
    log_prior: Floats,
    groups: Codes,
    point: Floats,
) -> tuple[float, Floats, Floats]: ...
