"""ps-audit."""

from pathlib import Path
from typing import Any

import click

from ps_tools.cli import options
from ps_tools.cli.chat_options import ESTIMATE_TABLE, chat_options, log_name, sessions_for
from ps_tools.cli.contract import Run, command
from ps_tools.cli.terminal import Table
from ps_tools.errors import PsError
from ps_tools.records.fields import API, Record
from ps_tools.records.labels import Skipped

_FEW_PAPERS = 50


def _rows(result: Record) -> list[list[str]]:
    name = result["signal"]
    if result["accept"] is None:
        return [[name, "", "", "", "not measurable"]]
    style = {"words": ",.0f", "introduction_height": ".3f"}.get(name, ".1%")
    if result["leak"]:
        verdict = "leak, allowed" if result["allowed"] else "LEAK"
    elif result["p_holm"] is None:
        verdict = "never a leak"
    else:
        verdict = "could be chance" if result["large"] else "ok"
    p = "" if result["p_holm"] is None else f"{result['p_holm']:.2g}"
    return [[name, f"{result['accept']:{style}}", f"{result['reject']:{style}}", p, verdict]]


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.0%}"


def _memory_rows(result: Record) -> list[list[str]]:
    name = result["signal"]
    if not result["n"]:
        return [[name, "0", "no reply was usable" if result["unanswered"] else "needs full texts", "", ""]]
    if name == "abstract_completion":
        found = f"ROUGE-L {result['rouge_l']:.3f}; {_share(result['recited'])} recited"
    elif name == "recognition":
        sides = ("recognized", "unrecognized")
        found = "; ".join(
            f"{_share(result[f'accuracy_{side}'])} right on {result[f'n_{side}']} {side}" for side in sides
        )
    elif result["claims"]:
        right, balanced = (_share(result[f"{kind}accuracy_when_claimed"]) for kind in ("", "balanced_"))
        found = f"claims {_share(result['claim_rate'])}; {right} right"
        found += f", {balanced} balanced" * (result["balanced_accuracy_when_claimed"] is not None)
    else:
        found = "claims none"
    if result["leak"]:
        verdict = "remembers, allowed" if result["allowed"] else "REMEMBERS"
    else:
        verdict = "" if result["p"] is None else "could be chance" if result["large"] else "ok"
    return [[name, str(result["n"]), found, "" if result["p_holm"] is None else f"{result['p_holm']:.2g}", verdict]]


_MEMORY_TABLE = Table(
    ["Cue", "Papers", "Found", "Holm p", ""],
    _memory_rows,
    lambda _: ["A judge can know an outcome without saying so: also read auc_given_rating in ps-eval."],
)


def _report_memory(run: Run, results: list[Record], judge: str) -> None:
    failures = [result for result in results if result["unanswered"]]
    if failures:
        unanswered, answered = (sum(result[name] for result in results) for name in ("unanswered", "n"))
        problem = f"{unanswered:,} of {unanswered + answered:,} questions got no usable reply"
        cause = f"One of them: {failures[-1]['last_error']['message']}."
        # A judge that cannot answer must not pass for one that does not remember.
        if unanswered > answered:
            raise PsError(f"{problem}, so nothing can be said. {cause}")
        run.note(f"warning: {problem}, and are left out. {cause}")
    if results and (asked := max(result["n"] for result in results)) < _FEW_PAPERS:
        run.note(
            f"warning: only {asked} papers were asked about, so a memory may go unseen. "
            "The sample takes as many accepts as rejects from each venue and year."
        )
    run.write(results, _MEMORY_TABLE)
    if leaks := [result["signal"] for result in results if result["leak"] and not result["allowed"]]:
        run.note(f"{judge} remembers outcomes, by {', '.join(leaks)}. Measure it on papers decided after its training.")
        run.check_found = True


@command(
    "ps-audit",
    examples=[
        "ps-audit corpus.jsonl.gz",
        "ps-audit submissions/ --labels decisions.csv --allow acknowledgments",
        "ps-audit test.jsonl --memory deepseek/deepseek-v4-pro --max-cost 1",
    ],
    papers=True,
)
@click.option("--allow", multiple=True, metavar="SIGNAL", help="Report this signal, but do not fail on it. Repeatable.")
@click.option("--memory", metavar="NAME", help="Audit this chat model instead: does it remember the papers' outcomes?")
@click.option(
    "--per-class",
    type=click.IntRange(1, 100_000),
    default=100,
    metavar="N",
    help="For --memory: the accepts, and the rejects, to ask about.",
)
@options.labels
@options.jobs
@options.timeout
@chat_options
def main(
    run: Run,
    allow: tuple[str, ...],
    memory: str | None,
    per_class: int,
    labels: Path | None,
    jobs: int | None,
    timeout: float | None,
    **chat: Any,
) -> None:
    """Check a labelled corpus for shortcuts that give the decision away. Exits 3 on a leak.

    Compares accepts with rejects on named authors, acknowledgments, camera-ready headers and the like. Redaction
    does not cure a camera-ready corpus, so anonymized papers are judged by what their originals held.

    --memory NAME sends the titles, abstracts and opening sentences of a sample to a chat server, as ps-judge does,
    and exits 3 if the model remembers their outcomes. The options from --base-url on are for that.
    """
    skipped, allowed = Skipped(), [name.strip() for names in allow for name in names.split(",")]
    if memory is not None:
        from ps_tools.audit.memory import audit_memory

        records, judge = run.labelled_records(labels), memory.removeprefix(API)
        with sessions_for(run, [judge], log_name("memory", judge), chat, doing="Asking") as sessions:
            (session,) = sessions.values()
            results = audit_memory(
                records,
                session,
                allowed,
                per_class=per_class,
                seed=run.seed,
                skipped=skipped,
                jobs=jobs,
                timeout=timeout,
            )
        run.note_skipped(skipped)
        if chat["dry_run"]:
            run.write([session.estimate()], ESTIMATE_TABLE)
        else:
            _report_memory(run, results, judge)
        return
    options.refuse(["per_class", *chat], "--memory")
    from ps_tools.audit.corpus import audit_records

    records = iter(run.progress(run.labelled_records(labels), "Auditing"))
    results = audit_records(records, allowed, skipped=skipped, jobs=jobs, timeout=timeout)
    run.note_skipped(skipped)
    run.write(results, Table(["Signal", "Accepts", "Rejects", "Holm p", ""], _rows))
    if leaks := [result["signal"] for result in results if result["leak"] and not result["allowed"]]:
        run.note(
            f"the corpus leaks through {', '.join(f'`{name}`' for name in leaks)}. Use the same version, from before "
            "the decision, of every paper, or let a signal pass with --allow."
        )
        run.check_found = True


if __name__ == "__main__":
    main(prog_name=main.name)
