"""A project's drafts, newest first, each with what changed since the one before."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from ps_tools.papers.rules.sentences import split_sentences
from ps_tools.papers.structure.phrases import fold
from ps_tools.papers.structure.sections import sections_of
from ps_tools.records.fields import Record

_CONTEXT, _MOST_WORDS, _MOST_CHANGES = 6, 120, 12


def _sections(text: str) -> dict[str, tuple[str, str]]:
    """By name, without the number, which changes as others come and go."""
    found: dict[str, tuple[str, str]] = {"": ("Title", text.partition("\n")[0].lstrip("# "))}
    for section in sections_of(text):
        key = fold(re.sub(r"^[\dIVX.]+\s", "", section.name))
        found[key + "'" * (key in found)] = (
            section.name,
            text[section.start : section.end].partition("\n")[2].replace("#", ""),
        )
    return found


def _shortened(words: Sequence[str]) -> str:
    return " ".join(words[:_MOST_WORDS]) + " …" * (len(words) > _MOST_WORDS)


def _passages(old: str, new: str) -> Iterator[list[tuple[str, str]]]:
    """Each a run of same, removed and added words. Sentences are matched first, which keeps a long section quick."""
    before, after = ([*map(str.strip, split_sentences(" ".join(text.split())))] for text in (old, new))
    for kind, start, end, new_start, new_end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        gone, come = " ".join(before[start:end]).split(), " ".join(after[new_start:new_end]).split()
        # A line's end may fall elsewhere, and with it a hyphen.
        if kind == "equal" or re.sub(r"[\s-]", "", "".join(gone)) == re.sub(r"[\s-]", "", "".join(come)):
            continue
        words = SequenceMatcher(None, gone, come) if max(len(gone), len(come)) < 2000 else None
        steps = words.get_opcodes() if words and words.ratio() > 0.5 else [("replace", 0, len(gone), 0, len(come))]
        runs = []
        for how, first, last, new_first, new_last in steps:
            same = gone[first:last]
            if how == "equal":
                runs.append(
                    ("same", " ".join([*same[:_CONTEXT], "…", *same[-_CONTEXT:]] if len(same) > 3 * _CONTEXT else same))
                )
            else:
                runs += [("removed", _shortened(same)), ("added", _shortened(come[new_first:new_last]))]
        yield [run for run in runs if run[1]]


def changes_between(old: str, new: str) -> list[Record]:
    before, after = _sections(old), _sections(new)
    changes = []
    for key, (name, _) in (after | {key: own for key, own in before.items() if key not in after}).items():
        was, now = (own.get(key, ("", ""))[1] for own in (before, after))
        if passages := list(_passages(was, now)):
            state = "new" if key not in before else "removed" if key not in after else ""
            shown = {"passages": passages[:_MOST_CHANGES], "more": max(0, len(passages) - _MOST_CHANGES)}
            changes.append({"name": name, "state": state, "words": len(now.split()) - len(was.split())} | shown)
    return changes


def timeline(drafts: Sequence[Record], scores: Sequence[Record], reviews: Sequence[Record]) -> list[Record]:
    """A draft that failed is listed, and the next is compared with the last that did not."""
    scored, reviewed = ({each["id"]: each for each in own} for own in (scores, reviews))
    entries: list[Record] = []
    last: Record | None = None
    for draft in sorted({draft["id"]: draft for draft in drafts}.values(), key=lambda draft: draft["number"]):
        entry: Record = draft | {
            "score": scored.get(draft["id"]),
            "review": reviewed.get(draft["id"]),
            "is_first": last is None,
        }
        if last and not draft["error"]:
            entry["changes"] = changes_between(last["text"], draft["text"]) if last["text"] and draft["text"] else None
            pair = last["score"], entry["score"]
            if (
                all(own and own["written"] != "?" for own in pair)
                and len({(own["model"], own["rate"]) for own in pair}) == 1
            ):
                entry["points"] = 100 * (pair[1]["chance"] - pair[0]["chance"])
        entries.append(entry)
        last = last if draft["error"] else entry
    return entries[::-1]
