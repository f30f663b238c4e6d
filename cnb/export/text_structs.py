"""Text terms as the structs of src/runtime/text_term.h."""

import hashlib
import math

import numpy as np

from cnb._core.lexicon import hash_words
from cnb.arrays import Array, Indices
from cnb.export.columns import parser_of
from cnb.export.structs import Struct, Structs, text_map
from cnb.model.scoring_model import ScoringModel
from cnb.model.text_term import TabulatedText, TextTerm


def check_tokenizers(model: ScoringModel) -> None:
    if any(term.tokenizer.custom is not None for term in model.text_terms):
        raise ValueError(
            "C cannot call a tokenizer that is written in Python. Fit the model with cnb's own, or "
            "export a MultinomialNB that is fitted on your own counts of tokens."
        )


def text_structs(model: ScoringModel) -> Structs:
    check_tokenizers(model)
    return Structs("cnb_text_term", [_text_term(model, term) for term in model.text_terms])


def _text_term(model: ScoringModel, term: TextTerm) -> Struct:
    table, tokenizer = term.tabulate(), term.tokenizer
    letters, ends = table.vocabulary.to_arrays()
    lexicon, order = _lexicon(letters, np.append([0], ends))
    min_chars, max_chars = tokenizer.char_ngrams or (0, 0)
    markers = parser_of(model, term.column).missing_markers
    return {
        "column": term.column if model.n_features else -1,
        "binary": int(table.binary),
        "by_length": int(table.by_length),
        "rules": {
            "turkish": int(tokenizer.turkish),
            "punctuation": int(tokenizer.punctuation),
            "word_ngrams": int(tokenizer.word_ngrams),
            "min_chars": int(min_chars),
            "max_chars": int(max_chars),
            "poll": None,
        },
        "markers": text_map((marker, math.nan) for marker in markers),
        "lexicon": lexicon,
        **_values(table, order),
        "class_base": table.class_base,
        "absent": table.absent,
        "offsets": table.offsets,
        "slopes": table.slopes,
    }


def _values(table: TabulatedText, order: Indices) -> Struct:
    """With the words in this order."""
    n_classes, word_base = len(table.class_base), table.word_base[order]
    if len(table.values) == len(order) * n_classes:
        values = table.values.reshape(-1, n_classes)[order] + word_base[:, None]
        return {"starts": None, "classes": None, "values": values, "word_base": None}
    starts, entries = _reordered(table.starts, order)
    classes, values = table.classes[entries], table.values[entries]
    return {"starts": starts, "classes": classes, "values": values, "word_base": word_base}


def _lexicon(letters: Array, offsets: Indices) -> tuple[Struct, Indices]:
    """Also the order that it puts the words in."""
    n_words = len(offsets) - 1
    # Seeds that depend on every word: nobody can crowd a bucket, and a model always gives one file.
    seeds = np.frombuffer(hashlib.sha256(letters.tobytes()).digest(), "<u8", 2) >> 1
    hashes = hash_words(letters, offsets, *seeds.tolist())
    n_buckets = 1 << n_words.bit_length()
    buckets = (hashes & np.uint64(n_buckets - 1)).astype(np.intp)
    order = np.lexsort([hashes, buckets])
    starts, places = _reordered(offsets, order)
    struct: Struct = {
        "first_seed": int(seeds[0]),
        "second_seed": int(seeds[1]),
        "n_words": n_words,
        "n_buckets": n_buckets,
        "bucket_starts": np.append(0, np.bincount(buckets, minlength=n_buckets).cumsum()),
        "tags": (hashes[order] >> 33).astype(np.int32),
        "word_starts": starts + np.arange(n_words + 1),
        "bytes": np.insert(letters[places], starts[1:], 0),
    }
    return struct, order


def _reordered(starts: Indices, order: Indices) -> tuple[Indices, Indices]:
    """The starts of some runs in another order, and where each of their items was."""
    sizes = np.diff(starts)[order]
    new_starts = np.append(0, sizes.cumsum())
    return new_starts, np.arange(new_starts[-1]) + np.repeat(starts[order] - new_starts[:-1], sizes)
