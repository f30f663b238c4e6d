"""Strings and raw bytes, against the plain tokeniser and through a model."""

import sys
import unicodedata
from collections import Counter

import numpy as np
from plain_tokens import AWKWARD, plain_tokens

import cnb
from cnb._core import tokens as core
from fuzz.choosing import pick

LEADS_AND_TAILS = (
    b"a 1\0\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xcc\xdf\xe0\xe1\xea\xed\xef\xf0\xf4\xf5\xff"
)
# Latin-1, marks, Indic and Thai, jamo, Greek, compatibility forms, syllables, emoji,
# Hebrew and Arabic, and anything.
RANGES = [(0, 0x100), (0x300, 0x370), (0x900, 0x1000), (0x1100, 0x1200), (0x1E00, 0x2200)]
RANGES += [(0x3000, 0x3400), (0xFB00, 0x10000), (0xAC00, 0xAC40), (0x1F1E0, 0x1F400)]
RANGES += [(0x590, 0x700), (0, sys.maxunicode + 1)]
# Around the sizes of a key, a batch of tokens and a stride of folding.
LENGTHS = [0, 1, 2, 3, 5, 8, 12, 13, 20, 30, 40, 64, 127, 128, 256]


def some_text(rng):
    alphabet = [pick(rng, *AWKWARD) for _ in range(pick(rng, 0, 2, 8))]
    alphabet += [chr(rng.integers(*pick(rng, *RANGES))) for _ in range(pick(rng, 1, 3, 9))]
    text = "".join(alphabet[at] for at in rng.integers(len(alphabet), size=pick(rng, *LENGTHS)))
    if rng.random() < 0.02:
        text = pick(rng, "a", " ", "é", "가") * rng.integers(4085, 4097) + text
    return unicodedata.normalize("NFD", text) if rng.random() < 0.2 else text


def some_bytes(rng):
    data = bytearray(some_text(rng).encode(errors="surrogatepass"))
    for _ in range(pick(rng, 0, 1, 2, 10)):
        at = rng.integers(len(data) + 1)
        byte = pick(rng, pick(rng, *LEADS_AND_TAILS), rng.integers(256))
        data[at : at + pick(rng, 0, 1, 2)] = [byte] * pick(rng, 0, 1, 1)
    return bytes(data[: len(data) - pick(rng, 0, 0, 1)])


def run(rng, folder):
    settings = pick(rng, False, True), pick(rng, False, True), pick(rng, 1, 1, 2, core.MAX_NGRAM)
    settings += pick(rng, (0, 0), (0, 0), (1, 4), (3, 3), (2, core.MAX_CHARS))
    cells = some_text(rng), some_bytes(rng)
    rules, texts = core.Rules(*settings), core.from_cells(cells, 0, None)
    vocabulary, starts, entries = rules.index(texts, 0, len(cells))
    words = vocabulary.words()
    for row, text in enumerate((cells[0], cells[1].decode(errors="replace"))):
        expected = plain_tokens(text, *settings)
        assert rules.tokens(texts, row) == expected, ascii(cells[row])
        counted = [(words[word], n) for word, n in entries[starts[row] : starts[row + 1]].tolist()]
        assert counted == list(Counter(expected).items())
    assert core.vocabulary_from_arrays(*vocabulary.to_arrays()).words() == words

    if rng.random() < 0.02:
        model = cnb.TextNB(
            variant=pick(rng, "multinomial", "complement", "bernoulli"),
            word_ngrams=settings[2],
            tokenizer=pick(rng, None, None, str.split, list),
        )
        messages = ["a", cells[0], some_text(rng), some_text(rng)]
        model.fit(messages, [0, 1, 0, 1]).partial_fit(messages[2:], [1, 2])
        np.testing.assert_allclose(model.predict_proba(messages).sum(axis=1), 1)
        model.explain(messages)
