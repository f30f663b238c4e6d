"""Naive Bayes for raw text."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from cnb._core.dense_view import Matrix
from cnb._core.snapshot import Snapshot
from cnb._core.text_likelihood import TextScorer
from cnb._core.tokens import Texts
from cnb.arrays import Array, Codes, Floats
from cnb.data.corpus import Corpus
from cnb.data.texts import read_texts, thread_spans
from cnb.distributions.words import corpus_evidence
from cnb.estimators.classic import flag
from cnb.estimators.learner import ModelState
from cnb.estimators.text_explanation import TextExplanation
from cnb.estimators.text_learner import TextLearner
from cnb.estimators.text_recipe import Counting, TextSpec
from cnb.estimators.text_training import TextTraining
from cnb.estimators.training import Training
from cnb.export.description import Description
from cnb.model.priors import log_of
from cnb.model.scorer import WINNERS
from cnb.model.text_term import Calibration, TextTerm, WordSmoothing
from cnb.statistics.words import row_sums
from cnb.threads import run_blocks

LONGEST_CALL = 2**29  # characters times classes; keeps Ctrl-C prompt


class TextNB(TextLearner):
    """Classifies strings in any script, with calibrated probabilities.

    variant: "multinomial", "complement" or "bernoulli".
    binary: counts a word once per text; if False, each time it comes.
    alpha: added to every count. "auto" chooses it by leave-one-out.
    m: takes alpha's place with the m-estimate, (count + m * p) / (total + m).
    feature_prior: that p. None is each word's share over all classes; or "uniform".
    priors: None for the classes' shares, "uniform", a sequence in class order, or a mapping.
    calibrate: if False, the probabilities are the textbook's, which are far too sure.
    language: "tr" or "az" keeps the dotless ı apart from i. No other language needs naming.
    punctuation: whether punctuation marks are tokens. Currency signs and emoji always are.
    word_ngrams: also counts runs of up to this many words.
    tokenizer: a function from a string to its tokens, which are then taken as they are.
    max_words: keeps only about this many of the most frequent tokens, and never more.
    n_jobs: threads; None uses the available cores.
    """

    _AFTER_COUNTING = frozenset({"priors"})
    _READING = frozenset({"language", "punctuation", "word_ngrams", "tokenizer", "max_words"})

    def __init__(
        self,
        *,
        variant: str = "multinomial",
        binary: bool = True,
        alpha: float | str = "auto",
        m: float | None = None,
        feature_prior: str | None = None,
        priors: Any = None,
        calibrate: bool = True,
        language: str | None = None,
        punctuation: bool = True,
        word_ngrams: int = 1,
        tokenizer: Callable[[str], Iterable[str]] | None = None,
        max_words: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.variant, self.binary, self.max_words = variant, binary, max_words
        self.alpha, self.m, self.feature_prior = alpha, m, feature_prior
        self.priors, self.calibrate, self.n_jobs = priors, calibrate, n_jobs
        self.language, self.punctuation = language, punctuation
        self.word_ngrams, self.tokenizer = word_ngrams, tokenizer

    def tokenize(self, text: str) -> list[str]:
        """The tokens of one text, in order. It needs no training."""
        counting = Counting.of(self) if (fitted := self._fitted) is None else fitted.spec.counting
        return counting.tokenizer.tokens(text)

    def explain(self, X: Any) -> TextExplanation:
        """What each known word adds to each text's score."""
        with self._pinned() as fitted:
            scorer, counting = self._scorer(fitted), fitted.spec.counting
            corpus = counting.tokenizer.corpus(X, self.n_jobs)
            terms = scorer.terms(fitted.part.table.vocabulary.find(corpus.vocabulary))
            evidence = corpus_evidence(scorer, fitted.part, corpus)
        calibration, log_prior = self._calibration(fitted), log_of(self._priors(fitted))
        is_plain = counting.variant == "multinomial" and not calibration.by_length
        return TextExplanation.of_words(
            fitted.statistics.classes,
            log_prior,
            corpus,
            terms,
            counting.binary,
            calibration,
            None if is_plain else evidence,
        )

    def top_words(self, n: int = 10) -> dict[Any, list[tuple[str, float]]]:
        """For each class, its `n` most telling words, with their log-odds over the next class."""
        if n < 0:
            raise ValueError(f"n must be 0 or more, not {n!r}.")
        with self._pinned() as fitted:
            table, ids = fitted.part.table, _known_words(fitted)
            terms, used = self._scorer(fitted).terms(ids), table.counts[ids] > 0
            ranked = np.sort(terms, axis=1)
            leads = np.where(used, terms - ranked[:, -min(2, terms.shape[1]), None], 0)
            found = {}
            for label, lead in zip(fitted.statistics.classes.tolist(), leads.T, strict=True):
                best = np.flatnonzero(lead > 0)
                best = best[np.argsort(-lead[best], kind="stable")[:n]]
                words = table.vocabulary.words(ids[best])
                found[label] = list(zip(words, lead[best].tolist(), strict=True))
        return found

    def export_c(self, directory: Any, name: str = "model") -> NoReturn:
        """Only models of tables can be exported."""
        raise ValueError(
            "A TextNB cannot be exported as C, since it needs cnb's tokeniser. Score text through "
            "the C API (see cnb.get_include), or export a MultinomialNB fitted on word counts."
        )

    @property
    def vocabulary_(self) -> dict[str, int]:
        """Each word's column in `feature_count_`. It is built anew at each access."""
        with self._pinned() as fitted:
            words = fitted.part.table.vocabulary.words(_known_words(fitted))
        return {word: column for column, word in enumerate(words)}

    @property
    def feature_count_(self) -> Floats:
        """The counts by class and word."""
        with self._pinned() as fitted:
            return np.asarray(fitted.part.table.counts[_known_words(fitted)].T)

    @property
    def alpha_(self) -> float:
        """The alpha in use, which is 0 if `m` is given."""
        return self._smoothing(self._state().spec).alpha

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.sparse = tags.input_tags.two_d_array = False
        return tags

    def _snapshot(self) -> Snapshot:
        """What a handle of the C API holds."""
        with self._pinned() as fitted:
            if fitted.spec.counting.tokenizer.custom is not None:
                raise ValueError("The C API cannot call a tokenizer that is written in Python.")
            description = Description.of_classes(fitted.statistics.classes)
            return Snapshot(self._scorer(fitted), description)

    def _training(self, X: Any, y: Any, sample_weight: Any) -> Training:
        if self.max_words is not None:
            # Which words are dropped depends on the batches that the texts are read in.
            return super()._training(X, y, sample_weight)
        tokenizer = Counting.of(self).tokenizer
        return TextTraining(tokenizer.corpus(X, self.n_jobs), y, sample_weight)

    def _predict(self, X: Any, output: int) -> Array:
        fitted = self._fitted or self._state()
        scorer: TextScorer | None = fitted.derived.get("scorer for strings")
        if scorer is None or (out := scorer.score_small(X, output)) is None:
            with self._pinned() as fitted:
                out = self._score(fitted, X, output)
        return fitted.statistics.classes.take(out) if output == WINNERS else out

    def _score(self, fitted: ModelState, X: Any, output: int) -> Array:
        scorer, tokenizer = self._scorer(fitted), fitted.spec.counting.tokenizer
        if isinstance(X, Corpus):
            out = scorer.priors.allocate(len(X), output)
            evidence = corpus_evidence(scorer, fitted.part, X)
            scorer.priors.score(Matrix(np.empty((len(X), 0))), output, out, evidence)
            return out
        if tokenizer.custom is None:
            fitted.derived["scorer for strings"] = scorer

        classes = len(fitted.statistics.classes)

        def score(texts: Texts) -> Array:
            out = scorer.priors.allocate(len(texts), output)
            scorer.expect(texts.size)
            run_blocks(
                lambda span: scorer.score(texts, *span, output, out[span[0] : span[1]]),
                thread_spans(texts, self.n_jobs, least=texts.size * classes // LONGEST_CALL),
                self.n_jobs,
            )
            return out

        parts = [score(texts) for texts in tokenizer.batches(read_texts(X))]
        if len(parts) == 1:
            return parts[0]
        return np.concatenate([scorer.priors.allocate(0, output), *parts])

    def _scorer(self, fitted: ModelState) -> TextScorer:
        """The state must be pinned."""
        if not fitted.statistics.class_count.any():
            raise self._not_fitted()

        def make() -> TextScorer:
            tokenizer, smoothing = fitted.spec.counting.tokenizer, self._smoothing(fitted.spec)
            term = TextTerm(0, tokenizer, fitted.part, smoothing, self._calibration(fitted))
            return term.compile(log_of(self._priors(fitted)), fitted.cutoff)

        return fitted.derive("scorer", make)

    def _smoothing(self, spec: TextSpec) -> WordSmoothing:
        if (given := spec.counting.smoothing(self)) is not None:
            return given
        if spec.learnt is None or not spec.learnt.alpha:
            raise ValueError("alpha='auto' was set after training. Fit the model again.")
        return WordSmoothing(spec.counting.variant, spec.counting.binary, spec.learnt.alpha)

    def _calibration(self, fitted: ModelState) -> Calibration:
        spec: TextSpec = fitted.spec
        class_count = fitted.statistics.class_count
        if flag(self.calibrate, "calibrate"):
            if spec.learnt is None:
                raise ValueError("calibrate=True was set after training. Fit the model again.")
            return spec.learnt.calibration_for(fitted.statistics.classes)
        plain = Calibration.none(len(class_count))
        if spec.counting.variant != "complement":
            return plain
        # The textbook's complement scores leave out the classes' shares.
        shares = np.where(class_count > 0, class_count / class_count.sum(), 1)
        return replace(plain, offsets=-np.log(shares))


def _known_words(fitted: ModelState) -> Codes:
    return np.flatnonzero(row_sums(fitted.part.table.counts)).astype(np.int32)
