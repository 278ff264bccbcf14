"""Revising a draft."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ps_tools.api.chatting import as_chats, log_name, results_or_estimate, worker_for
from ps_tools.api.predicting import loaded
from ps_tools.arguments import Range, as_names, require
from ps_tools.llm.chat import Chat
from ps_tools.records.fields import Record
from ps_tools.records.inputs import Input, read_papers
from ps_tools.records.reporting import reported
from ps_tools.records.results import gives_records

if TYPE_CHECKING:
    from ps_tools.models.scorer import Scorer


@gives_records
def revise(
    papers: Input,
    editor: str | Chat,
    *,
    model: "str | Path | Scorer" = "builtin",
    rounds: int = 4,
    section: str | Sequence[str] = (),
    base_rate: float | None = None,
    summary: bool = False,
    device: str | None = None,
    timeout: float | None = None,
) -> Iterator[Record]:
    """Each paper with a `revision`: scored edits to its presentation, and a `patch`. A higher score is not a better paper.

    Args:
        papers: LaTeX sources or markdown files, which are never changed. A PDF gets a patch against its text.
        editor: A chat model, or "agent:COMMAND" for your own coding agent. It sees one anonymized section at a time.
        model: What scores each edit, as for `load_model`.
        rounds: Of edits to each section, from 1 to 4.
        section: Only the sections whose heading holds one of these words, or these families, such as Experiments.
        base_rate: The venue's acceptance rate.
        summary: Give the mean changes by family, round and class, in the place of the papers.
        device: As for `load_model`.
        timeout: Seconds after which a draft's compile fails. By default 120.
    """
    from ps_tools.revisions.revising import USUAL_REPLY_TOKENS, Revising, revise_records
    from ps_tools.revisions.wording import summary_of_revisions

    require("rounds", rounds, Range(1, 4, whole=True))
    (chat,), records, scorer = as_chats(editor), read_papers(papers), loaded(model, device=device)
    with worker_for(chat, log_name("revise", chat.name), USUAL_REPLY_TOKENS) as worker:
        revised = revise_records(records, Revising(worker, scorer, rounds, as_names(section), base_rate, timeout))
        if summary and not chat.dry_run:
            yield from summary_of_revisions(reported(revised))
        else:
            yield from results_or_estimate(revised, [worker], chat)
