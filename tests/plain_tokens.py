"""The tokeniser in plain Python: slow, and sharing no table or code with the compiled one."""

import re
import unicodedata

AWKWARD = (
    "aIiİıßΣςᾳ _.'$€½ﬁ㈱ﷺ019٣無料のｶﾞ무료가각ㅋㅠकिष़ाำน้😀🇰🇷🏽\0\ud800\ufffd\U0010ffff"
    "\u0301\u0307\u0323\u0338\u0345\u0344\u0b47\u0b3e\u0f73\u1100\u1161\u11a8\u200d\u00ad\ufe0f\u3164="
    "أکىۀـשׁװ״\u064e\u0654\u05b8۴"
)
INVISIBLE = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\ufe00-\ufe0f\U000e0100-\U000e01ef]"
)
HANGUL = re.compile("[\u1100-\u11ff\ua960-\ua97f\uac00-\ud7ff]")
UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u1950-\u19df\u1a20-\u1aaf\u3005-\u312f\u31a0-\u31ff"
    "\u3400-\ua4cf\uf900-\ufaff\U0001aff0-\U0001b16f\U00020000-\U0003ffff]"
)
VARIANTS = str.maketrans(
    "\u0671\u06a9\u06cc\u0649\u0629\u06c1\u06c3\u06d5\u05f3\u05f4\u05be",
    "\u0627\u0643\u064a\u064a\u0647\u0647\u0647\u0647'\"-",
    "\u0640",
) | {0x5F0: "\u05d5\u05d5", 0x5F1: "\u05d5\u05d9", 0x5F2: "\u05d9\u05d9"}


def respell(text):
    text = re.sub(r"\d", lambda digit: str(int(digit[0])), text.translate(VARIANTS))
    return re.sub(
        "[\u0590-\u06ff\u0870-\u08ff\ufb1e]",
        lambda found: "" if unicodedata.category(found[0]) == "Mn" else found[0],
        text,
    )


def fold(text, turkish):
    text = respell(INVISIBLE.sub("", unicodedata.normalize("NFKD", text)))
    text = unicodedata.normalize("NFD", "".join(c for c in text if unicodedata.category(c) != "Cf"))
    if turkish:
        text = re.sub(
            "(?s)I(?=(.|$))", lambda m: "i" if m[1] and unicodedata.combining(m[1]) else "ı", text
        )
    else:
        text = text.replace("ı", "i")
    return unicodedata.normalize("NFKC", re.sub("i\u0307+", "i", text.casefold()))


def kind(character):
    category = unicodedata.category(character)
    if "\U0001f1e6" <= character <= "\U0001f1ff":
        return "f"
    if "\U0001f000" <= character <= "\U0001faff" and category in ("Sk", "Cn"):
        return "s"
    if category in ("Sc", "So"):
        return " " if character == "\ufffd" else "s"
    if category == "Nd":
        return "d"
    if category[0] in "LN":
        return "h" if HANGUL.match(character) else "u" if UNSPACED.match(character) else "l"
    return {"M": "m", "P": "p", "S": "p"}.get(category[0], " ")


def char_ngrams(word, low, high):
    padded, ends = f"_{word}_", range(1, len(word) + 3)
    runs = [padded[end - n : end] for end in ends for n in range(low, min(high, end) + 1)]
    return [run for run in runs if run != "_"] or [padded]


def plain_tokens(text, turkish=False, punctuation=True, word_ngrams=1, min_chars=0, max_chars=0):
    text = fold(text, turkish)
    kinds = "".join(map(kind, text))
    tokens, words = [], []
    for match in re.finditer("[ld][ldm]*|h[hm]*|u[um]*|fm*fm*|[fsp]m*", kinds):
        word, shape = text[match.start() : match.end()], match[0]
        if shape[0] in "fsp":
            tokens += [word] if punctuation or shape[0] != "p" else []
            continue
        if max_chars or shape[0] in "ld":
            tokens += char_ngrams(word, min_chars, max_chars) if max_chars else [word]
            if "l" not in shape and shape.count("d") >= 3:
                tokens.append("#" * min(shape.count("d"), 12))
        else:
            letters = [word[m.start() : m.end()] for m in re.finditer(".m*", shape)]
            for before, letter in zip(["_", *letters], letters, strict=False):
                tokens += [before + letter, letter] if shape[0] == "u" else [before + letter]
            tokens.append(letters[-1] + "_")
            tokens += [word] if shape[0] == "h" and len(letters) in (1, 3, 4) else []
        words.append(word)
        tokens += [" ".join(words[-n:]) for n in range(2, min(word_ngrams, len(words)) + 1)]
    return tokens
