"""Searches for the parameters that score best in cross-validation."""

import inspect
import math
import time
from abc import ABC, abstractmethod
from numbers import Integral
from typing import Any, Self

import numpy as np

from cnb.errors import NotFittedError, catchable
from cnb.estimators.estimator import Estimator
from cnb.tuning.answers import ModelAnswers
from cnb.tuning.candidates import Params, configured, drawn, whole_grid
from cnb.tuning.evaluation import Evaluation, Options
from cnb.tuning.labelled import Labelled, MultiMetricScorer
from cnb.tuning.results import results_table
from cnb.tuning.splits import Splits

BEST_MODELS_METHODS = (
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
BEST_MODELS_ATTRIBUTES = ("classes_", "n_features_in_", "feature_names_in_")


class Search(Estimator, ABC):
    """A fitted search answers as its `best_estimator_` does.

    scoring, cv, n_jobs, verbose, error_score, return_train_score: as in `cross_validate`.
    refit: whether to train the best candidate on all rows. With several metrics, the name of the
        one that decides. Or a callable that picks a candidate's number from `cv_results_`.
    """

    estimator: Any
    scoring: Any
    n_jobs: int | None
    refit: Any
    cv: Any
    verbose: int
    error_score: float | str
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
        self, X: Any, y: Any = None, *, groups: Any = None, sample_weight: Any = None, **params: Any
    ) -> Self:
        """`sample_weight` weighs both training and scores. `params` go to the estimator's `fit`."""
        if sample_weight is not None:
            params["sample_weight"] = sample_weight
        candidates, data = self._candidates(), Labelled(X, y, sample_weight, params)
        if isinstance(self.scoring, list | tuple | set | dict):
            self._deciding_metric(list(self.scoring), several=True)
        splits = Splits.of(self.cv, data.X, data.y, groups)
        options = Options(self.return_train_score, self.error_score, self.n_jobs, self.verbose)
        found = Evaluation(self.estimator, candidates, data, self.scoring, splits, options)

        several = list(found.test) != ["score"]
        results = results_table(candidates, found)
        learnt = {"cv_results_": results, "n_splits_": len(splits), "multimetric_": several}
        best = None
        if callable(self.refit):
            best = self.refit(results)
            if not (isinstance(best, Integral) and 0 <= int(best) < len(candidates)):
                raise ValueError(f"refit must return a candidate's number, not {best!r}.")
        elif (metric := self._deciding_metric(list(found.test), several)) is not None:
            means = results[f"mean_test_{metric}"]
            if np.isnan(means).all():
                raise found.first_error or ValueError(
                    "No candidate has a score, as the metric is undefined on some fold: one that "
                    "lacks a class, or has no weight. Use larger folds, or another metric."
                )
            best = np.nanargmax(means)
            learnt["best_score_"] = float(means[best])
        if best is not None:
            learnt |= {"best_index_": int(best), "best_params_": candidates[best]}
        if self.refit and best is not None:
            began, model = time.perf_counter(), configured(self.estimator, candidates[best])
            model.fit(data.X, data.y, **params)
            learnt |= {"best_estimator_": model, "refit_time_": time.perf_counter() - began}
        # All at once, so that a search that raises keeps what it had.
        kept = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        self.__dict__ = kept | learnt
        return self

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The best model's score on these rows, by the metric that chose it."""
        model, data = self._best(), Labelled(X, y, sample_weight, {})
        data.include(np.asarray(getattr(model, "classes_", data.classes)))
        answers = ModelAnswers(data.classes, model, data.X)
        scores = MultiMetricScorer(self.scoring, model, data).scores(
            answers, np.arange(data.rows), model
        )
        if self.multimetric_ and not isinstance(self.refit, str):
            raise ValueError("With several metrics, score needs refit to name one of them.")
        return float(scores[self.refit if self.multimetric_ else "score"][0])

    def _deciding_metric(self, names: list[str], several: bool) -> str | None:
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
        if name in BEST_MODELS_ATTRIBUTES:
            return getattr(self._best(), name)
        if name not in BEST_MODELS_METHODS:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        method = getattr(vars(self).get("best_estimator_", self.estimator), name)

        def ask(*args: Any, **options: Any) -> Any:
            return getattr(self._best(), name)(*args, **options)

        ask.__name__, ask.__doc__ = name, method.__doc__
        return ask

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {name: own.default for name, own in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = super().get_params()
        if deep and hasattr(self.estimator, "get_params"):
            params |= {f"estimator__{n}": v for n, v in self.estimator.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        inner = {n: params.pop(n) for n in list(params) if n.startswith("estimator__")}
        super().set_params(**params)
        if inner:
            self.estimator.set_params(**{n.partition("__")[2]: v for n, v in inner.items()})
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "cv_results_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        return self.estimator.__sklearn_tags__()


class GridSearchCV(Search):
    """Tries every combination of the values in `param_grid`: a dict of lists, or several.

    The other parameters are described in Search.
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        error_score: float | str = math.nan,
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
        return whole_grid(self.param_grid)


class RandomizedSearchCV(Search):
    """Tries `n_iter` draws from `param_distributions`: lists, or objects with SciPy's `rvs`.

    The other parameters are described in Search.
    """

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        n_iter: int = 10,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        error_score: float | str = math.nan,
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
        return drawn(self.param_distributions, self.n_iter, self.random_state)
