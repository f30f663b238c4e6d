from cnb._core.dense_view import Matrix
from cnb.arrays import Floats
from cnb.model.covariance_term import CovarianceTerm

def score(term: CovarianceTerm, matrix: Matrix) -> Floats: ...
