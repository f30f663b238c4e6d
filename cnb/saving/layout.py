"""What the format must know about each model."""

import math
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from cnb.data.reading import Schema
from cnb.estimators.learner import ModelState
from cnb.model.scorer import Scorer
from cnb.serialization.fields import Fields
from cnb.serialization.values import Writer

# Learnt weights, offsets and slopes stay far below this, which keeps every score finite.
LARGEST_FACTOR = 1e9


@dataclass(frozen=True)
class Layout(ABC):
    """`name` and `parameters` are as the format spells them, whatever the class calls itself."""

    name: str
    model: type[Any]
    parameters: tuple[str, ...]

    def holding(self, model: Any) -> AbstractContextManager[ModelState]:
        """The model's state, which does not change inside the block."""
        return nullcontext(model._state())

    @abstractmethod
    def write(self, fitted: ModelState, writer: Writer, for_file: Any) -> dict[str, Any]:
        """The model's own fields. `for_file` is the model, or None when it is being pickled."""

    @abstractmethod
    def read(self, fields: Fields, schema: Schema, classes: int) -> tuple[Any, tuple[Any, ...]]:
        """The recipe and the parts of the statistics."""

    def verify(self, model: Any, fields: Fields) -> None:
        """Raises unless the parameters and the state, both from a file, work together."""
        fitted = model._state()
        model._check(fitted, complete=False)
        try:
            scorer = model._scorer(fitted)
        except ValueError:
            return  # a stream may be waiting for more classes, which `predict` will say
        _check_terms(scorer)


def _check_terms(scorer: Scorer) -> None:
    """Only a factor may be infinite: that is how a class is ruled out."""
    for terms in scorer.model.terms:
        finite = [terms.base, terms.mean, terms.factor if terms.kind == "quadratic" else None]
        if math.isnan(terms.factor.max(initial=0)) or not all(
            np.isfinite(table).all() for table in finite if table is not None
        ):
            raise ValueError("The statistics give scores that are not numbers.")
