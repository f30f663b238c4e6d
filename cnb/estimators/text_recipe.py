"""What a TextNB holds besides its counts: how it counts, and its learnt parts."""

import re
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

from cnb._core.tokens import MAX_NGRAM
from cnb.data.texts import Tokenizer
from cnb.distributions.additive_smoothing import non_negative
from cnb.distributions.words import TextCalibration
from cnb.estimators.classic import flag
from cnb.model.text_term import VARIANTS, WordSmoothing
from cnb.statistics.by_class import Statistics
from cnb.statistics.text_sample import TextSample
from cnb.training.text_trials import Trials, choose_learnt

DOTLESS_I_LANGUAGES = ("tr", "az")
# A stream chooses its learnt parts again after each batch while it has seen only a few texts, and
# then whenever it has grown by this share. So the cost per text stays constant.
FEW_TEXTS = 128
GROWTH = 1 / 8


class Counting(NamedTuple):
    """The settings that the counts depend on. They are fixed when learning starts."""

    tokenizer: Tokenizer
    variant: str
    binary: bool
    max_words: int | None

    @classmethod
    def of(cls, model: Any) -> "Counting":
        """From a model's parameters, which are checked."""
        if not isinstance(model.variant, str) or model.variant not in VARIANTS:
            raise ValueError(f"variant must be one of {VARIANTS}, not {model.variant!r}.")
        if model.tokenizer is not None and not callable(model.tokenizer):
            raise ValueError(f"tokenizer must be None or a function, not {model.tokenizer!r}.")
        tokenizer = Tokenizer(
            _has_dotless_i(model.language),
            flag(model.punctuation, "punctuation"),
            _whole_number(model.word_ngrams, "word_ngrams", MAX_NGRAM),
            model.tokenizer,
        )
        binary = flag(model.binary, "binary") or model.variant == "bernoulli"
        limit = model.max_words
        limit = None if limit is None else _whole_number(limit, "max_words", 10**9)
        return cls(tokenizer, model.variant, binary, limit)

    def check_alike(self, other: "Counting") -> None:
        """Functions go by their names, since a copy from another process is another object."""

        def settings(counting: Counting) -> dict[str, Any]:
            tokenizer, custom = counting.tokenizer, counting.tokenizer.custom
            return {
                "variant": counting.variant,
                "binary": counting.binary,
                "language": "tr" if tokenizer.turkish else None,
                "punctuation": tokenizer.punctuation,
                "word_ngrams": tokenizer.word_ngrams,
                "tokenizer": custom and getattr(custom, "__qualname__", type(custom).__name__),
            }

        theirs = settings(other)
        for name, value in settings(self).items():
            if value != theirs[name]:
                raise ValueError(
                    f"Cannot merge models that count differently: {name} is {value!r} in one and "
                    f"{theirs[name]!r} in the other."
                )

    def smoothing(self, model: Any) -> WordSmoothing | None:
        """From a model's parameters, which are checked. None if alpha is to be chosen."""
        prior = model.feature_prior
        if prior is not None and not (isinstance(prior, str) and prior in ("pooled", "uniform")):
            raise ValueError(f"feature_prior must be None, 'pooled' or 'uniform', not {prior!r}.")
        is_auto = isinstance(model.alpha, str) and model.alpha == "auto"
        alpha = 0.0 if is_auto else non_negative(model.alpha, "alpha, unless it is 'auto',")
        if model.m is not None:
            m = non_negative(model.m, "m")
            return WordSmoothing(self.variant, self.binary, 0.0, m, prior != "uniform")
        return None if is_auto else WordSmoothing(self.variant, self.binary, alpha)


@dataclass(frozen=True)
class TextSpec:
    """With no `sample`, the learnt parts are frozen. A pickle or a deep copy never has one."""

    counting: Counting
    learnt: TextCalibration | None = None
    sample: TextSample | None = None
    seen: int = 0  # texts learnt or forgotten while sampling,
    chosen_at: int = 0  # and how many that was when the learnt parts were chosen

    def sampling(self, more: TextSample, texts: int, forgetting: bool) -> "TextSpec":
        if self.sample is None:
            return self
        sample = self.sample.minus(more) if forgetting else self.sample.plus(more)
        return replace(self, sample=sample, seen=self.seen + texts)

    @property
    def is_due(self) -> bool:
        is_early = self.seen <= FEW_TEXTS
        return self.sample is not None and (is_early or self.seen > self.chosen_at * (1 + GROWTH))

    def chosen(self, given: WordSmoothing | None, statistics: Statistics) -> "TextSpec":
        assert self.sample is not None
        sample = self.sample.for_classes(statistics.classes).settled()
        start = given or WordSmoothing(self.counting.variant, self.counting.binary)
        trials = Trials.of_distinct(sample.parts[0])
        learnt = choose_learnt(statistics, trials, start, choose_alpha=given is None)
        kept = None if sample.full else sample
        return TextSpec(self.counting, learnt, kept, self.seen, self.seen)


def _has_dotless_i(language: Any) -> bool:
    if language is None:
        return False
    if not (isinstance(language, str) and re.fullmatch(r"[A-Za-z]{2}([-_][-\w]+)?", language)):
        raise ValueError(f"language must be None or a two-letter code like 'tr', not {language!r}.")
    return language[:2].lower() in DOTLESS_I_LANGUAGES


def _whole_number(value: Any, name: str, most: int) -> int:
    if not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise ValueError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}.")
    return int(value)
