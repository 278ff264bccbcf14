"""How each year of ICLR is kept on OpenReview, and what a submission's note says."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from statistics import fmean
from typing import Any

from ps_tools.errors import PsError, arg
from ps_tools.records.fields import Record

FIRST_YEAR = 2017
# For a paper whose decision note is not shown. Where the day is in doubt, these are the earlier one.
_DECIDED = {
    **{2017: "2017-02-06", 2018: "2018-01-29", 2019: "2018-12-13", 2020: "2019-12-19", 2021: "2021-01-07"},
    **{2022: "2022-01-20", 2023: "2023-01-20", 2024: "2024-01-16", 2025: "2025-01-22", 2026: "2026-01-22"},
}
_DECISION = {2017: "acceptance", 2018: "Acceptance_Decision", 2019: "Meta_Review"}
_STUB = re.compile(
    r"\W*(?:(?:(?:this |the )?(?:paper|submission) (?:is |was |has been )?)?withdrawn?|n/?a)\W*", re.IGNORECASE
)
_LEADING_NUMBER = re.compile(r"\s*(\d+(?:\.\d+)?)")


def value(content: dict[str, Any] | None, name: str) -> Any:
    """API v2 wraps each value, and marks a removed one with an object."""
    found = (content or {}).get(name)
    found = found.get("value") if isinstance(found, dict) else found
    return None if isinstance(found, dict) else found


def _parts(reply: Record) -> Record:
    return {name: part for name in reply["content"] if (part := value(reply["content"], name)) is not None}


def _is_kind(reply: Record, kind: str) -> bool:
    return any(name.endswith(f"/{kind}") for name in reply.get("invitations") or [reply.get("invitation") or ""])


@dataclass(frozen=True)
class Edition:
    year: int
    keeps_reviews: bool = False

    def __post_init__(self) -> None:
        latest = datetime.now(UTC).year + 1
        if not FIRST_YEAR <= self.year <= latest:
            raise PsError(f"ICLR {self.year} is not on OpenReview. Give a {arg('year')} from {FIRST_YEAR} to {latest}.")

    @property
    def is_v2(self) -> bool:
        return self.year >= 2024

    @property
    def venue_id(self) -> str:
        return f"ICLR.cc/{self.year}/{'conference' if self.year == 2017 else 'Conference'}"

    def invitation(self, kind: str) -> str:
        return f"{self.venue_id}/-/{kind}"

    @property
    def submissions(self) -> str:
        return self.invitation(
            "Submission" if self.is_v2 else "submission" if self.year == 2017 else "Blind_Submission"
        )

    def read(self, note: Any, more_replies: list[Record]) -> Record:
        """The paper's `record`, with what the choice of its PDF needs; or why it is `left_out`."""
        replies = [
            reply for reply in [*(note.details or {}).get("directReplies", []), *more_replies] if not reply.get("ddate")
        ]
        decided = [reply for reply in replies if _is_kind(reply, _DECISION.get(self.year, "Decision"))]
        decided.sort(key=lambda reply: reply.get("tcdate") or 0)
        said = str(
            (decided and value(decided[-1]["content"], "recommendation" if self.year == 2019 else "decision")) or ""
        )
        state = self._state(note.content, said, replies)
        if state not in ("accept", "reject", "undecided"):
            return {"left_out": state}
        # No year's decisions have come before December.
        day = _DECIDED.get(self.year, f"{self.year - 1}-12-01")
        usual = datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp() * 1000
        return {
            "record": self._record(note, replies) | ({} if state == "undecided" else {"decision": state}),
            "decided_at": None if state == "undecided" else (decided and decided[0].get("tcdate")) or usual,
            "current_pdf": value(note.content, "pdf"),
            "has_camera_ready": any(map(is_camera_ready, getattr(note, "invitations", None) or [])),
        }

    def _state(self, content: Record, said: str, replies: list[Record]) -> str:
        venue_id, said = str(value(content, "venueid") or ""), said.lower()
        # In v1, `venueid` is the same for accepted and rejected papers.
        state = venue_id.removeprefix(self.venue_id).lower() if self.is_v2 and venue_id else None
        if "desk" in f"{state} {said}":
            return "desk-rejected"
        is_stub = any(_STUB.fullmatch(str(value(content, name) or "")) for name in ("title", "abstract"))
        if "withdrawn" in f"{state}" or is_stub or any(value(reply.get("content"), "withdrawal") for reply in replies):
            return "withdrawn"
        venue = str(value(content, "venue") or "").lower()
        if "workshop" in (said or venue):
            return "workshop"
        if state in ("", "/rejected_submission"):
            return "reject" if state else "accept"
        if said.startswith("conditional accept") or (not said and re.fullmatch(r"iclr \d+(?: conditional.*)?", venue)):
            return "accept"
        if said:
            return next(
                (word for word in ("accept", "reject") if said.startswith(word)), f"with the decision {said[:40]!r}"
            )
        if not self.is_v2 and re.search(r"oral|poster|spotlight|notable|submitted", venue):
            return "reject" if "submitted" in venue else "accept"
        return "undecided"

    def _record(self, note: Any, replies: list[Record]) -> Record:
        def field(*names: str) -> Any:
            return next(filter(None, (value(note.content, name) for name in names)), None)

        reviews = [
            reply for reply in replies if _is_kind(reply, "official/review" if self.year == 2017 else "Official_Review")
        ]
        scores = (
            value(review["content"], "recommendation" if self.year in (2022, 2023) else "rating") for review in reviews
        )
        ratings = [float(found[1]) for score in scores if (found := _LEADING_NUMBER.match(str(score)))]
        authors, ids = (_as_list(field(*names)) for names in (["authors"], ["authorids", "author_emails"]))
        ids = ids or [each["username"] for each in authors if isinstance(each, dict) and each.get("username")]
        record = {
            "id": note.id,
            "title": " ".join(str(field("title") or "").split()),
            "abstract": field("abstract"),
            "tldr": field("TL;DR", "one-sentence_summary", "TLDR"),
            "venue": "ICLR",
            "year": self.year,
            "authors": [each.get("fullname") if isinstance(each, dict) else each for each in authors],
            "author_ids": ids,
            "ratings": ratings,
        }
        if self.keeps_reviews:
            kinds = ("Meta_Review", _DECISION.get(self.year, "Decision"))
            summing_up = (_parts(reply) for kind in kinds for reply in replies if _is_kind(reply, kind))
            record |= {"human_reviews": list(map(_parts, reviews)), "metareview": next(summing_up, None)}
        return {name: each for name, each in record.items() if each} | ({"rating": fmean(ratings)} if ratings else {})


def is_camera_ready(invitation: str | None) -> bool:
    return (invitation or "").rpartition("/-/")[2].lower().startswith("camera_ready")


def _as_list(given: Any) -> list[Any]:
    """Some notes of 2017 have one string."""
    return (
        [part.strip() for part in re.split(r"[,;]", given) if part.strip()]
        if isinstance(given, str)
        else list(given or [])
    )
