"""Tokenizes text in any script, and distinguishes free text from categories."""

import re

import pandas as pd

from ted_bench.datasets.io.cells import convert_to_text

# Thai, Lao, Myanmar, Khmer, kana and Han, which have no spaces between words.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# A word is defined by what ends it, because \w excludes the vowel signs of Indic scripts.
SEPARATORS = (
    r"\s!-/:-@\[-`{-\xbf" "\u060c\u061f\u0964\u2010-\u303f\uff01-\uff20\U0001f000-\U0001faff"
)
# Each punctuation mark, emoji and character of an unspaced script is a token of its own.
TOKEN_PATTERN = rf"[^{SEPARATORS}{UNSPACED}]+|\S"
# In an unspaced script, each two adjacent characters count as a word.
WORD_REGEX = re.compile(rf"([^{SEPARATORS}{UNSPACED}]+)|(?=([{UNSPACED}]{{2}}))")
MIN_TEXT_ROWS = 20
MAX_SAMPLE_SIZE = 1_000


def split_words(text: str) -> list[str]:
    return [word or pair for word, pair in WORD_REGEX.findall(text)]


def is_free_text(column: pd.Series) -> bool:
    """Match phrases that rarely repeat. Longer phrases may repeat more."""
    if column.dtype == "category":
        return False
    counts = convert_to_text(column).value_counts(sort=False).drop("", errors="ignore")
    if counts.sum() < MIN_TEXT_ROWS:
        return False
    sample = counts.index[:: 1 + len(counts) // MAX_SAMPLE_SIZE]
    word_count = sum(map(_count_words, sample)) / len(sample)
    singleton_fraction = (counts == 1).sum() / counts.sum()
    return bool(
        (word_count > 2.2 and singleton_fraction > 0.8)
        or (word_count >= 4 and singleton_fraction > 0.3)
        or (word_count >= 7 and len(counts) > 200)
    )


def _count_words(text: str) -> float:
    """Only spaces separate words here, so that a code or a URL counts as one."""
    spaced_text, unspaced_count = re.subn(f"[{UNSPACED}]", "", text)
    return sum(not word[0].isdigit() for word in spaced_text.split()) + unspaced_count / 2
