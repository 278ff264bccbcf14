"""What ps-audit does: look for signals that tell accepts from rejects without reading the paper."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ps_tools.errors import PaperError, PsError, arg
from ps_tools.papers.marks import without_outdated
from ps_tools.papers.render import has_body, render_record
from ps_tools.parallel.mapping import map_records
from ps_tools.records.fields import Record, has_failed, listed, lookup, parse_decision, parse_number
from ps_tools.records.labels import Skipped, labelled, require_both_classes
from ps_tools.stats.bootstrap import holm
from ps_tools.stats.differences import SIGNIFICANCE, difference


class Signal(NamedTuple):
    """A property of a paper that the audit compares: present or absent (a share), or a quantity."""

    is_share: bool = True
    can_leak: bool = True


SIGNALS = {
    "latex_source": Signal(),
    "author_names": Signal(),
    "affiliation_before_abstract": Signal(),
    "acknowledgments": Signal(),
    "affiliation_in_acknowledgments": Signal(),
    "github_in_abstract": Signal(),
    "camera_ready_header": Signal(),
    "introduction_height": Signal(is_share=False),
    "failed": Signal(),
    # Accepted papers really are longer, and a model may know it.
    "words": Signal(is_share=False, can_leak=False),
}


def audit_records(
    records: Iterable[Record],
    allow: Collection[str] = (),
    *,
    skipped: Skipped | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
) -> list[Record]:
    """Compare accepts with rejects, and return one record for each signal.

    A raw paper is inspected as it is. An anonymized one is judged by its `found` field.
    """
    require_signals(allow)
    skipped = Skipped() if skipped is None else skipped
    findings = Findings()
    decided = map(without_outdated, _with_decisions(records, skipped))
    for record in map_records(_findings, decided, "audit", jobs=jobs, timeout=timeout, isolate=_is_raw):
        if lookup(record, "error.code") == "no_findings":
            raise PsError(f"{record.get('id')}: {record['error']['message']}.")
        findings.add(record)
    outcomes = findings.outcomes
    if not outcomes and not skipped.total:
        return []
    require_both_classes(sum(outcomes), len(outcomes) - sum(outcomes), 1, "an audit", skipped)
    return findings.compare_classes(allow)


def require_signals(names: Collection[str]) -> None:
    """Raise an error if any of the names is not in `SIGNALS`."""
    if unknown := set(names) - SIGNALS.keys():
        raise PsError(f"{arg('allow')}: no signal is called {min(unknown)!r}. They are: {', '.join(SIGNALS)}.")


class Findings:
    """The signal values and decisions of the papers that have been audited."""

    def __init__(self) -> None:
        self._rows: list[list[float]] = []
        self.outcomes: list[bool] = []
        self._redacted = 0

    def add(self, record: Record) -> None:
        found = record["found"] if isinstance(record.get("found"), dict) else {}
        found = {"failed": True} if has_failed(record) else found | {"failed": False}
        self._redacted += "pages" in found and "camera_ready_header" not in found
        self._rows.append([_number_or_nan(found.get(name)) for name in SIGNALS])
        self.outcomes.append(bool(parse_decision(record["decision"])))

    def compare_classes(self, allow: Collection[str]) -> list[Record]:
        """Test each signal for a difference between accepts and rejects, with Holm's correction."""
        if self._redacted and "camera_ready_header" not in allow:
            raise PsError(
                f"{self._redacted:,} redacted PDFs do not tell whether their originals were camera-ready. Give the "
                f"originals or the records that ps-anonymize wrote, or go on unchecked with {arg('allow')} camera_ready_header."
            )
        values, accepted = np.array(self._rows).reshape(-1, len(SIGNALS)), np.array(self.outcomes, bool)
        results = [_compare_signal(name, values[:, column], accepted) for column, name in enumerate(SIGNALS)]
        tested = [result for result in results if result["p"] is not None and SIGNALS[result["signal"]].can_leak]
        for result, p in zip(tested, holm(np.array([result["p"] for result in tested])).tolist(), strict=True):
            result |= {"p_holm": p, "leak": result["large"] and p < SIGNIFICANCE}
        return [result | {"allowed": result["signal"] in allow} for result in results]


def _with_decisions(records: Iterable[Record], skipped: Skipped) -> Iterator[Record]:
    """Yield the records that have a decision.

    Failed records are included: if more rejects fail than accepts, the rest of the corpus is biased.
    """
    for record in records:
        if has_failed(record) and parse_decision(record.get("decision")) is not None:
            yield record
        else:
            yield from (usable for usable, _ in labelled([record], skipped))


def _is_raw(record: Record) -> bool:
    return has_body(record) and not isinstance(record.get("found"), dict)


def _findings(record: Record) -> Record:
    if not isinstance(record.get("found"), dict):
        if any(record.get(str(name)) for name in listed(record, "anonymized") if name != "title"):
            raise PaperError("no_findings", "it is anonymized but has lost its `found`. Audit the original records")
        record = render_record(record)
    return {"decision": record["decision"], "found": record["found"]}


def _number_or_nan(value: object) -> float:
    number = float(value) if isinstance(value, bool) else parse_number(value)
    return np.nan if number is None else number


def _compare_signal(name: str, values: np.ndarray, accepted: np.ndarray) -> Record:
    measured = ~np.isnan(values)
    counts = {"n_accept": int((measured & accepted).sum()), "n_reject": int((measured & ~accepted).sum())}
    result: Record = {"signal": name, "accept": None, "reject": None, "leak": False, **counts}
    result |= {"auc": None, "large": False, "p": None, "p_holm": None}
    if all(counts.values()):
        gap = difference(values[measured], accepted[measured], SIGNALS[name].is_share)
        result |= {
            "accept": gap.accept,
            "reject": gap.reject,
            "auc": gap.auc,
            "large": gap.is_large,
            "p": gap.p,
        }
    return result
