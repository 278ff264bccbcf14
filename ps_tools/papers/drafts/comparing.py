"""Find what an author changed between the outlines of two drafts."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise, takewhile, zip_longest
from typing import NamedTuple

from ps_tools.papers.drafts.outline import FLOATING, HEADING
from ps_tools.papers.structure.phrases import is_prose
from ps_tools.records.fields import Record

Outline = Sequence[Sequence[str]]
FLOATS = "Figures, tables and footnotes"
_CONTEXT_WORDS, _MAX_WORDS, _MAX_CHANGES = 6, 120, 12
# A passage that is longer, or less like its earlier form, is shown as replaced whole.
_MAX_DIFFED_WORDS, _MIN_SIMILARITY = 2000, 0.5
_NUMBER = r"(?:[A-Z]\.?)?\d{1,2}(?:\.\d{1,2})*"
# TeX gives these numbers, and they change when anything is added before them.
_POINTER = re.compile(
    rf"(?i:\b(fig|tab|sec|eq|alg|theorem|thm|lemma|prop|cor|def|assum|remark|app|line)[a-z]*\.?)\s?\(?(?:{_NUMBER}|[A-Z]\b)\)?"
    rf"(?:(?:, | and |–){_NUMBER}\b(?!\.\d|%))*|(?<!\S)\({_NUMBER}\)"
)
_CITATION = re.compile(r"\[[1-9]\d{0,2}(?:[,–-] ?\d{1,3})*\]")
_SECTION_NUMBER = re.compile(rf"^(?:{_NUMBER}|[A-Z]|[IVX]+)\.?\s")
# A line's end may fall elsewhere, and with it a hyphen. A minus sign stands before no letter.
_LAYOUT = re.compile(r"(?<=[^\W\d])[-‐] ?(?=[^\W\d])|\s+")
_EQUATION_NUMBER = re.compile(rf"^\({_NUMBER}\)$")
_OPPOSITE = {"removed": "added", "added": "removed"}
# A shorter run that is found elsewhere is still an edit if it has a word or a number, as when two cells are swapped.
_LEAST_RUN_WORDS = 4
_WORD_OR_FIGURE = re.compile(r"[A-Za-z]{3}|(?<![\w(])\d")


class _Unit(NamedTuple):
    key: str
    """Its text, without all that may differ where the author changed nothing."""
    kind: str
    text: str
    section: str


class _Passage(NamedTuple):
    section: str
    runs: list[tuple[str, list[str]]]
    """Its words in runs that are the `same`, `removed`, `added` or `moved` here."""


def changes_between(old: Outline, new: Outline, *, cites_others: bool = False) -> list[Record]:
    """List the sections that differ between two drafts, with their changed passages.

    `cites_others` says that the bibliographies differ, so that the numbers of citations mean nothing.
    """

    def key(text: str) -> str:
        return _LAYOUT.sub("", _POINTER.sub(r"\1#", _CITATION.sub("[#]", text) if cites_others else text))

    before, after = (list(_units(outline, key)) for outline in (old, new))
    old_keys, new_keys = (Counter(unit.key for unit in units) for units in (before, after))
    lost, gained = old_keys - new_keys, new_keys - old_keys
    edits = list(_edits(*([unit for unit in units if unit.kind != FLOATING] for units in (before, after))))
    states = dict(state for removed, added, _ in edits for state in _heading_states(removed, added, lost, gained))
    left_a_place = {unit.key for removed, _, _ in edits for unit in removed}
    passages = []
    for removed, added, section in (part for edit in edits for part in _by_section(*edit)):
        passages.append(_passage(section, _among(removed, lost), _among(added, gained), key))
        moved = [unit.text for unit in added if unit.key in left_a_place and unit.key not in gained]
        if is_prose(" ".join(moved), 6):
            passages.append(_Passage(section, [("moved", " ".join(moved).split())]))
    old_floats, new_floats = ([unit for unit in units if unit.kind == FLOATING] for units in (before, after))
    passages += [_passage(FLOATS, *pair, key) for pair in _paired(_among(old_floats, lost), _among(new_floats, gained))]
    by_section: dict[str, list[_Passage]] = {unit.section: [] for unit in (*after, *before)} | {FLOATS: []}
    for passage in _without_typesetting(passages):
        by_section[passage.section].append(passage)
    return [_change(name, states.get(name, ""), found) for name, found in by_section.items() if found or name in states]


def _among(units: list[_Unit], keys: Counter[str]) -> list[_Unit]:
    return [unit for unit in units if unit.key in keys]


def _heading_states(
    removed: list[_Unit], added: list[_Unit], lost: Counter[str], gained: Counter[str]
) -> Iterator[tuple[str, str]]:
    """Yield each heading of one edit with what became of it. One that takes another's place is a rename."""
    gone, come = (
        [unit for unit in _among(units, keys) if unit.kind == HEADING]
        for units, keys in ((removed, lost), (added, gained))
    )
    for was, now in zip_longest(gone, come):
        yield (now.text, f"renamed from “{was.text}”" if was else "new") if now else (was.text, "removed")


def _by_section(
    removed: list[_Unit], added: list[_Unit], section: str
) -> Iterator[tuple[list[_Unit], list[_Unit], str]]:
    """Split an edit at its headings, and pair the old and the new parts in order. It starts in `section`."""
    sides = []
    for units in (removed, added):
        parts: list[tuple[str, list[_Unit]]] = [(section, [])]
        for unit in units:
            if unit.kind == HEADING:
                parts.append((unit.text, []))
            else:
                parts[-1][1].append(unit)
        sides.append(parts)
    for (old_name, old_units), (new_name, new_units) in zip_longest(*sides, fillvalue=("", list[_Unit]())):
        yield old_units, new_units, new_name or old_name


def _units(outline: Outline, key: Callable[[str], str]) -> Iterator[_Unit]:
    section = "Opening" if sum(1 for _ in takewhile(lambda unit: unit[0] != HEADING, outline)) > 1 else "Title"
    for kind, text in outline:
        section = text if kind == HEADING else section
        yield _Unit("#" + key(_SECTION_NUMBER.sub("", text)) if kind == HEADING else key(text), kind, text, section)


def _edits(before: list[_Unit], after: list[_Unit]) -> Iterator[tuple[list[_Unit], list[_Unit], str]]:
    """Yield each run of units that was replaced, what replaced it, and the new draft's section at that place."""
    matcher = SequenceMatcher(None, [unit.key for unit in before], [unit.key for unit in after], autojunk=False)
    for how, start, end, new_start, new_end in matcher.get_opcodes():
        if how != "equal":
            yield before[start:end], after[new_start:new_end], (after[max(new_start - 1, 0) :] or before)[0].section


def _paired(before: list[_Unit], after: list[_Unit]) -> Iterator[tuple[list[_Unit], list[_Unit]]]:
    """Pair each new row or sentence of a float with the old one most like it, wherever the floats stand."""
    waiting = list(before)
    for unit in after:
        words = set(unit.text.split())
        old = max(waiting[:200], key=lambda other: len(words & set(other.text.split())), default=None)
        is_its_own = old is not None and 2 * len(words & set(old.text.split())) >= len(words)
        yield [waiting.pop(waiting.index(old))] if old and is_its_own else [], [unit]
    if waiting:
        yield waiting, []


def _passage(section: str, removed: list[_Unit], added: list[_Unit], key: Callable[[str], str]) -> _Passage:
    """Compare the words of some old and new units."""
    old, new = (" ".join(unit.text for unit in units).split() for units in (removed, added))
    if key(" ".join(old)) == key(" ".join(new)):
        return _Passage(section, [])
    matcher = SequenceMatcher(None, old, new, autojunk=False) if max(len(old), len(new)) < _MAX_DIFFED_WORDS else None
    if not matcher or matcher.ratio() < _MIN_SIMILARITY:
        return _Passage(section, [("removed", old), ("added", new)])
    runs = []
    for how, first, last, new_first, new_last in matcher.get_opcodes():
        was, now = old[first:last], new[new_first:new_last]
        runs += [("same", now)] if how == "equal" else [("removed", was), ("added", now)]
    return _Passage(section, runs)


def _without_typesetting(passages: list[_Passage]) -> Iterator[_Passage]:
    """Drop the runs of words that are only read elsewhere, as a formula's pieces are, or text beside a float."""

    def words_of(runs: Iterable[tuple[str, list[str]]], kind: str) -> list[str]:
        return [_EQUATION_NUMBER.sub("", word) for how, words in runs if how == kind for word in words]

    everywhere = {kind: words_of((run for passage in passages for run in passage.runs), kind) for kind in _OPPOSITE}
    counts = {kind: Counter(words) for kind, words in everywhere.items()}
    pairs = {kind: set(pairwise(words)) for kind, words in everywhere.items()}

    def is_elsewhere(kind: str, words: list[str]) -> bool:
        bare, other = words_of([(kind, words)], kind), _OPPOSITE[kind]
        is_there = not Counter(bare) - counts[other]
        runs_on = 2 * sum(pair in pairs[other] for pair in pairwise(bare)) >= len(bare) - 1
        return is_there and (runs_on if len(bare) >= _LEAST_RUN_WORDS else not _WORD_OR_FIGURE.search(" ".join(words)))

    for section, runs in passages:
        kept = [
            (kind, words) for kind, words in runs if words and not (kind in _OPPOSITE and is_elsewhere(kind, words))
        ]
        if any(kind != "same" for kind, _ in kept):
            yield _Passage(section, kept)


def _change(name: str, state: str, passages: list[_Passage]) -> Record:
    """Return a section's change as the page shows it, with long runs of words cut short."""

    def shown(kind: str, words: list[str]) -> tuple[str, str]:
        if kind == "same" and len(words) > 3 * _CONTEXT_WORDS:
            words = [*words[:_CONTEXT_WORDS], "…", *words[-_CONTEXT_WORDS:]]
        return kind, " ".join(words[:_MAX_WORDS]) + (" …" if len(words) > _MAX_WORDS else "")

    gain = sum(len(words) * {"added": 1, "removed": -1}.get(kind, 0) for _, runs in passages for kind, words in runs)
    listed = [[shown(*run) for run in runs] for _, runs in passages[:_MAX_CHANGES]]
    return {"name": name, "state": state, "words": gain, "passages": listed, "more": len(passages) - len(listed)}
