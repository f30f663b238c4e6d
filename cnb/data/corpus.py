"""Texts once they are tokenised."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cnb._core import corpora
from cnb._core.tokens import Vocabulary
from cnb.arrays import Array, Codes, Indices, Mask


@dataclass(frozen=True)
class Corpus:
    """Row i is `entries[starts[i]:starts[i + 1]]`: its distinct words, each with its count.

    Words are numbered in order of first appearance, and every word of the vocabulary appears.
    So a corpus depends on its own rows alone, whatever it was cut from.
    """

    vocabulary: Vocabulary
    starts: Indices
    entries: Codes

    def __len__(self) -> int:
        return len(self.starts) - 1

    def take(self, rows: Indices) -> "Corpus":
        return gather([(self, rows)])

    def keeping(self, words: Mask) -> "Corpus":
        """Without the entries of other words, which stay in the vocabulary all the same."""
        kept = words[self.entries[:, 0]]
        starts = np.concatenate([np.zeros(1, np.intp), kept]).cumsum()[self.starts]
        return Corpus(self.vocabulary, starts, self.entries[kept])

    def fingerprints(self) -> Array:
        """Equal for rows with the same words, in any corpus."""
        return corpora.fingerprints(self.starts, self.entries, self.vocabulary.hashes())


def gather(parts: Sequence[tuple[Corpus, Indices]]) -> Corpus:
    """The given rows of several corpora, as one."""
    if len(parts) == 1 and np.array_equal(parts[0][1], np.arange(len(parts[0][0]))):
        return parts[0][0]
    # Indexing here also checks the rows, which the compiled loops trust.
    lengths = [np.diff(corpus.starts)[rows] for corpus, rows in parts]
    starts = np.concatenate([np.zeros(1, np.intp), *lengths]).cumsum()
    entries = np.empty((starts[-1], 2), np.int32)
    vocabulary, done = Vocabulary(), 0
    for corpus, rows in parts:
        rows = np.arange(len(corpus))[rows]
        used = corpora.used_words(corpus.starts, corpus.entries, rows, len(corpus.vocabulary))
        new_ids = np.empty(len(corpus.vocabulary), np.int32)
        new_ids[used] = vocabulary.add(corpus.vocabulary, used)
        corpora.copy_rows(corpus.starts, corpus.entries, rows, new_ids, entries[starts[done] :])
        done += len(rows)
    return Corpus(vocabulary, starts, entries)
