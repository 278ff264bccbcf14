"""Find the submissions of one input that are the same paper, or nearly."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ps_tools.papers.aliases import without_folders
from ps_tools.papers.marks import derivations
from ps_tools.papers.preflight.checking import PHRASES, with_findings
from ps_tools.papers.preflight.findings import Finding
from ps_tools.papers.same_paper import LEAST_TITLE_LETTERS, PaperIndex, alike_pairs, phrase_sketch, title_key
from ps_tools.records.fields import Record, has_failed, without
from ps_tools.records.spool import Spool

_MOST_NAMED = 5


def with_duplicates(checked: Iterable[Record], waived: Sequence[str]) -> Iterator[Record]:
    """Add a finding to each checked paper whose text, abstract or title another has. This waits for the last paper."""
    records = Spool()
    numbers: dict[object, int] = {}
    """A number for each submission. The rows of one id, and the drafts of one project, are one submission."""
    names: list[str] = []
    sketches: dict[str, list[array[int]]] = {"text": [], "abstract": []}
    titles = PaperIndex[str, int]()
    for record in checked:
        records.append(without(record, [PHRASES]))
        if numbers.setdefault(_submission(record, len(records)), len(names)) < len(names):
            continue
        given = without(record, derivations(record))
        if len(title := title_key(str(given.get("title") or ""))) >= LEAST_TITLE_LETTERS:
            titles.add(len(names), [title])
        names.append(without_folders(str(record.get("id", f"record {len(records)}"))))
        sketches["text"].append(array("I", record.get(PHRASES, ())))
        sketches["abstract"].append(array("I", phrase_sketch(str(given.get("abstract") or ""))))
    alike = _likenesses(sketches, titles)
    for place, record in enumerate(records, 1):
        others = sorted(alike.get(numbers[_submission(record, place)], {}).items())
        findings = [Finding("duplicate", f"{how} as {names[other]}") for other, how in others[:_MOST_NAMED]]
        yield with_findings(record, findings, waived) if findings and not has_failed(record) else record


def _submission(record: Record, place: int) -> object:
    """Return what the records of one submission have in common. Files of one name in two folders are two submissions."""
    return str(record.get("draft_of") or record.get("id") or "") or place


def _likenesses(sketches: dict[str, list["array[int]"]], titles: PaperIndex[str, int]) -> dict[int, dict[int, str]]:
    """Return, for each submission, the others that are like it, each with the strongest likeness in words."""
    alike: dict[int, dict[int, str]] = defaultdict(dict)
    pairs = [
        (one, other, f"it has {'the same' if share == 1 else 'much the same'} {part}")
        for part, of_part in sketches.items()
        for one, other, share in alike_pairs(of_part)
    ]
    pairs += [(same[0], other, "it has the same title") for same in titles.groups().values() for other in same[1:]]
    for one, other, how in pairs:
        alike[one].setdefault(other, how)
        alike[other].setdefault(one, how)
    return alike
