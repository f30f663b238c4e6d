"""Searches for the parameters that score best in cross-validation."""

import math
import time
from abc import ABC, abstractmethod
from numbers import Integral
from typing import Any, Self

import numpy as np

from cnb.arrays import ArrayLike, MatrixLike, Seed
from cnb.errors import NotFittedError, catchable
from cnb.estimators.estimator import Estimator, clone
from cnb.estimators.threshold import Thresholds
from cnb.tuning.arguments import CV, ErrorScore, ParameterSpace, Refit, Scoring, SupportsFit
from cnb.tuning.candidates import Params, clone_with_params, parameter_grid, sample_parameters
from cnb.tuning.dataset import Dataset
from cnb.tuning.evaluation import Evaluation, Options
from cnb.tuning.folds import Folds
from cnb.tuning.multimetric import MultiMetricScorer
from cnb.tuning.predictions import EstimatorPredictions
from cnb.tuning.results import results_table
from cnb.tuning.routing import Metadata, is_routing, route, router

DELEGATED_METHODS = (
    "predict",
    "predict_proba",
    "predict_log_proba",
    "predict_joint_log_proba",
    "decision_function",
    "explain",
    "choose_threshold",
    "get_threshold",
    "set_threshold",
)
DELEGATED_ATTRIBUTES = ("classes_", "n_features_in_", "feature_names_in_")


class Search(Estimator, ABC):
    """A fitted search predicts as its `best_estimator_` does."""

    estimator: Any
    scoring: Scoring | None
    n_jobs: int | None
    refit: Refit
    cv: CV | None
    verbose: int
    error_score: ErrorScore
    return_train_score: bool

    best_estimator_: Any
    best_index_: int
    best_params_: Params
    best_score_: float
    cv_results_: dict[str, Any]
    multimetric_: bool
    n_splits_: int
    refit_time_: float

    @abstractmethod
    def _candidates(self) -> list[Params]: ...

    def fit(
        self,
        X: MatrixLike,
        y: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        **params: object,
    ) -> Self:
        """Scores every candidate on every fold, and trains the best on all rows.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            An array, a sparse matrix, a frame or a list of rows.
        y : array-like of shape (n_samples,)
            The labels.
        groups : array-like of shape (n_samples,), optional
            Each row's group, such as its customer, for the splitter and for a model whose
            `fit` takes groups.
        sample_weight : array-like of shape (n_samples,), optional
            How many rows each row counts as.
            It weighs both training and scores.
        **params
            Further arguments to the estimator's `fit`.

        Returns
        -------
        self
        """
        metadata = self._metadata("fit", groups, sample_weight, params)
        candidates, data = self._candidates(), Dataset(X, y, metadata)
        if isinstance(self.scoring, list | tuple | set | dict):
            self._refit_metric(list(self.scoring), several=True)
        folds = Folds.of(self.cv, data.X, data.y, metadata.groups)
        options = Options(self.return_train_score, self.error_score, self.n_jobs, self.verbose)
        estimator = self._estimator_with_threshold()
        found = Evaluation(estimator, candidates, data, self.scoring, folds, options)

        several = list(found.test) != ["score"]
        results = results_table(candidates, found)
        fitted = {"cv_results_": results, "n_splits_": len(folds), "multimetric_": several}
        best = None
        if callable(self.refit):
            best = self.refit(results)
            if not (isinstance(best, Integral) and 0 <= int(best) < len(candidates)):
                raise ValueError(f"refit must return a candidate's number, not {best!r}.")
        elif (metric := self._refit_metric(list(found.test), several)) is not None:
            means = results[f"mean_test_{metric}"]
            if np.isnan(means).all():
                raise found.first_error or ValueError(
                    "No candidate has a score, as the metric is undefined on some fold: one that "
                    "lacks a class, or has no weight. Use larger folds, or another metric."
                )
            best = int(np.nanargmax(means))
            fitted["best_score_"] = float(means[best])
        if best is not None:
            fitted |= {"best_index_": int(best), "best_params_": candidates[best]}
        if self.refit and best is not None:
            began, model = time.perf_counter(), clone_with_params(estimator, candidates[best])
            model.fit(data.X, data.y, **data.fit_params)
            if estimator is not self.estimator and "threshold" not in candidates[best]:
                model._set_cutoff(self.best_estimator_._get_cutoff())  # for the next fit, too
            fitted |= {"best_estimator_": model, "refit_time_": time.perf_counter() - began}
        # All at once, so that a search that raises keeps what it had.
        kept = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        self.__dict__ = kept | fitted
        return self

    def score(
        self,
        X: MatrixLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        **params: object,
    ) -> float:
        """The best model's score on these rows, by the metric that chose it.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            An array, a sparse matrix, a frame or a list of rows.
        y : array-like of shape (n_samples,)
            The labels.
        sample_weight : array-like of shape (n_samples,), optional
            How many rows each row counts as.
        **params
            With scikit-learn's metadata routing, what the scorers request.

        Returns
        -------
        float
        """
        model = self._best()
        data = Dataset(X, y, self._metadata("score", None, sample_weight, params))
        data.include(np.asarray(getattr(model, "classes_", data.classes)))
        predictions = EstimatorPredictions(data.classes, model, data.X)
        scores = MultiMetricScorer(self.scoring, model, data).scores(
            predictions, np.arange(data.rows), model
        )
        if self.multimetric_ and not isinstance(self.refit, str):
            raise ValueError("With several metrics, score needs refit to name one of them.")
        return float(scores[str(self.refit) if self.multimetric_ else "score"][0])

    def _refit_metric(self, names: list[str], several: bool) -> str | None:
        if not several:
            return "score"
        if self.refit and not callable(self.refit) and self.refit not in names:
            raise ValueError(
                f"With several metrics, refit must name the one that decides ({names}), "
                f"or be False or a callable, not {self.refit!r}."
            )
        return self.refit if isinstance(self.refit, str) else None

    def _best(self) -> Any:
        if "best_estimator_" in vars(self):
            return self.best_estimator_
        advice = "Call 'fit' first." if self.refit else "With refit=False it keeps no model."
        raise catchable(NotFittedError)(f"This {type(self).__name__} is not fitted yet. {advice}")

    def __getattr__(self, name: str) -> Any:
        """A search has the methods that its estimator has, which other tools test for."""
        if name in DELEGATED_ATTRIBUTES:
            return getattr(self._best(), name)
        if name not in DELEGATED_METHODS:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        method = getattr(vars(self).get("best_estimator_", self.estimator), name)

        def ask(*args: Any, **options: Any) -> Any:
            return getattr(self._best(), name)(*args, **options)

        ask.__name__, ask.__doc__ = name, method.__doc__
        return ask

    def get_metadata_routing(self) -> Any:
        """Where metadata goes: to the estimator, the scorers and the splitter, as they request.

        After a `set_fit_request` or `set_score_request` of its own, the search takes it instead.
        """
        if hasattr(self, "_metadata_request"):
            return self._own_requests()
        return router(type(self).__name__, self.estimator, self.scoring, self.cv)

    def _metadata(self, method: str, groups: Any, sample_weight: Any, params: Params) -> Metadata:
        if is_routing() and not hasattr(self, "_metadata_request"):
            given = params | {"groups": groups, "sample_weight": sample_weight}
            return route(self.get_metadata_routing(), self.scoring, method, given)
        return Metadata(params).plus(self.estimator, groups, sample_weight)

    def _estimator_with_threshold(self) -> Any:
        """One that was set on the fitted search stays, as it does on a model."""
        best = vars(self).get("best_estimator_")
        if not (isinstance(best, Thresholds) and best._get_cutoff()):
            return self.estimator
        estimator = clone(self.estimator)
        estimator.threshold = clone(best).threshold
        return estimator

    def __sklearn_clone__(self) -> Self:
        twin = super().__sklearn_clone__()
        twin.estimator = clone(self._estimator_with_threshold())
        return twin

    def __sklearn_is_fitted__(self) -> bool:
        return "cv_results_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        return self.estimator.__sklearn_tags__()


class GridSearchCV(Search):
    """Cross-validates every combination of some parameters' values, and keeps the best.

    Parameters
    ----------
    estimator : classifier
        A cnb model, or any that follows scikit-learn's protocol. It is cloned, not changed.
    param_grid : dict of lists, or a list of such dicts
        The values to try for each parameter.
    scoring : str, callable, list or dict, optional
        A scorer's name, a callable `(model, X, y)`, a list of names, or a dict of either. By
        default, accuracy.
    n_jobs : int, optional
        The most threads that cnb's models use.
    refit : bool, str or callable, default True
        Whether to train the best candidate on all rows. With several metrics, the name of the
        one that decides. Or a callable that picks a candidate's number from `cv_results_`.
    cv : int, "loo", splitter or iterable of (train, test), default 5
        A number gives stratified folds or, with `groups`, folds that keep each group together.
    verbose : int, default 0
        Above 0, progress is shown even where there is no terminal.
    error_score : float or "raise", default NaN
        The score of a fit that fails. If all fail, the error is raised.
    return_train_score : bool, default False
        Whether to score the training rows too.

    Attributes
    ----------
    best_estimator_ : classifier
        The best candidate, trained on all rows. The search predicts and explains as it does.
    best_params_ : dict
    best_score_ : float
    best_index_ : int
    cv_results_ : dict
        Every candidate's scores and times, laid out as in scikit-learn.

    Examples
    --------
    >>> import cnb
    >>> X, y = [[1.0], [1.2], [0.8], [3.0], [3.3], [2.9]], [0, 0, 0, 1, 1, 1]
    >>> grid = {"var_smoothing": [1e-9, 0.1, 1.0]}
    >>> search = cnb.GridSearchCV(cnb.GaussianNB(), grid, cv=3).fit(X, y)
    >>> search.best_score_, search.predict([[2.8]])
    (1.0, array([1]))
    """

    def __init__(
        self,
        estimator: SupportsFit,
        param_grid: ParameterSpace,
        *,
        scoring: Scoring | None = None,
        n_jobs: int | None = None,
        refit: Refit = True,
        cv: CV | None = None,
        verbose: int = 0,
        error_score: ErrorScore = math.nan,
        return_train_score: bool = False,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.refit = refit
        self.cv = cv
        self.verbose = verbose
        self.error_score = error_score
        self.return_train_score = return_train_score

    def _candidates(self) -> list[Params]:
        return parameter_grid(self.param_grid)


class RandomizedSearchCV(Search):
    """Cross-validates random draws of some parameters' values, and keeps the best.

    Parameters
    ----------
    estimator : classifier
        A cnb model, or any that follows scikit-learn's protocol. It is cloned, not changed.
    param_distributions : dict, or a list of dicts
        For each parameter, a list of values or a distribution with SciPy's `rvs`.
    n_iter : int, default 10
        The number of draws.
    scoring : str, callable, list or dict, optional
        A scorer's name, a callable `(model, X, y)`, a list of names, or a dict of either. By
        default, accuracy.
    n_jobs : int, optional
        The most threads that cnb's models use.
    refit : bool, str or callable, default True
        Whether to train the best candidate on all rows. With several metrics, the name of the
        one that decides. Or a callable that picks a candidate's number from `cv_results_`.
    cv : int, "loo", splitter or iterable of (train, test), default 5
        A number gives stratified folds or, with `groups`, folds that keep each group together.
    verbose : int, default 0
        Above 0, progress is shown even where there is no terminal.
    random_state : int or NumPy generator, optional
        The seed. The same seed gives the same result as in scikit-learn.
    error_score : float or "raise", default NaN
        The score of a fit that fails. If all fail, the error is raised.
    return_train_score : bool, default False
        Whether to score the training rows too.

    Attributes
    ----------
    best_estimator_ : classifier
        The best candidate, trained on all rows. The search predicts and explains as it does.
    best_params_ : dict
    best_score_ : float
    best_index_ : int
    cv_results_ : dict
        Every candidate's scores and times, laid out as in scikit-learn.

    Examples
    --------
    >>> import cnb
    >>> X, y = [[1.0], [1.2], [0.8], [3.0], [3.3], [2.9]], [0, 0, 0, 1, 1, 1]
    >>> space = {"var_smoothing": [1e-9, 1e-6, 1e-3, 1.0]}
    >>> search = cnb.RandomizedSearchCV(cnb.GaussianNB(), space, n_iter=2, cv=3, random_state=0)
    >>> len(search.fit(X, y).cv_results_["params"])
    2
    """

    def __init__(
        self,
        estimator: SupportsFit,
        param_distributions: ParameterSpace,
        *,
        n_iter: int = 10,
        scoring: Scoring | None = None,
        n_jobs: int | None = None,
        refit: Refit = True,
        cv: CV | None = None,
        verbose: int = 0,
        random_state: Seed | None = None,
        error_score: ErrorScore = math.nan,
        return_train_score: bool = False,
    ) -> None:
        self.estimator = estimator
        self.param_distributions = param_distributions
        self.n_iter = n_iter
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.refit = refit
        self.cv = cv
        self.verbose = verbose
        self.random_state = random_state
        self.error_score = error_score
        self.return_train_score = return_train_score

    def _candidates(self) -> list[Params]:
        return sample_parameters(self.param_distributions, self.n_iter, self.random_state)
