"""When two texts count as the same, for the sake of finding leaks."""

import re
import unicodedata


def normalised(text: str) -> str:
    """The words alone: no case, punctuation or spacing."""
    return " ".join(re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold())) or text
