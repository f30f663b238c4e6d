"""Generated messages for the tests of text."""

import numpy as np


def messages(rows, classes=2, seed=0, words=2000, length=12):
    """Zipf-distributed words, a fifth of which lean toward the message's class."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(rows) % (classes + 1) % classes)
    texts = []
    for label in labels:
        ranks = rng.zipf(1.3, rng.integers(1, 2 * length)) % words
        leaning = rng.random(len(ranks)) < 0.2
        ranks[leaning] += (label - ranks[leaning]) % classes
        texts.append(" ".join(f"w{rank}" for rank in ranks))
    return texts, labels


def word_counts(model):
    return dict(zip(model.vocabulary_, model.feature_count_.T.tolist(), strict=True))
