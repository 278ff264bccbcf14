"""How many real openings ps-render reads right, by the model-labelled lines of recipes/line_model. Prints each miss.

Only the papers marked `aside` are measured. The line model was never fitted to them.
"""

import re
import sys
from pathlib import Path

from harness import data_folder, pipe, report

from ps_tools.papers.structure.layout import Box, Line
from ps_tools.papers.structure.phrases import ABSTRACT, fold

sys.path.append(str(Path(__file__).resolve().parents[1] / "recipes" / "line_model"))
from labelled import Labelled, listed

# These rules take sentences of the paper's own text on purpose.
MEANT = ("link", "email", "name", "trace", "acknowledgments", "references", "figure")
LEAST_LETTERS, MOST_LOST_LINES = 12, 2
# What every paper cut to two pages is warned of.
NOT_A_DOUBT = "no references or other end"


def letters(text: str) -> str:
    return re.sub(r"\d", "", fold(text))


def faults(paper: Labelled, record: dict) -> list[str]:
    """Return what is wrong: the title, the abstract's ends, a line that should have gone, or lost lines."""
    if "error" in record:
        return [f"error: {record['error']['message']}"]

    def lines(labels: str) -> list[Line]:
        return [line for line, label in paper.labels.items() if label in labels]

    def is_meant(line: Line) -> bool:
        regions = (found for found in record["removed"] if found["kind"] in MEANT and found["page"] == line.page)
        return any(Box(*found["box"]).overlaps(line.box.grown(0, -2)) for found in regions)

    def words(line: Line) -> str:
        label = ABSTRACT.match(line.text)
        return letters(line.text[label.end() :] if label else line.text)

    text, title, abstract = (letters(record.get(name) or "") for name in ("text", "title", "abstract"))
    found = []
    wanted = [letters(line.text) for line in lines("T")]
    if abs(len(title) - len("".join(wanted))) > 2 or any(part[:-1] not in title for part in wanted):
        found.append(f"title: {record.get('title', '')[:90]!r}")
    missing = [
        line for line in lines("S") if len(words(line)) > 5 and words(line) not in abstract and not is_meant(line)
    ]
    if missing:
        found.append(f"abstract lacks {len(missing)} lines: {missing[0].text[:60]!r}")
    elif len(abstract) > sum(len(words(line)) for line in lines("S")) + LEAST_LETTERS:
        found.append(f"abstract runs on: {record['abstract'][-60:]!r}")
    kept = "".join(letters(line.text) for line in lines("TSKX"))
    # Two pages are too few for a running head to recur, so furniture counts on the first alone.
    gone = lines("BAN") + [line for line in lines("F") if line.page == 1]
    leaks = [
        line for line in gone if len(own := letters(line.text)) >= LEAST_LETTERS and own in text and own not in kept
    ]
    if leaks:
        found.append(f"{len(leaks)} lines stay: {leaks[0].text[:60]!r}")
    lost = [line for line in lines("X") if len(words(line)) > 30 and words(line) not in text and not is_meant(line)]
    if len(lost) > MOST_LOST_LINES:
        found.append(f"{len(lost)} lines are lost: {lost[0].text[:60]!r}")
    return found


def measure(papers: list[Labelled], records: list[dict], *, shows_misses: bool = True) -> None:
    results = []
    for paper, record in zip(papers, records, strict=True):
        found = faults(paper, record)
        warnings = [warning for warning in record.get("warnings", ()) if not warning.startswith(NOT_A_DOUBT)]
        results.append((paper.kind, not found, bool(warnings) or "error" in record))
        if shows_misses and (found or warnings):
            print(
                f"  {paper.path.name}: {'; '.join(found) or 'right'}" + "".join(f" [{each[:70]}]" for each in warnings)
            )
    shares = {
        "machine-learning papers read right": [is_right for kind, is_right, _ in results if kind == "ml"],
        "other papers read right": [is_right for kind, is_right, _ in results if kind != "ml"],
        "wrong papers with a warning": [is_warned for _, is_right, is_warned in results if not is_right],
        "right papers with a warning": [is_warned for _, is_right, is_warned in results if is_right],
    }
    for name, flags in shares.items():
        report(name, sum(flags) / max(len(flags), 1), note=f"{sum(flags)} of {len(flags)}")


def main() -> None:
    papers = [paper for paper in listed(data_folder()) if paper.is_aside]
    measure(papers, pipe(["ps-render", *(paper.path for paper in papers)]))


if __name__ == "__main__":
    main()
