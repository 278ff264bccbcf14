"""Comparing a text with the strings that a truth file says must go and must stay."""

import json
import re
import unicodedata
from pathlib import Path

WHOLE_WORDS_BELOW = 12


def read_truth(folder):
    lines = (Path(folder) / "truth.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines if line.strip()]


def words(text):
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold())


class Haystack:
    """Matches on letters and digits alone, and short strings as whole words."""

    def __init__(self, text):
        # Also without accents, so that mending "Herv´e" into "Hervé" cannot hide a leak.
        bare = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
        found = [*words(text), "|", *words(bare)]
        self.spaced, self.packed = f" {' '.join(found)} ", "".join(found)

    def __contains__(self, string):
        found = words(string)
        if len("".join(found)) < WHOLE_WORDS_BELOW:
            return f" {' '.join(found)} " in self.spaced
        return "".join(found) in self.packed
