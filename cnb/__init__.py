"""Naive Bayes for tables and text."""

from importlib import import_module
from types import ModuleType

from cnb.bayes import evidence, posterior
from cnb.config import __version__, show_config
from cnb.errors import DataConversionWarning, NotFittedError
from cnb.metrics.counting import confusion_matrix
from cnb.metrics.matrix import ConfusionMatrix
from cnb.metrics.probability import brier_score, log_loss, reliability_curve
from cnb.metrics.ranking import (
    average_precision,
    precision_recall_curve,
    roc_auc,
    roc_curve,
)
from cnb.models.bernoulli import BernoulliNB
from cnb.models.categorical import CategoricalNB
from cnb.models.explanation import Explanation
from cnb.models.gaussian import GaussianNB
from cnb.models.multinomial import ComplementNB, MultinomialNB
from cnb.models.naive_bayes import NaiveBayes
from cnb.models.poisson import PoissonNB
from cnb.models.text import TextNB
from cnb.models.threshold import best_threshold
from cnb.saving import load
from cnb.tuning.search import GridSearchCV, RandomizedSearchCV
from cnb.tuning.splitters import GroupKFold, LeaveOneOut, RepeatedStratifiedKFold, StratifiedKFold
from cnb.tuning.validation import cross_validate

__all__ = [
    "BernoulliNB",
    "CategoricalNB",
    "ComplementNB",
    "ConfusionMatrix",
    "DataConversionWarning",
    "Explanation",
    "GaussianNB",
    "GridSearchCV",
    "GroupKFold",
    "LeaveOneOut",
    "MultinomialNB",
    "NaiveBayes",
    "NotFittedError",
    "PoissonNB",
    "RandomizedSearchCV",
    "RepeatedStratifiedKFold",
    "StratifiedKFold",
    "TextNB",
    "__version__",
    "average_precision",
    "best_threshold",
    "brier_score",
    "confusion_matrix",
    "cross_validate",
    "evidence",
    "load",
    "log_loss",
    "posterior",
    "precision_recall_curve",
    "reliability_curve",
    "roc_auc",
    "roc_curve",
    "show_config",
]

# Each needs an optional dependency, so it is imported on first use.
_LAZY_MODULES = ("dask", "plot")


def __getattr__(name: str) -> ModuleType:
    if name in _LAZY_MODULES:
        return import_module(f"cnb.{name}")
    raise AttributeError(f"module 'cnb' has no attribute {name!r}")
