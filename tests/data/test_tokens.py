import pickle
import sys
import unicodedata
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plain_tokens import AWKWARD, plain_tokens
from sklearn.feature_extraction.text import CountVectorizer

from cnb._core import tokens as core

texts = st.text(st.sampled_from(AWKWARD) | st.characters(), max_size=40) | st.lists(
    st.sampled_from(AWKWARD), max_size=300
).map("".join)


def tokens(text, turkish=False, punctuation=True, word_ngrams=1, chars=(0, 0)):
    return core.Rules(turkish, punctuation, word_ngrams, *chars).tokens(
        core.from_cells((text,), 0, None), 0
    )


def index(*cells):
    return core.Rules(False, True, 1).index(core.from_cells(cells, 0, None), 0, len(cells))


@settings(max_examples=400, derandomize=True, deadline=None)
@given(texts, st.booleans(), st.booleans(), st.integers(1, 4))
def test_equals_the_plain_twin(text, turkish, punctuation, word_ngrams):
    expected = plain_tokens(text, turkish, punctuation, word_ngrams)
    assert tokens(text, turkish, punctuation, word_ngrams) == expected
    utf8 = text.encode(errors="surrogatepass")
    assert tokens(utf8, turkish, punctuation, word_ngrams) == expected


@settings(max_examples=150, derandomize=True, deadline=None)
@given(texts, st.integers(1, 2), st.sampled_from([(1, 1), (1, 4), (2, 3), (5, 5), (30, 32)]))
def test_character_ngrams_equal_the_plain_twin(text, word_ngrams, chars):
    text += " " + "acgt" * 20
    expected = plain_tokens(text, False, True, word_ngrams, *chars)
    assert tokens(text, False, True, word_ngrams, chars) == expected


@pytest.mark.parametrize("chars", [(2, 2), (2, 5), (7, 7)])
def test_character_ngrams_are_scikit_learns(chars):
    text = "a it für GATTACAGATTACA 무료로"
    theirs = CountVectorizer(analyzer="char_wb", ngram_range=chars).build_analyzer()(text)
    assert Counter(tokens(text, chars=chars)) == Counter(run.replace(" ", "_") for run in theirs)


def test_every_character_equals_the_plain_twin():
    characters = map(chr, range(sys.maxunicode + 1))
    text = "".join(c for c in characters if unicodedata.category(c) not in ("Cn", "Co"))
    assert tokens(text) == plain_tokens(text)
    assert tokens(unicodedata.normalize("NFD", text)) == tokens(text)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(b"a \x80\x90\xa0\xbf\xc0\xc3\xcc\xe0\xea\xed\xf0\xf4\xff")).map(bytes)
)
def test_invalid_utf8_separates_words(data):
    assert tokens(data) == plain_tokens(data.decode(errors="replace"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Win £5 now!", "win £ 5 now !"),
        ("call 09061701461", "call 09061701461 ###########"),
        ("किताब पानी", "किताब पानी"),
        ("돈 좀", "_돈 돈_ 돈 _좀 좀_ 좀"),
        ("我 不 喜欢", "_我 我 我_ _不 不 不_ _喜 喜 喜欢 欢 欢_"),
        ("무료로", "_무 무료 료로 로_ 무료로"),
        ("น้อง", "_น้ น้ น้อ อ อง ง ง_"),
        ("ok👍🇰🇷🇹🇷❤️", "ok 👍 🇰🇷 🇹🇷 ❤"),
        ("👍🏽 👨\u200d👩\u200d👧", "👍 🏽 👨 👩 👧"),
        ("fr\u200be\u00ade Straße", "free strasse"),
        ("a\0b\ud800c", "a b c"),
        (" \u0301\n", ""),
    ],
)
def test_examples(text, expected):
    assert tokens(text) == expected.split()


@pytest.mark.parametrize("turkish", [False, True])
def test_turkish_matches_across_case(turkish):
    assert tokens("İNDİRİM KAZANDINIZ MİLLÎ", turkish) == tokens(
        "indirim kazandınız millî", turkish
    )
    assert tokens("İndirim".lower(), turkish) == ["indirim"]
    assert (tokens("SIK", turkish) != tokens("sik", turkish)) == turkish


def test_equivalent_spellings_give_the_same_tokens():
    assert tokens(unicodedata.normalize("NFD", "무료")) == tokens("무료")
    assert tokens("ＦＲＥＥ") == tokens("𝐅𝐑𝐄𝐄") == ["free"]


@pytest.mark.parametrize(
    "spellings",
    [
        "تخفيض تخفيــض تَخْفِيضٌ",
        "كليك کلیک",
        "احمد أحمد أَحْمَد",
        "مدرسه مدرسة",
        "علي على علی",
        "خانه خانۀ خانهٔ",
        "שלום שָׁלוֹם",
        "42 ٤٢ ۴۲ ४२ ๔๒ ４２",
    ],
)
def test_spellings_of_one_word_are_one_token(spellings):
    words = spellings.split()
    assert tokens(spellings) == words[:1] * len(words)


def test_marks_that_spell_a_word_stay():
    assert len(set(tokens("कल काल किल"))) == 3
    assert tokens("ป่า") != tokens("ปา")


def test_a_huge_pile_of_marks_is_sorted():
    assert tokens("x" + "\u0301\u0323" * 200_000) == ["x" + "\u0323" * 200_000 + "\u0301" * 200_000]


def test_index_counts_each_rows_words():
    rng = np.random.default_rng(0)
    words = [f"w{'x' * (n % 20)}{n}" for n in range(3000)]
    cells = [" ".join(rng.choice(words, size)) for size in (0, 5, 9000, 1, 300)] + ["ﷺ" * 9, "돈"]
    vocabulary, starts, entries = index(*cells)
    names = vocabulary.words()
    assert names == list(dict.fromkeys(tokens(" ".join(cells))))
    for row, cell in enumerate(cells):
        found = [(names[word], count) for word, count in entries[starts[row] : starts[row + 1]]]
        assert found == list(Counter(tokens(cell)).items())


def test_ready_made_tokens_stay_exact():
    words = ["a", "a\0", "a\0\0", "A", "12345678", "123456789", "12345678\0", "\ud800"]
    cell = b"".join(word.encode(errors="surrogatepass") + b"\xff" for word in words)
    texts = core.from_cells((cell,), 0, None, core.READY_MADE)
    assert core.Rules(False, True, 1).index(texts, 0, 1)[0].words() == words


def test_vocabularies_translate_and_pickle():
    left, right = index("a extraordinary c")[0], index("c d extraordinary")[0]
    assert left.find(right).tolist() == [2, -1, 1]
    assert left.add(right).tolist() == [2, 3, 1]
    assert pickle.loads(pickle.dumps(left)).words() == ["a", "extraordinary", "c", "d"]


@pytest.mark.parametrize(
    ("text", "ends"),
    [
        (b"ab", [1, 3]),
        (b"ab", [1]),
        (b"ab", [-1, 2]),
        (b"ab", [1, 1, 2]),
        (b"aa", [1, 2]),
        (b"a\xff", [2]),
        ("é".encode(), [1, 2]),
    ],
)
def test_damaged_arrays_are_refused(text, ends):
    with pytest.raises(ValueError, match=r"vocabulary|utf-8"):
        core.vocabulary_from_arrays(np.frombuffer(text, np.uint8), np.array(ends, np.int64))
