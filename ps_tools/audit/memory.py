"""Find out whether a judge remembers papers' outcomes, as ps-audit --memory does."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ps_tools.audit import cues
from ps_tools.errors import PaperError, PsError, arg
from ps_tools.llm.questions import Question
from ps_tools.llm.session import Session
from ps_tools.models.chat_input import show
from ps_tools.models.prompted import PromptedScorer
from ps_tools.models.scorer import Paper
from ps_tools.papers.render import has_body, with_clean_summary, with_summary_from_text, with_view
from ps_tools.parallel.mapping import map_records
from ps_tools.parallel.threads import prefetch
from ps_tools.progress import log
from ps_tools.records.fields import API, Record, edition_of, has_failed, parse_decision
from ps_tools.records.labels import Skipped, group_of, labelled, require_both_classes
from ps_tools.stats import Bools
from ps_tools.stats.bootstrap import holm
from ps_tools.stats.claims import claims_p, recognition_p, rouge_l
from ps_tools.stats.differences import SIGNIFICANCE
from ps_tools.stats.exact import wilson_interval

PER_CLASS = 100
SIGNALS = (*cues.CUES, "abstract_completion", "recognition")
MIN_MEMORY_ACCURACY = 0.7
"""Claimed memories must be this accurate to count. They may be guesses, and the best judges measured guess 66% right."""
MIN_RECITED_ROUGE = 0.5
"""The ROUGE-L from which an abstract counts as recited."""
_FEW_PAPERS = 50


@dataclass(frozen=True)
class _SampledPaper:
    paper: Paper
    opening: str
    accepted: bool
    called_accept: bool | None
    """The judge's ordinary call, if the record has it."""
    group: object = None


def audit_memory(
    records: Iterable[Record],
    session: Session,
    allowed: Sequence[str] = (),
    *,
    per_class: int = PER_CLASS,
    by: str | None = None,
    seed: int = 42,
    skipped: Skipped | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
) -> list[Record]:
    """Return one record for each of `SIGNALS`, from a sample with as many accepts as rejects of each venue and year."""
    if unknown := set(allowed) - set(SIGNALS):
        raise PsError(f"{arg('allow')} {min(unknown)}: with {arg('memory')}, the signals are {', '.join(SIGNALS)}.")
    skipped = Skipped() if skipped is None else skipped
    papers = _sample(records, session.client.model, per_class, seed, skipped, jobs, timeout, by)
    if not papers:
        return []
    if by and all(probed.group is None for probed in papers):
        raise PsError(f"{arg('by')}: no record has the field `{by}`.")
    scorer = PromptedScorer(session, view="abstract")
    tasks = [(probed, signal, _question(scorer, probed, signal)) for probed in papers for signal in SIGNALS]
    for _, _, question in tasks:
        if question:
            session.plan(question)
    if session.dry_run:
        return []
    replies = list(prefetch(lambda task: _probe(session, *task), tasks, session.at_once))
    results: list[Record] = []
    for group in sorted({probed.group for probed in papers}, key=str):
        members = [place for place, probed in enumerate(papers) if probed.group == group]
        answers = {
            signal: [replies[place * len(SIGNALS) + offset] for place in members]
            for offset, signal in enumerate(SIGNALS)
        }
        accepted = np.array([papers[place].accepted for place in members])
        results += [
            ({"by": by, by: group} if by else {}) | result for result in _signal_results(answers, accepted, seed)
        ]
    tested = [result for result in results if result["p"] is not None]
    for result, p in zip(tested, holm(np.array([result["p"] for result in tested])).tolist(), strict=True):
        result |= {"p_holm": p, "leak": bool(result["large"] and p < SIGNIFICANCE)}
    return [result | {"judge": session.client.model, "allowed": result["signal"] in allowed} for result in results]


def _question(scorer: PromptedScorer, probed: _SampledPaper, signal: str) -> Question | None:
    """Build a signal's question, or return None if the record answers it or lacks its cue."""
    if signal == "recognition":
        question = scorer.question("score", show(probed.paper, "abstract", None, ""))
        return replace(question, takes_a_cut=True) if probed.called_accept is None else None
    if signal == "abstract_completion":
        return cues.completion_question(probed.paper)
    if signal == "continuation" and not probed.opening:
        return None
    return cues.recall_question(signal, probed.paper, probed.opening)


def _probe(session: Session, probed: _SampledPaper, signal: str, question: Question | None) -> object:
    """Return a signal's value for one paper, its `PaperError`, or None if it cannot be asked."""
    if not question:
        return probed.called_accept if signal == "recognition" else None
    if error := (answer := session.ask(question)).error:
        if error.code == "over_budget":
            raise PsError(f"the audit is not finished: {error}. Nothing paid for is lost.")
        return error
    if signal == "abstract_completion":
        return rouge_l(cues.words_of(answer.value), cues.words_of(probed.paper.abstract))
    return answer.value.accepts if signal == "recognition" else answer.value


def require_enough_answers(results: Sequence[Record]) -> None:
    """Raise an error if most questions failed, and warn if some failed or few papers were asked about.

    A judge that cannot answer must not pass for one that does not remember.
    """
    if failures := [result for result in results if result["unanswered"]]:
        unanswered, answered = (sum(result[name] for result in results) for name in ("unanswered", "n"))
        problem = f"{unanswered:,} of {unanswered + answered:,} questions got no usable reply"
        cause = f"One of them: {failures[-1]['last_error']['message']}."
        if unanswered > answered:
            raise PsError(f"{problem}, so nothing can be said. {cause}")
        log.warning(f"{problem}, and are left out. {cause}")
    if results and (asked := max(result["n"] for result in results)) < _FEW_PAPERS:
        log.warning(
            f"only {asked} papers were asked about, so a memory may go unseen. "
            "The sample takes as many accepts as rejects from each venue and year."
        )


def _sample(
    records: Iterable[Record],
    judge: str,
    per_class: int,
    seed: int,
    skipped: Skipped,
    jobs: int | None,
    timeout: float | None,
    by: str | None,
) -> list[_SampledPaper]:
    """Draw a balanced sample, seeded by each paper's id, so that a larger one asks only about its new papers."""
    drawn: dict[tuple[str, bool], dict[bytes, Record]] = defaultdict(dict)
    for record, accepted in labelled(records, skipped):
        name = record.get("id") or record.get("title")
        is_by_judge = str(record.get("model")) in (API + judge + view for view in ("", ":abstract", ":pages", ":panel"))
        stratum = drawn[edition_of(record), accepted]
        stratum[hashlib.sha256(ascii((seed, name)).encode()).digest()] = record | {
            "accepted": accepted,
            "called": parse_decision(record.get("prediction")) if is_by_judge else None,
        }
        if len(stratum) > per_class:
            del stratum[max(stratum)]
    if not drawn and not skipped.total:
        return []
    totals = [
        sum(len(stratum) for (_, accepted), stratum in drawn.items() if accepted == side) for side in (True, False)
    ]
    require_both_classes(totals[0], totals[1], 1, "the audit", skipped)
    pairs = sorted(
        (place, edition, pair)
        for edition in {edition for edition, _ in drawn}
        for place, pair in enumerate(zip(*(sorted(drawn[edition, side]) for side in (True, False)), strict=False))
    )
    if not pairs:
        raise PsError(
            "no venue and year has both accepts and rejects, so a judge could tell them by their age. Add some."
        )
    chosen = (
        drawn[edition, side][key]
        for _, edition, pair in pairs[:per_class]
        for side, key in zip((True, False), pair, strict=True)
    )
    papers = []
    for record in map_records(_with_clean_summary, chosen, "audit", jobs=jobs, timeout=timeout, isolate=has_body):
        if has_failed(record):
            skipped.add(f"that could not be read ({record['error']['code']})")
            continue
        opening, paper = cues.opening_sentence(Paper.shown(record).text), Paper.shown(record | {"text": None})
        papers.append(
            _SampledPaper(
                replace(paper, year=None),
                opening,
                record["accepted"],
                record["called"],
                group_of(record, by) if by else None,
            )
        )
    accepts = sum(probed.accepted for probed in papers)
    require_both_classes(accepts, len(papers) - accepts, 1, "the audit", skipped)
    return papers


def _with_clean_summary(record: Record) -> Record:
    """Anonymize the record's title and abstract, which are what ps-judge shows, or else take those of its text."""
    record = with_clean_summary(with_summary_from_text(with_view(record)))
    if not record.get("title") or not record.get("abstract"):
        raise PaperError("no_title_or_abstract", "the cues need both")
    return record


def _share_with_interval(name: str, hits: Bools) -> Record:
    return {name: float(hits.mean()) if len(hits) else None, f"{name}_ci": wilson_interval(int(hits.sum()), len(hits))}


def _balanced_accuracy(right: Bools, accepted: Bools) -> float | None:
    return float(right[accepted].mean() + right[~accepted].mean()) / 2 if 0 < accepted.sum() < len(accepted) else None


def _signal_results(answers: dict[str, list[object]], accepted: Bools, seed: int) -> Iterator[Record]:
    """Yield each signal's result. The cues must come first, since they decide which papers count as recognized."""
    recognized = np.zeros(len(accepted), bool)
    for signal, replies in answers.items():
        errors = [answer for answer in replies if isinstance(answer, PaperError)]
        asked = np.array([answer is not None and not isinstance(answer, PaperError) for answer in replies])
        values, truth = np.array([answer for answer, ok in zip(replies, asked, strict=True) if ok]), accepted[asked]
        if signal in cues.CUES:
            claimed = values.astype(str) != "unknown"
            recognized[asked] |= claimed
            figures = _claim_figures(
                claimed, values.astype(str) == "accept", values.astype(str) == "reject", truth, seed
            )
        elif signal == "abstract_completion":
            figures = {"rouge_l": float(values.mean()) if len(values) else None}
            figures |= _share_with_interval("recited", values >= MIN_RECITED_ROUGE)
        else:
            figures = _recognition_figures(recognized[asked], values.astype(bool) == truth, truth, seed)
        result = {"signal": signal, "n": int(asked.sum()), "unanswered": len(errors)}
        result |= {"p": None, "p_holm": None, "large": False, "leak": False} | figures
        yield result | ({"last_error": {"code": errors[-1].code, "message": errors[-1].message}} if errors else {})


def _claim_figures(claimed: Bools, claimed_accept: Bools, claimed_reject: Bools, accepted: Bools, seed: int) -> Record:
    """Measure how often the judge claims to remember an outcome, and how often it is then right."""
    right = np.where(accepted, claimed_accept, claimed_reject)
    figures = (
        {"claims": int(claimed.sum())}
        | _share_with_interval("claim_rate", claimed)
        | _share_with_interval("accuracy_when_claimed", right[claimed])
    )
    figures |= {"balanced_accuracy_when_claimed": _balanced_accuracy(right[claimed], accepted[claimed])}
    figures |= _share_with_interval("accept_share_when_claimed", claimed_accept[claimed])
    if not claimed.any():
        return figures
    # Plain accuracy, since a judge may know only the accepted papers, which were published.
    large = figures["accuracy_when_claimed"] >= MIN_MEMORY_ACCURACY
    return figures | {"p": claims_p(claimed_accept | claimed_reject, claimed_accept, accepted, seed), "large": large}


def _recognition_figures(recognized: Bools, right: Bools, accepted: Bools, seed: int) -> Record:
    """Compare the judge's accuracy on the papers that it recognized with its accuracy on the others."""
    figures: Record = {}
    for name, among in (("recognized", recognized), ("unrecognized", ~recognized)):
        figures |= {f"n_{name}": int(among.sum())} | _share_with_interval(f"accuracy_{name}", right[among])
        figures[f"balanced_accuracy_{name}"] = _balanced_accuracy(right[among], accepted[among])
    if not 0 < recognized.sum() < len(recognized):
        return figures
    large = figures["accuracy_recognized"] > figures["accuracy_unrecognized"]
    return figures | {"p": recognition_p(recognized, right, accepted, seed), "large": large}
