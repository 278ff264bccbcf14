"""Comparing a text with the strings that a truth file says must go and must stay."""

import re
import unicodedata

WHOLE_WORDS_BELOW = 12


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold())


class Haystack:
    """Matches on letters and digits alone, and short strings as whole words."""

    def __init__(self, text: str) -> None:
        # Also without accents, so that mending "Herv´e" into "Hervé" cannot hide a leak.
        bare = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
        found = [*words(text), "|", *words(bare)]
        self.spaced, self.packed = f" {' '.join(found)} ", "".join(found)

    def __contains__(self, string: str) -> bool:
        found = words(string)
        if len("".join(found)) < WHOLE_WORDS_BELOW:
            return f" {' '.join(found)} " in self.spaced
        return "".join(found) in self.packed
