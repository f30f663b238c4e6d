"""Naive Bayes for counts, such as how often each word occurs."""

from cnb.arrays import ArrayLike, Floats, Priors
from cnb.distributions.multinomial import Multinomial
from cnb.estimators.base import read_only
from cnb.estimators.counts import CountNB
from cnb.estimators.threshold import Threshold


class MultinomialNB(CountNB):
    """Naive Bayes for counts: a row is a bag of draws from its class's distribution.

    Parameters
    ----------
    alpha : float or array-like, default=1.0
        Added to every count (Laplace, Lidstone): one number, or one per column.
    force_alpha : bool, default=True
        If False, an alpha below 1e-10 is raised to that.
    fit_prior : bool, default=True
        If False, the classes are equally likely.
    class_prior : "uniform", array-like or mapping, optional
        The classes' probabilities, in order or by label. It overrides `fit_prior`.
    m : float, optional
        Takes alpha's place with the m-estimate, (count + m * p) / (total + m).
    feature_prior : "pooled", "uniform" or array-like, optional
        That p. By default it is pooled: each value's share over all classes.
    threshold : float, optional
        Of two classes, `predict` gives the second where its probability reaches this.
    n_jobs : int, optional
        Threads. By default, the available cores.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    feature_count_, feature_log_prob_ : ndarray of shape (n_classes, n_features)
        The sums, and the smoothed log probabilities.

    Examples
    --------
    >>> import cnb
    >>> counts = [[3, 0, 1], [2, 1, 0], [0, 3, 2], [0, 2, 2]]
    >>> model = cnb.MultinomialNB().fit(counts, ["sport", "sport", "art", "art"])
    >>> model.predict([[2, 0, 0]]).tolist()
    ['sport']
    """

    _DISTRIBUTION = Multinomial

    def __init__(
        self,
        *,
        alpha: float | ArrayLike = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Priors | None = None,
        m: float | None = None,
        feature_prior: str | ArrayLike | None = None,
        threshold: Threshold | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.m = m
        self.feature_prior = feature_prior
        self.threshold = threshold
        self.n_jobs = n_jobs

    @property
    def feature_count_(self) -> Floats:
        """Sums by class and column."""
        return read_only(self._state().part.totals[0])

    @property
    def feature_log_prob_(self) -> Floats:
        """Log probabilities by class and column."""
        return read_only(self._estimate().T)
