"""Finds texts that are copies of one another, or nearly."""

import numpy as np

from cnb._core import near_copies
from cnb.arrays import Codes
from cnb.data.corpus import Corpus
from cnb.statistics.grouping import grouped


def near_copy_groups(corpus: Corpus) -> Codes:
    """Each text's group, numbered from 0. The texts of a group share most of their words.

    Neither the groups nor their numbers depend on the order of the texts.
    """
    fingerprints = corpus.fingerprints()
    copies, firsts = grouped(fingerprints)
    order = fingerprints[firsts].argsort()
    hashes = corpus.vocabulary.hashes()
    leaders = near_copies.leaders(corpus.starts, corpus.entries, hashes, firsts[order])
    groups = np.empty(len(order), np.int32)
    groups[order] = (np.cumsum(leaders == np.arange(len(order))) - 1)[leaders]
    return groups[copies]
