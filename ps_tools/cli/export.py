"""ps-export."""

from collections.abc import Iterator
from pathlib import Path

import click

from ps_tools.cli import options
from ps_tools.cli.contract import Run, command
from ps_tools.cli.terminal import Table
from ps_tools.records.fields import Record
from ps_tools.records.labels import Skipped


def _rows(card: Record) -> Iterator[list[str]]:
    yield ["model", f"{card['name']} in {card['file']} ({card['bytes'] / 1e6:,.0f} MB)"]
    if card["projector"]:
        yield ["projector", f"{card['projector']}: keep it beside the model"]
    if check := card["results"].get("export_check"):
        yield [
            "check",
            f"{'passed' if check['passed'] else 'FAILED'} on {check['n']:,} papers, at a tolerance of {check['tolerance']:g}",
        ]
        yield ["change in log-odds", f"largest {check['largest_change']:.4f}, mean {check['mean_change']:.4f}"]
        yield ["rank correlation", "-" if check["rank_correlation"] is None else f"{check['rank_correlation']:.4f}"]
        yield ["flipped decisions", str(check["flipped"])]
        yield [
            "calibration",
            f"refitted: τ {card['calibration']['temperature']:.3g}" if check["recalibrated"] else "as it was",
        ]
    else:
        yield ["check", "none: --check RECORDS measures how far the scores moved"]


@command(
    "ps-export",
    examples=[
        "ps-export iclr-text-3b model.gguf",
        "ps-export my-model model.gguf --quant q8_0 --check validation.jsonl",
    ],
    papers=True,
    operands="MODEL FILE.gguf",
)
@click.option(
    "--quant",
    type=click.Choice(["f32", "f16", "q8_0", "q4_k_m"], case_sensitive=False),
    default="f16",
    help="The smaller ones move scores enough to reorder papers: use them with --check.",
)
@click.option(
    "--check",
    type=click.Path(exists=True, path_type=Path),
    metavar="RECORDS",
    help="Score these papers with both models. Their decisions, if any, refit the temperature.",
)
@click.option(
    "--tolerance", type=options.Number(0), default=0.1, help="Exit 3 if --check finds a larger change in log-odds."
)
@options.labels
@options.view
@options.device
@click.option(
    "--llama-cpp",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="Take the converter from this llama.cpp folder, and not through pip.",
)
def main(
    run: Run,
    quant: str,
    check: Path | None,
    tolerance: float,
    labels: Path | None,
    view: str | None,
    device: str,
    llama_cpp: Path | None,
) -> None:
    """Write a model as a GGUF file, which ps-score runs offline without torch.

    MODEL is a folder from ps-train, a hub name or an alias. The file holds the model's prompt, view and
    calibration. A vision model also gets a projector, mmproj-FILE.gguf. The card is written as one record.
    """
    if labels and not check:
        raise click.UsageError("--labels belongs to --check.")
    from ps_tools.models.export import export_model
    from ps_tools.records.labels import join_labels

    model, target = run.inputs
    papers = run.side_records(check) if check else None
    if papers and labels:
        papers = join_labels(papers, run.side_records(labels), ["split"])
    skipped = Skipped()
    with run.steps("Checking") as step_done:
        card = export_model(
            model,
            Path(target),
            quant,
            view=view,
            llama_cpp=llama_cpp,
            check=papers,
            tolerance=tolerance,
            device=device,
            skipped=skipped,
            note=run.note,
            step_done=step_done,
        )
    run.note_skipped(skipped)
    if (checked := card["results"].get("export_check")) and not checked["passed"]:
        run.check_found = True
        run.note(
            f"a score moved by {checked['largest_change']:.3g} log-odds, over the tolerance of {tolerance:g}. "
            + ("Use a larger --quant." if quant.startswith("q") else "Score with the original, or raise --tolerance.")
        )
    run.write([card], Table(["Exported", ""], lambda card: list(_rows(card))), single=True)


if __name__ == "__main__":
    main(prog_name=main.name)
