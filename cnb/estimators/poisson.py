"""Naive Bayes for numbers of events."""

from cnb.arrays import ArrayLike, Floats, Priors
from cnb.distributions.poisson import Poisson
from cnb.estimators.base import read_only
from cnb.estimators.counts import CountNB
from cnb.estimators.threshold import Threshold


class PoissonNB(CountNB):
    """Naive Bayes for numbers of events: each column is a Poisson count within each class.

    Parameters
    ----------
    alpha : float or array-like, default=1.0
        A rate is (sum + alpha) / weight. One number, or one per column.
    fit_prior : bool, default=True
        If False, the classes are equally likely.
    class_prior : "uniform", array-like or mapping, optional
        The classes' probabilities, in order or by label. It overrides `fit_prior`.
    m : float, optional
        In alpha's place, gives each class m more rows at the rate of all classes together.
    threshold : float, optional
        Of two classes, `predict` gives the second where its probability reaches this.
    n_jobs : int, optional
        Threads. By default, the available cores.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    feature_count_, rate_ : ndarray of shape (n_classes, n_features)
        The sums, and the smoothed rates.

    Examples
    --------
    >>> import cnb
    >>> model = cnb.PoissonNB().fit([[0], [2], [7], [8]], ["quiet", "quiet", "busy", "busy"])
    >>> model.rate_.tolist()
    [[8.0], [1.5]]
    """

    _DISTRIBUTION = Poisson
    _AFTER_COUNTING = CountNB._AFTER_COUNTING - {"force_alpha", "feature_prior"}

    def __init__(
        self,
        *,
        alpha: float | ArrayLike = 1.0,
        fit_prior: bool = True,
        class_prior: Priors | None = None,
        m: float | None = None,
        threshold: Threshold | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.m = m
        self.threshold = threshold
        self.n_jobs = n_jobs

    @property
    def feature_count_(self) -> Floats:
        """Sums by class and column."""
        return read_only(self._state().part.totals[0])

    @property
    def rate_(self) -> Floats:
        """Rates by class and column, after smoothing."""
        return read_only(self._estimate().T)
