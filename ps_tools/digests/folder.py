"""A digest's folder. Each step ends in one atomic write, so a run that dies anywhere is carried on by the next."""

import json
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from pathlib import Path

from ps_tools.errors import PsError, arg
from ps_tools.llm.costs import Costs, Spent
from ps_tools.llm.journal import Journal
from ps_tools.records.atomic import atomic_file, atomic_folder
from ps_tools.records.fields import Record
from ps_tools.records.inputs import read_input
from ps_tools.records.json_files import refuse_newer_format
from ps_tools.records.locks import lock
from ps_tools.records.writing import save_records
from ps_tools.sources.arxiv import Bookmark

FORMAT_VERSION = 1


@dataclass
class State:
    """What a digest remembers between runs."""

    bookmark: Bookmark
    incumbents: list[Record]
    """The papers for the first tournament, kept here only until their ratings are frozen."""
    waiting: list[Record]
    """The announced papers that are in no issue yet."""


def _cost_fields(log: Path) -> Record:
    """Return a log's billed `cost`, which is None if no reply gave one, and its `unconfirmed` dollars."""
    requests = list(Journal(log).requests())
    spent = sum(map(Costs(requests).spent_on, requests), Spent())
    is_priced = not requests or any(entry.get("cost") is not None for entry in requests)
    return {"cost": spent.billed if is_priced else None, "unconfirmed": spent.unconfirmed}


@dataclass(frozen=True)
class Issue:
    """One issue of a digest: its folder, and the log of its paid requests."""

    path: Path
    log: Path

    @property
    def summary(self) -> Record:
        stored = dict(json.loads((self.path / "summary.json").read_bytes()))
        # An older summary holds one sum of both kinds of cost, which its log tells apart.
        return stored if "unconfirmed" in stored or not self.log.is_file() else stored | _cost_fields(self.log)

    @property
    def papers(self) -> list[Record]:
        """List the rated papers in the reader's order, and then the unrated ones."""
        return list(read_input(self.path / "papers.jsonl"))


class Folder:
    """The paths of a digest's files, with the means to load and save them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.incumbents = path / "incumbents.jsonl"
        self.orderings = path / "orderings.jsonl"
        self.ratings = path / "ratings.jsonl"
        self.site = path / "site"
        self._state = path / "state.json"

    def locked(self) -> AbstractContextManager[object]:
        self.path.mkdir(parents=True, exist_ok=True)
        return lock(self.path / ".lock", str(self.path))

    @property
    def issues(self) -> list[Issue]:
        return [
            Issue(path, self.path / "logs" / f"{path.name}.jsonl") for path in sorted(self.path.glob("issues/[0-9]*"))
        ]

    @property
    def log(self) -> Path:
        """Return the log of the coming issue. Each has one, so that no log grows for ever."""
        return self.path / "logs" / f"{len(self.issues) + 1:05}.jsonl"

    def load(self, categories: Sequence[str]) -> State | None:
        """Load the digest's state, or return None for a new digest. Refuse a folder that holds something else."""
        if not self._state.is_file():
            ours = (self.incumbents, self.orderings, self.ratings, self.site, self.path / "issues")
            if taken := next((path for path in ours if path.exists()), None):
                raise PsError(f"{taken} is there without a digest's state.json. Name another {arg('out_dir')}.")
            return None
        try:
            stored = json.loads(self._state.read_bytes())
            refuse_newer_format(stored["format_version"], FORMAT_VERSION, self._state)
            state = State(Bookmark(**stored["bookmark"]), stored["incumbents"], stored["waiting"])
        except (ValueError, KeyError, TypeError):
            raise PsError(f"{self._state} is not a digest's state. Name another {arg('out_dir')}.") from None
        if state.bookmark.categories != categories:
            raise PsError(f"{self.path} follows {', '.join(state.bookmark.categories)}. Name another {arg('out_dir')}.")
        # The last run may have died between its issue and its state.
        done = {paper["id"] for issue in self.issues[-1:] for paper in issue.papers}
        state.waiting = [paper for paper in state.waiting if paper["id"] not in done]
        return state

    def save(self, state: State) -> None:
        with atomic_file(self._state) as file:
            file.write(json.dumps({"format_version": FORMAT_VERSION} | asdict(state)).encode())

    def add_issue(self, papers: Sequence[Record], summary: Record) -> None:
        path = self.path / "issues" / f"{len(self.issues) + 1:05}"
        path.parent.mkdir(exist_ok=True)
        with atomic_folder(path) as made:
            save_records(papers, made / "papers.jsonl")
            (made / "summary.json").write_text(json.dumps(summary | _cost_fields(self.log)), encoding="utf-8")
