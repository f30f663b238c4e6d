"""The stored form of the six classic models."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cnb.data.reading import Schema
from cnb.data.rules import LARGEST
from cnb.estimators.bernoulli import BernoulliNB
from cnb.estimators.categorical import CategoricalNB
from cnb.estimators.gaussian import GaussianNB
from cnb.estimators.learner import ModelState
from cnb.estimators.multinomial import ComplementNB, MultinomialNB
from cnb.estimators.poisson import PoissonNB
from cnb.saving import parts
from cnb.saving.layout import Layout
from cnb.serialization.fields import Fields
from cnb.serialization.values import Writer
from cnb.statistics.category_counts import CategoryCounts

Read = tuple[Any, tuple[Any, ...]]


class MomentsLayout(Layout):
    def write(self, fitted: ModelState, writer: Writer, for_file: Any) -> dict[str, Any]:
        return {"moments": parts.write_moments(fitted.part, writer)}

    def read(self, fields: Fields, schema: Schema, classes: int) -> Read:
        return None, (parts.read_moments(fields.child("moments"), classes, schema.n_features),)


@dataclass(frozen=True)
class SumsLayout(Layout):
    section: str
    sums: tuple[str, ...]

    def write(self, fitted: ModelState, writer: Writer, for_file: Any) -> dict[str, Any]:
        return {self.section: parts.write_sums(fitted.part, self.sums, writer)}

    def read(self, fields: Fields, schema: Schema, classes: int) -> Read:
        section = fields.child(self.section)
        return None, (parts.read_sums(section, self.sums, classes, schema.n_features),)


class BitsLayout(SumsLayout):
    """The counts were made with the threshold that learning began with, not the parameter's."""

    def write(self, fitted: ModelState, writer: Writer, for_file: Any) -> dict[str, Any]:
        return {"binarize": fitted.spec["binarize"], **super().write(fitted, writer, for_file)}

    def read(self, fields: Fields, schema: Schema, classes: int) -> Read:
        level = None if fields.is_null("binarize") else fields.number("binarize", -LARGEST, LARGEST)
        return {"binarize": level}, super().read(fields, schema, classes)[1]


class CategoriesLayout(Layout):
    """A file lists the codes that `min_categories` declares, so that its size bounds memory."""

    def write(self, fitted: ModelState, writer: Writer, for_file: Any) -> dict[str, Any]:
        tallies = fitted.part if for_file is None else for_file._tallies(fitted)
        return {"categories": parts.write_category_counts(tallies, writer)}

    def read(self, fields: Fields, schema: Schema, classes: int) -> Read:
        listed = parts.read_category_counts(fields.child("categories"), classes, schema.n_features)
        return None, (CategoryCounts.of(listed.levels, listed.counts),)

    def verify(self, model: Any, fields: Fields) -> None:
        listed = [len(values) for values in fields.child("categories").items("values")]
        least = np.asarray(0 if model.min_categories is None else model.min_categories)
        if least.shape in ((), (len(listed),)) and (least > listed).any():
            raise ValueError("min_categories declares codes that are not among the categories.")
        super().verify(model, fields)


SMOOTHING = "alpha", "fit_prior", "class_prior", "m", "n_jobs"
COUNTING = *SMOOTHING, "force_alpha", "feature_prior"
OCCURRENCES = "occurrences", parts.OCCURRENCES

LAYOUTS = (
    MomentsLayout("GaussianNB", GaussianNB, ("priors", "var_smoothing", "n_jobs")),
    SumsLayout("MultinomialNB", MultinomialNB, COUNTING, *OCCURRENCES),
    SumsLayout("ComplementNB", ComplementNB, (*COUNTING, "norm"), *OCCURRENCES),
    BitsLayout("BernoulliNB", BernoulliNB, (*COUNTING, "binarize"), "bits", parts.BITS),
    CategoriesLayout("CategoricalNB", CategoricalNB, (*COUNTING, "min_categories")),
    SumsLayout("PoissonNB", PoissonNB, SMOOTHING, "events", parts.EVENTS),
)
