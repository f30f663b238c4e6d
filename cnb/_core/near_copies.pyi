from cnb.arrays import Array, Codes, Indices

SKETCH_SIZE: int

def leaders(
    starts: Indices, entries: Codes, hashes: Array, rows: Indices
) -> tuple[Codes, Array]: ...
