"""What every trainer checks of a corpus before it fits: that no paper is in two splits, and that nothing leaks."""

import hashlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ps_tools.audit.corpus import Findings, require_signals
from ps_tools.errors import PsError, arg
from ps_tools.papers.same_paper import PaperIndex, fingerprints_of
from ps_tools.records.fields import Record, has_failed, parse_decision, year_of
from ps_tools.training.truth import split_of

NAME_FIELD = "ps:name"
"""The field that names a paper in a message, by its place in the input and its id."""


class Screen:
    """A check of a training corpus, which is given the papers as they are read and refuses in `check`."""

    def __init__(self, allow: Collection[str] = (), view: str = "text") -> None:
        require_signals(allow)
        self._allow = sorted(allow)
        self._view = view
        self._count = 0
        self._findings = Findings()
        self._first: dict[bytes, tuple[str, str]] = {}
        self._index = PaperIndex[tuple[str, str], tuple[str, str]]()
        self.ids: set[str] = set()

    def register(self, records: Iterable[Record], *, audited: bool = True) -> Iterator[Record]:
        """Register each record and yield it with its `NAME_FIELD`. Of a test paper, only hashes are kept."""
        for record in records:
            self._count += 1
            name = f"paper {self._count}" + (f" ({record['id']})" if record.get("id") is not None else "")
            if not has_failed(record):
                self._register_paper(record, name)
            elif audited:
                self.add_findings(record)
            yield record | {NAME_FIELD: name}

    def _register_paper(self, record: Record, name: str) -> None:
        split = split_of(record)
        for kind, key in self._keys(record):
            first, other = self._first.setdefault(hashlib.sha256(ascii(key).encode()).digest()[:12], (name, split))
            if other != split:
                raise _in_two_splits(kind, [(first, other), (name, split)])
        if record.get("id") is not None:
            self.ids.add(str(record["id"]))
        self.add_fingerprints(fingerprints_of(record), name, split)

    def _keys(self, record: Record) -> Iterator[tuple[str, object]]:
        """Yield the keys that identify the paper exactly, each after the name of its kind."""
        # With its year, since a venue numbers its papers anew each time.
        if record.get("id") is not None:
            yield "id", (str(record["id"]), year_of(record))
        images = record.get(self._view) if self._view in ("pages", "panel") else None
        if record.get("text") or not record.get("pdf"):
            if words := record.get("text") or record.get("abstract"):
                yield "text", (words, images, images and record.get("pdf"))
            return
        # A file that cannot be read fails when it is rendered, with the cause.
        with suppress(OSError, ValueError):
            if Path(str(record["pdf"])).is_file():
                with Path(str(record["pdf"])).open("rb") as file:
                    yield "PDF", hashlib.file_digest(file, "sha256").digest()

    def add_fingerprints(self, fingerprints: dict[str, str], name: str, split: str) -> None:
        self._index.add((name, split), fingerprints.items())

    @property
    def fingerprints(self) -> set[str]:
        """Return the fingerprints of every paper in every split, without a template's."""
        return {fingerprint for fingerprint, _ in self._index.groups()}

    def add_findings(self, record: Record) -> None:
        """Add the record to the leak audit, if it has a decision and is not a test paper."""
        if parse_decision(record.get("decision")) is not None and split_of(record) != "test":
            self._findings.add(record)

    def check(self, remedy: str = "", *, within_decision: bool = False) -> dict[str, Any]:
        """Return the audit for the model's card, or raise an error if the corpus leaks or has a paper in two splits.

        `remedy` is added to the message about a leak, as another way to train.
        """
        for (_, kind), papers in self._index.groups().items():
            if len({split for _, split in papers}) > 1:
                raise _in_two_splits(kind, papers)
        results = self._findings.compare_classes(self._allow)
        leaks = [result for result in results if result["leak"]]
        if not within_decision and (refused := [leak for leak in leaks if not leak["allowed"]]):
            signals = ", ".join(f"{leak['signal']} ({leak['accept']:.2g} and {leak['reject']:.2g})" for leak in refused)
            raise PsError(
                f"the corpus leaks its decisions: accepts and rejects differ in {signals}. A model would learn that, and "
                f"not the papers. ps-audit shows more. Use the versions that were submitted{remedy}, or name each signal "
                f"in {arg('allow')}."
            )
        return {
            "measured": [result["signal"] for result in results if result["p_holm"] is not None],
            "leaks": [leak["signal"] for leak in leaks],
            "leaks_allowed": [] if within_decision else [leak["signal"] for leak in leaks],
        }


def _in_two_splits(kind: str, papers: Iterable[tuple[str, str]]) -> PsError:
    (one, first), *others = papers
    other, second = next(pair for pair in others if pair[1] != first)
    return PsError(f"a paper is in both {first} and {second}: {one} and {other} have the same {kind}. Keep it in one.")
