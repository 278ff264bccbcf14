"""Revising a draft."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from ps_tools.api.chatting import as_chats, log_name, results_or_estimate, worker_for
from ps_tools.api.predicting import as_scorer
from ps_tools.llm.chat import Chat
from ps_tools.options.declaring import Call, Option, as_names, operand
from ps_tools.options.shared import LOCAL_MODEL, BaseRate, Device, Input, Timeout
from ps_tools.options.values import count
from ps_tools.records.fields import Record
from ps_tools.records.inputs import read_papers
from ps_tools.records.reporting import reported
from ps_tools.records.results import gives_records

if TYPE_CHECKING:
    from ps_tools.models.scorer import Scorer


@gives_records
def revise(
    papers: Annotated[
        Input, operand("LaTeX sources or markdown files, which are never changed. A PDF gets a patch against its text.")
    ],
    editor: Annotated[
        str | Chat,
        Option(
            "A chat model, a .gguf file, or agent:COMMAND for your coding agent. It sees one anonymized section at a time.",
            metavar="NAME",
        ),
    ],
    *,
    model: Annotated[
        "str | Path | Scorer",
        Option(
            "The model that scores each edit: a name from ps-score --list-models, a hub name, a model's folder or a .gguf file.",
            metavar="NAME",
        ),
    ] = "builtin",
    rounds: Annotated[int, Option("How many rounds of edits each section gets, at most 4.", count(1, 4))] = 4,
    section: Annotated[
        str | Sequence[str],
        Option(
            "Edit only the sections with this word in their heading, or of this family, such as Experiments.",
            metavar="WORD",
            repeatable=True,
        ),
    ] = (),
    base_rate: BaseRate = None,
    summary: Annotated[
        bool, Option("Give the mean changes by family, round and class, in the place of the papers.")
    ] = False,
    device: Device = None,
    timeout: Timeout = None,
) -> Iterator[Record]:
    """Add to each paper a `revision`: scored edits to its presentation, and a `patch`. A higher score is not a better paper."""
    call = Call(revise, locals())
    from ps_tools.revisions.revising import USUAL_REPLY_TOKENS, Revising, revise_records
    from ps_tools.revisions.wording import summary_of_revisions

    (chat,), records, scorer = as_chats(editor), read_papers(papers), as_scorer(model, **call.given(LOCAL_MODEL))
    with worker_for(chat, log_name("revise", chat.name), USUAL_REPLY_TOKENS) as worker:
        revised = revise_records(records, Revising(worker, scorer, rounds, as_names(section), base_rate, timeout))
        if summary and not chat.dry_run:
            yield from summary_of_revisions(reported(revised))
        else:
            yield from results_or_estimate(revised, [worker], chat)
