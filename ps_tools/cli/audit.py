"""ps-audit."""

from pathlib import Path

import click

from ps_tools.cli import options
from ps_tools.cli.contract import Run, command
from ps_tools.cli.terminal import Table
from ps_tools.records.fields import Record
from ps_tools.records.labels import Skipped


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


@command(
    "ps-audit",
    examples=["ps-audit corpus.jsonl.gz", "ps-audit submissions/ --labels decisions.csv --allow acknowledgments"],
    papers=True,
)
@click.option("--allow", multiple=True, metavar="SIGNAL", help="Report this signal, but do not fail on it. Repeatable.")
@options.labels
@options.jobs
@options.timeout
def main(run: Run, allow: tuple[str, ...], labels: Path | None, jobs: int | None, timeout: float | None) -> None:
    """Check a labelled corpus for shortcuts that give the decision away. Exits 3 on a leak.

    Compares accepts with rejects on named authors, acknowledgments, camera-ready headers and the like. Redaction
    does not cure a camera-ready corpus, so anonymized papers are judged by what their originals held.
    """
    from ps_tools.audit import audit_records

    skipped = Skipped()
    records = run.progress(run.labelled_records(labels), "Auditing")
    allowed = [name.strip() for names in allow for name in names.split(",")]
    results = audit_records(records, allowed, skipped=skipped, jobs=jobs, timeout=timeout)
    run.note_skipped(skipped)
    run.write(results, Table(["Signal", "Accepts", "Rejects", "Holm p", ""], _rows))
    if leaks := [result["signal"] for result in results if result["leak"] and not result["allowed"]]:
        run.note(
            f"the corpus leaks through {', '.join(leaks)}. Use the same version, from before the decision, of every paper."
        )
        run.check_found = True


if __name__ == "__main__":
    main(prog_name=main.name)
