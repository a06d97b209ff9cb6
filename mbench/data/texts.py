"""Texts in any script: their words, and when two count as the same."""

import unicodedata
from functools import cache
from typing import Any

# Chinese, Japanese, Thai and their like put no space between words, so each letter stands for one.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Tibetan}\p{Line_Break=Complex_Context}]"
WORD = rf"{UNSPACED}\p{{M}}*|[\w--{UNSPACED}]+|\p{{Emoji_Presentation}}"
SPACED_OUT = rf"{UNSPACED}[\p{{M}}\p{{P}}]*|[\S--{UNSPACED}]+"


def words(text: str) -> list[str]:
    """In lower case, each with its combining marks."""
    return _compiled(WORD).findall(text.lower())


def word_count(text: str) -> int:
    return len(text.split() if text.isascii() else _compiled(SPACED_OUT).findall(text))


def letters(text: str) -> str:
    """What is left without case, spacing and punctuation. Texts with the same are one for leaks."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return _compiled(r"[\p{P}\p{Z}\p{Cc}\p{Cf}]+").sub("", folded) or text


@cache
def _compiled(pattern: str) -> Any:
    import regex

    return regex.compile(pattern, regex.VERSION1)
