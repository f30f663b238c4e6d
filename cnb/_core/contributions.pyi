from cnb._core.cells import Matrix
from cnb._core.entries import Csr
from cnb._core.terms import Tables
from cnb.arrays import Floats

def fill(tables: Tables, matrix: Matrix | Csr, out: Floats) -> bool: ...
