"""Read ICLR submissions from OpenReview's notes, whose layout differs from year to year."""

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
    """Return a field of a note's content. API v2 wraps each value, and leaves an object in the place of a removed one."""
    found = (content or {}).get(name)
    found = found.get("value") if isinstance(found, dict) else found
    return None if isinstance(found, dict) else found


def _parts(reply: Record) -> Record:
    return {name: part for name in reply["content"] if (part := value(reply["content"], name)) is not None}


def _is_kind(reply: Record, kind: str) -> bool:
    return any(name.endswith(f"/{kind}") for name in reply.get("invitations") or [reply.get("invitation") or ""])


@dataclass(frozen=True)
class Edition:
    """One year of ICLR on OpenReview."""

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
        if self.is_v2:
            return self.invitation("Submission")
        return self.invitation("submission" if self.year == 2017 else "Blind_Submission")

    def read(self, note: Any, more_replies: list[Record]) -> Record:
        """Return a submission's `record` with the facts that choose its PDF, or else the reason that it is `left_out`."""
        replies = [
            reply for reply in [*(note.details or {}).get("directReplies", []), *more_replies] if not reply.get("ddate")
        ]
        decided = [reply for reply in replies if _is_kind(reply, _DECISION.get(self.year, "Decision"))]
        decided.sort(key=lambda reply: reply.get("tcdate") or 0)
        decision = str(
            (decided and value(decided[-1]["content"], "recommendation" if self.year == 2019 else "decision")) or ""
        )
        state = self._state(note.content, decision, replies)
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

    def _state(self, content: Record, decision: str, replies: list[Record]) -> str:
        """Classify a submission as accept, reject or undecided, or else return the reason to leave it out."""
        venue_id, decision = str(value(content, "venueid") or ""), decision.lower()
        # In v1, `venueid` is the same for accepted and rejected papers.
        state = venue_id.removeprefix(self.venue_id).lower() if self.is_v2 and venue_id else None
        if "desk" in f"{state} {decision}":
            return "desk-rejected"
        is_stub = any(_STUB.fullmatch(str(value(content, name) or "")) for name in ("title", "abstract"))
        if "withdrawn" in f"{state}" or is_stub or any(value(reply.get("content"), "withdrawal") for reply in replies):
            return "withdrawn"
        venue = str(value(content, "venue") or "").lower()
        if "workshop" in (decision or venue):
            return "workshop"
        if state in ("", "/rejected_submission"):
            return "reject" if state else "accept"
        if decision.startswith("conditional accept") or (
            not decision and re.fullmatch(r"iclr \d+(?: conditional.*)?", venue)
        ):
            return "accept"
        if decision:
            return next(
                (word for word in ("accept", "reject") if decision.startswith(word)),
                f"with the decision {decision[:40]!r}",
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
        ids = ids or [author["username"] for author in authors if isinstance(author, dict) and author.get("username")]
        record = {
            "id": note.id,
            "title": " ".join(str(field("title") or "").split()),
            "abstract": field("abstract"),
            "tldr": field("TL;DR", "one-sentence_summary", "TLDR"),
            "venue": "ICLR",
            "year": self.year,
            "authors": [author.get("fullname") if isinstance(author, dict) else author for author in authors],
            "author_ids": ids,
            "ratings": ratings,
        }
        if self.keeps_reviews:
            kinds = ("Meta_Review", _DECISION.get(self.year, "Decision"))
            summing_up = (_parts(reply) for kind in kinds for reply in replies if _is_kind(reply, kind))
            record |= {"human_reviews": list(map(_parts, reviews)), "metareview": next(summing_up, None)}
        return {name: content for name, content in record.items() if content} | (
            {"rating": fmean(ratings)} if ratings else {}
        )


def is_camera_ready(invitation: str | None) -> bool:
    return (invitation or "").rpartition("/-/")[2].lower().startswith("camera_ready")


def _as_list(names: Any) -> list[Any]:
    """Return authors or their ids as a list. Some notes of 2017 hold them in one string."""
    return (
        [part.strip() for part in re.split(r"[,;]", names) if part.strip()]
        if isinstance(names, str)
        else list(names or [])
    )
