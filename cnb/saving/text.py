"""The stored form of TextNB, and of a text column."""

from contextlib import AbstractContextManager
from typing import Any

from cnb import limits
from cnb._core.tokens import MAX_NGRAM
from cnb.data.reading import Schema
from cnb.data.rules import LARGEST
from cnb.data.texts import Tokenizer
from cnb.distributions.words import TextCalibration
from cnb.estimators.learner import ModelState
from cnb.estimators.text import TextNB
from cnb.estimators.text_recipe import Counting, TextSpec
from cnb.model.text_term import Calibration
from cnb.saving import parts
from cnb.saving.layout import LARGEST_FACTOR, Layout
from cnb.serialization.fields import Fields
from cnb.serialization.values import Writer
from cnb.statistics.words import WordCounts

VARIANTS = "multinomial", "complement", "bernoulli"
ARRAYS = "vocabulary", "word_ends", "counts", "texts", "tokens"


class TextLayout(Layout):
    def holding(self, model: TextNB) -> AbstractContextManager[ModelState]:
        return model._pinned()

    def write(self, fitted: ModelState, writer: Writer, for_file: Any) -> dict[str, Any]:
        counting, learnt = fitted.spec.counting, fitted.spec.learnt
        return {
            "counting": _write_counting(counting, writer),
            "calibration": None if learnt is None else write_learnt(learnt, writer),
            "words": write_words(fitted.part, writer),
        }

    def read(self, fields: Fields, schema: Schema, classes: int) -> tuple[Any, tuple[Any, ...]]:
        if schema != Schema(1, None):
            raise fields.wrong("columns", "1, with no names")
        counting = _read_counting(fields.child("counting"))
        learnt = None if fields.is_null("calibration") else read_learnt(fields.child("calibration"))
        words = read_words(fields.child("words"), classes, counting.max_words)
        return TextSpec(counting, learnt), (words,)

    def verify(self, model: TextNB, fields: Fields) -> None:
        """Any counts that are not negative give finite scores, so the parameters are all."""
        model._new_spec()


def _write_counting(counting: Counting, writer: Writer) -> dict[str, Any]:
    tokenizer = counting.tokenizer
    return {
        "variant": counting.variant,
        "binary": counting.binary,
        "max_words": counting.max_words,
        "dotless_i": tokenizer.turkish,
        "punctuation": tokenizer.punctuation,
        "word_ngrams": tokenizer.word_ngrams,
        "tokenizer": writer.value(tokenizer.custom, "the parameter 'tokenizer'"),
    }


def _read_counting(fields: Fields) -> Counting:
    custom = fields.value("tokenizer")
    if custom is not None and not callable(custom):
        raise fields.wrong("tokenizer", "null")
    tokenizer = Tokenizer(
        fields.flag("dotless_i"),
        fields.flag("punctuation"),
        fields.integer("word_ngrams", 1, MAX_NGRAM),
        custom,
    )
    variant = fields.choice("variant", VARIANTS)
    binary = fields.choice("binary", (True,) if variant == "bernoulli" else (False, True))
    max_words = None if fields.is_null("max_words") else fields.integer("max_words", 1, 10**9)
    return Counting(tokenizer, variant, binary, max_words)


def write_learnt(learnt: TextCalibration, writer: Writer) -> dict[str, Any]:
    calibration = learnt.calibration
    return {
        "alpha": float(learnt.alpha),
        "classes": parts.write_labels(learnt.classes, "calibration_classes", writer),
        "scale": float(calibration.scale),
        "by_length": calibration.by_length,
        "offsets": writer.array("offsets", calibration.offsets),
        "slopes": writer.array("slopes", calibration.slopes),
    }


def read_learnt(fields: Fields) -> TextCalibration:
    classes = parts.read_labels(fields, "classes")
    calibration = Calibration(
        fields.floats("offsets", classes.shape, -LARGEST_FACTOR, LARGEST_FACTOR),
        fields.floats("slopes", classes.shape, -LARGEST_FACTOR, LARGEST_FACTOR),
        fields.number("scale", 0, LARGEST_FACTOR),
        fields.flag("by_length"),
    )
    return TextCalibration(classes, fields.number("alpha", 0, LARGEST), calibration)


def write_words(counts: WordCounts, writer: Writer) -> dict[str, Any]:
    """The counts are copied, since their table may be revised in place."""
    arrays = counts.to_arrays()
    arrays["counts"] = arrays["counts"].copy()
    return {"pruned": counts.pruned, **{name: writer.array(name, arrays[name]) for name in ARRAYS}}


def read_words(fields: Fields, classes: int, max_words: int | None) -> WordCounts:
    arrays = {name: fields.array(name) for name in ARRAYS}
    limits.check_table(classes, arrays["word_ends"].size, "words")
    return WordCounts.from_arrays(arrays, classes, max_words, fields.flag("pruned"))


COUNTING = "variant", "binary", "max_words", "language", "punctuation", "word_ngrams", "tokenizer"
SCORING = "alpha", "m", "feature_prior", "priors", "calibrate"
LAYOUT = TextLayout("TextNB", TextNB, (*COUNTING, *SCORING, "n_jobs"))
