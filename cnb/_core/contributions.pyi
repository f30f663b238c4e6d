from cnb._core.csr_view import Csr
from cnb._core.dense_view import Matrix
from cnb._core.terms import Tables
from cnb.arrays import Floats

def fill(tables: Tables, matrix: Matrix | Csr, by_term: bool, out: Floats) -> bool: ...
