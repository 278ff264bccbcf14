"""Measure how far meaningless edits move the built-in model's chance, which sets `models.answers.EDIT_NOISE`.

Each text and its edited copies are scored as drafts of one project. The band is the largest change in the chance's
log-odds.
"""

import random
import re
from collections.abc import Callable

import numpy as np
from harness import data_folder, read_jsonl, report

import ps_tools as ps
from ps_tools.models.answers import EDIT_NOISE
from ps_tools.models.calibration import logit

FILES = ("iclr-2018-2023-texts.jsonl.gz", "iclr-2024-texts-1.jsonl.gz")
PAPERS_PER_FILE = 50
PERCENTILE = 95
MIN_PARAGRAPH_CHARACTERS = 300
SYNONYMS = {
    "show": "demonstrate", "use": "employ", "method": "approach", "large": "big", "However": "Nevertheless",
    "propose": "introduce", "obtain": "get", "Thus": "Hence", "also": "additionally", "important": "essential",
}  # fmt: skip


def toggle_question_mark(text: str, _: random.Random) -> str:
    """Drop the title's question mark. Few titles have one, so add one to the others, which is the same edit backwards."""
    title, newline, rest = text.lstrip().partition("\n")
    return (title.replace("?", "") if "?" in title else title.rstrip() + "?") + newline + rest


def replace_one(pattern: str, change: Callable[[str], str], text: str, rng: random.Random) -> str:
    """Change one random match of `pattern` in a paragraph of prose."""
    paragraphs = text.split("\n\n")
    matches = [
        (index, match)
        for index, paragraph in enumerate(paragraphs)
        if len(paragraph) >= MIN_PARAGRAPH_CHARACTERS and paragraph[0].isalpha()
        for match in re.finditer(pattern, paragraph)
    ]
    if matches:
        index, match = rng.choice(matches)
        paragraphs[index] = match.string[: match.start()] + change(match[0]) + match.string[match.end() :]
    return "\n\n".join(paragraphs)


def use_synonym(text: str, rng: random.Random) -> str:
    return replace_one(rf"\b(?:{'|'.join(SYNONYMS)})\b", SYNONYMS.__getitem__, text, rng)


def swap_sentences(text: str, rng: random.Random) -> str:
    sentence = r"[A-Z][^.\n]{40,}\. "
    return replace_one(rf"(?<=\. )(?:{sentence}){{2}}", lambda two: "".join(re.findall(sentence, two)[::-1]), text, rng)


def shift_cited_years(text: str, _: random.Random) -> str:
    return re.sub(r"(?<=[ (])20[012]\d(?=[a-z]?[).,;])", lambda year: str(int(year[0]) + 1), text)


def make_typo(text: str, rng: random.Random) -> str:
    return replace_one(r"\b[a-z]{6,}\b", lambda word: word[:2] + word[3] + word[2] + word[4:], text, rng)


EDITS = {
    "the title's question mark": toggle_question_mark,
    "a synonym": use_synonym,
    "two sentences swapped": swap_sentences,
    "the references' years": shift_cited_years,
    "a typo": make_typo,
}


def main() -> None:
    rng, model = random.Random(0), ps.load_model()
    texts = [paper["text"] for name in FILES for paper in rng.sample(read_jsonl(data_folder() / name), PAPERS_PER_FILE)]
    changes: dict[str, list[tuple[float, float]]] = {name: [] for name in EDITS}
    for text in texts:
        edited = {name: draft for name, edit in EDITS.items() if (draft := edit(text, rng)) != text}
        drafts = [{"text": draft, "draft_of": "paper"} for draft in (*edited.values(), text)]
        *chances, original = (draft.get("p_calibrated") for draft in ps.score(drafts, model, calibrate=True, jobs=1))
        for name, chance in zip(edited, chances, strict=True):
            if chance is not None and original is not None:
                changes[name].append((abs(logit(chance) - logit(original)), 100 * abs(chance - original)))
    bands = []
    for name, pairs in changes.items():
        band, points = np.percentile(pairs, PERCENTILE, axis=0)
        note = f"{points:.1f} points; at most {max(pairs)[0]:.3f} log-odds in {len(pairs)} papers"
        report(f"{name}, {PERCENTILE}th percentile in log-odds", band, note=note)
        bands.append(max(pairs)[0])
    report("the band, which EDIT_NOISE must hold", max(bands), most=EDIT_NOISE)


if __name__ == "__main__":
    main()
