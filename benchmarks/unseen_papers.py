"""How ps-render does on simulated papers in real classes and word processor layouts. Prints each miss.

It needs LibreOffice Writer, and from Debian latexmk, ghostscript, lmodern, fonts-linuxlibertine, fonts-texgyre, and texlive-
with latex-extra, publishers, science, xetex, luatex, and lang- German, French, Spanish, Portuguese and Italian.
"""

import argparse
import difflib
import json
import re
import statistics
import unicodedata
from collections import Counter
from pathlib import Path

from harness import pipe, report
from simulated_papers import ASIDE, DEVELOPMENT, write_paper
from truth import Haystack, words

LEAST_BODY = 0.9
RUN = 5


def load(folder: Path, style: str, seed: int) -> dict:
    path = folder / f"{style}-{seed}.json"
    if not (path.exists() and path.with_suffix(".pdf").exists()):
        path.write_text(json.dumps(write_paper(folder, style, seed), indent=1), encoding="utf-8")
    return json.loads(path.read_text(encoding="utf-8"))


def spelling(text: str) -> list[str]:
    """The words and their hyphens, without case or other punctuation."""
    return re.findall(r"(?:[^\W_]|-)+", unicodedata.normalize("NFKC", text).casefold().replace("\u2010", "-"))


def difference(got: str, wanted: str) -> str:
    """The first place where two spellings differ, or nothing."""
    ours, theirs = spelling(got), spelling(wanted)
    for tag, start, end, first, last in difflib.SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes():
        if tag != "equal":
            return (
                f"got {' '.join(ours[start:end])[:70]!r}, wanted {' '.join(theirs[first:last])[:70]!r} at word {first}"
            )
    return ""


def leaks(text: str, must_go: list[str]) -> list[str]:
    haystack = Haystack(text)
    # A name whose accents came loose is still a leak.
    bare = {string: re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", string)) for string in must_go}
    return [string for string in must_go if string in haystack or bare[string] in haystack]


def runs(text: str) -> list[tuple[str, ...]]:
    found = words(text)
    return [tuple(found[start : start + RUN]) for start in range(len(found) - RUN + 1)]


def in_order(text: str, body: list[str]) -> bool:
    """Whether the paragraphs keep their order. Each is placed by the runs of words that it alone has."""
    places = {run: place for place, run in enumerate(runs(text))}
    counts = Counter(run for paragraph in body for run in runs(paragraph))
    middles = []
    for paragraph in body:
        own = [run for run in runs(paragraph) if counts[run] == 1]
        found = [places[run] for run in own if run in places]
        # A lost paragraph has no place, though a few of its runs may occur in a caption by chance.
        if len(found) > len(own) / 4:
            middles.append(statistics.median(found))
    return middles == sorted(middles)


def check(paper: dict, record: dict) -> Counter[str]:
    text = record.get("text", "")
    wanted = Counter(words(" ".join(paper["body"])))
    lost = wanted - Counter(words(text))
    kept = 1 - lost.total() / wanted.total()
    ordered = in_order(text, paper["body"])
    leaked = leaks(text, paper["must_go"])
    wrong = {field: difference(record.get(field) or "", paper[field]) for field in ("title", "abstract")}
    misses = [f"{field}: {how}" for field, how in wrong.items() if how]
    if leaked:
        misses.append(f"leaked {len(leaked)}: {', '.join(repr(string[:50]) for string in leaked[:5])}")
    if kept < 0.99:
        misses.append(f"kept {kept:.3f} of the body; lost {' '.join(list(lost)[:8])!r}")
    if not ordered:
        misses.append("paragraphs out of order")
    failed = "error" in record
    for miss in [f"error: {record['error']['message']}"] if failed else misses:
        print(f"  {paper['file']} ({paper['engine']}): {miss}")
    return Counter(
        clean=int(not leaked),
        words=wanted.total(),
        lost=lost.total(),
        title=int(not wrong["title"]),
        abstract=int(not wrong["abstract"]),
        errors=int(failed),
        silent=int(not failed and (kept < LEAST_BODY or not ordered)),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the PDFs and their truth; missing ones are written")
    parser.add_argument("--aside", action="store_true", help="use the styles that are kept aside from development")
    parser.add_argument("--seeds", type=int, default=5, help="papers in each style")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--write-only", action="store_true", help="do not run ps-render")
    options = parser.parse_args()
    folder = options.folder.resolve()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    truth = [load(folder, style, seed) for style in (ASIDE if options.aside else DEVELOPMENT) for seed in seeds]
    if options.write_only:
        return
    records = pipe(["ps-render", *(folder / paper["file"] for paper in truth)])
    counts: Counter[str] = Counter()
    for paper, record in zip(truth, records, strict=True):
        counts += check(paper, record)
    note = f"{len(truth)} simulated papers, {counts['errors']} with an error"
    report("papers with no leak", counts["clean"] / len(truth), least=0.97, note=note)
    report("body words kept", 1 - counts["lost"] / counts["words"], least=0.99)
    report("titles exact", counts["title"] / len(truth), least=0.97)
    report("abstracts exact", counts["abstract"] / len(truth), least=0.97)
    report("silent losses", counts["silent"], most=0)


if __name__ == "__main__":
    main()
