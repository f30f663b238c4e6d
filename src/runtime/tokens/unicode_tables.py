"""Writes the tokeniser's tables from the building Python's Unicode data. setup.py runs it."""

import sys
import unicodedata
from pathlib import Path

PAGE = 128

# Scripts written without spaces: Thai and Lao, Myanmar, Khmer, Tai, kana, Bopomofo, Han and Yi.
UNSPACED = [
    (0x0E00, 0x0EFF),
    (0x1000, 0x109F),
    (0x1780, 0x17FF),
    (0x1950, 0x19DF),
    (0x1A20, 0x1AAF),
    (0x3005, 0x312F),
    (0x31A0, 0x31FF),
    (0x3400, 0xA4CF),
    (0xF900, 0xFAFF),
    (0x1AFF0, 0x1B16F),
    (0x20000, 0x3FFFF),
]
HANGUL = [(0x1100, 0x11FF), (0xA960, 0xA97F), (0xAC00, 0xD7FF)]
EMOJI = [(0x1F000, 0x1FAFF)]
FLAG_LETTERS = [(0x1F1E6, 0x1F1FF)]
# With category Cf: the grapheme joiner, Hangul fillers and variation selectors.
INVISIBLE = [
    (0x034F, 0x034F),
    (0x115F, 0x1160),
    (0x17B4, 0x17B5),
    (0x180B, 0x180F),
    (0xFE00, 0xFE0F),
    (0xE0100, 0xE01EF),
]
# The marks of Hebrew and of Arabic script are vowels and accents that writers may leave out.
OPTIONAL_MARKS = [(0x0590, 0x06FF), (0x0870, 0x08FF), (0xFB1E, 0xFB1E)]
# Letters that keyboards and regions write differently within the same word.
VARIANTS = {
    "\u0640": "",  # the tatweel, which only stretches a word
    "\u0671": "\u0627",  # alef with wasla; those with a hamza or madda lose it as a mark
    "\u06a9": "\u0643",  # Persian kaf
    "\u06cc": "\u064a",  # Persian yeh
    "\u0649": "\u064a",  # yeh without its dots
    "\u0629": "\u0647",  # teh marbuta, which is heh with dots
    "\u06c1": "\u0647",  # Urdu heh
    "\u06c3": "\u0647",  # Urdu teh marbuta
    "\u06d5": "\u0647",  # the heh of the Persian ezafe
    "\u05f0": "\u05d5\u05d5",  # the three Yiddish ligatures
    "\u05f1": "\u05d5\u05d9",
    "\u05f2": "\u05d9\u05d9",
    "\u05f3": "'",  # geresh, gershayim and maqaf, which are mostly typed as ASCII
    "\u05f4": '"',
    "\u05be": "-",
}
# The folding of capital I and of the Greek iota subscript depends on their neighbours.
FOLDED_LATER = "I\u0345"
HANGUL_VOWELS_AND_FINALS = [*range(0x1161, 0x1176), *range(0x11A8, 0x11C3)]


def within(code: int, ranges: list[tuple[int, int]]) -> bool:
    return any(first <= code <= last for first, last in ranges)


def kind(code: int) -> str:
    category = unicodedata.category(chr(code))
    if within(code, FLAG_LETTERS):
        return "FLAG"
    if category in ("Sc", "So") or (within(code, EMOJI) and category in ("Sk", "Cn")):
        return "SPACE" if code == 0xFFFD else "SYMBOL"
    if category == "Nd":
        return "DIGIT"
    if category[0] in "LN":
        return (
            "HANGUL" if within(code, HANGUL) else "UNSPACED" if within(code, UNSPACED) else "LETTER"
        )
    return {"M": "MARK", "P": "PUNCTUATION", "S": "PUNCTUATION"}.get(category[0], "SPACE")


def usual_spelling(character: str) -> str:
    category, code = unicodedata.category(character), ord(character)
    if category == "Cf" or within(code, INVISIBLE):
        return ""
    if category == "Mn" and within(code, OPTIONAL_MARKS):
        return ""
    if category == "Nd":
        return str(unicodedata.decimal(character))
    return VARIANTS.get(character, character)


def expansion(character: str) -> str:
    """Decomposed and case-folded. Hangul syllables stay whole, since they compose by arithmetic."""
    if "\uac00" <= character <= "\ud7a3":
        return character
    return "".join(
        part if part in FOLDED_LATER else unicodedata.normalize("NFKD", part.casefold())
        for part in "".join(map(usual_spelling, unicodedata.normalize("NFKD", character)))
    )


def compositions(codes: list[int]) -> list[tuple[int, int, int]]:
    found = []
    for code in codes:
        parts = unicodedata.decomposition(chr(code)).split()
        if len(parts) == 2 and parts[0][0] != "<" and unicodedata.is_normalized("NFC", chr(code)):
            found.append((int(parts[0], 16), int(parts[1], 16), code))
    return sorted(found)


def array(declaration: str, items: list[object]) -> str:
    lines = (", ".join(map(str, items[at : at + 16])) for at in range(0, len(items), 16))
    return f"static const {declaration}[] = {{\n" + ",\n".join(lines) + "\n};\n"


def tables() -> str:
    codes = [
        code
        for code in range(sys.maxunicode + 1)
        if unicodedata.category(chr(code)) not in ("Cn", "Co", "Cs") or 0x1F000 <= code <= 0x1FAFF
    ]
    pairs = compositions(codes)
    attaching = {second for _, second, _ in pairs}.union(HANGUL_VOWELS_AND_FINALS)
    expansions = [0]  # each is its length and then its characters; place 0 means "itself"
    records = {"{0, 0, 0, SPACE, STARTS | SIMPLE}": 0}
    record_of = [0] * (sys.maxunicode + 1)
    for code in codes:
        parts, place, flags, shift = expansion(chr(code)), 0, [], 0
        if parts != chr(code):
            place = len(expansions)
            expansions += [len(parts), *map(ord, parts)]
        if parts and not unicodedata.combining(parts[0]) and ord(parts[0]) not in attaching:
            flags.append("STARTS")
            whole = unicodedata.normalize("NFC", parts)
            if len(whole) == 1 and not set(parts) & {"ı", *FOLDED_LATER}:
                flags.append("SIMPLE")
                shift = ord(whole) - code
        if code in attaching:
            flags.append("ATTACHES")
        order = unicodedata.combining(chr(code))
        record = f"{{{shift}, {place}, {order}, {kind(code)}, {' | '.join(flags) or 0}}}"
        record_of[code] = records.setdefault(record, len(records))
    pages: dict[tuple[int, ...], int] = {}
    page_of = [
        pages.setdefault(tuple(record_of[at : at + PAGE]), len(pages))
        for at in range(0, len(record_of), PAGE)
    ]
    assert max(len(expansions), len(records), len(pages)) < 2**16
    return "".join(
        [
            f"#define PAGE {PAGE}\n",
            array("uint8_t ASCII_KINDS", [kind(code) for code in range(128)]),
            array("uint16_t PAGE_OF", page_of),
            array("uint16_t PAGES", [record for page in pages for record in page]),
            array("Character CHARACTERS", list(records)),
            array("uint32_t EXPANSIONS", expansions),
            array("Composition COMPOSITIONS", ["{{{}, {}, {}}}".format(*pair) for pair in pairs]),
        ]
    )


def write_header() -> str:
    """Brings unicode_tables.h up to date, and returns its folder."""
    header = Path("build", f"unicode-{unicodedata.unidata_version}", "unicode_tables.h")
    if not header.exists() or header.stat().st_mtime < Path(__file__).stat().st_mtime:
        header.parent.mkdir(parents=True, exist_ok=True)
        header.write_text(tables())
    return header.parent.as_posix()
