"""ps-score."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ps_tools.cli import options
from ps_tools.cli.contract import Run, command
from ps_tools.cli.terminal import Table
from ps_tools.records.fields import Record

if TYPE_CHECKING:
    from ps_tools.models.language import LanguageScorer


def _with_token_bar(run: Run, scorer: "LanguageScorer", scored: Iterable[Record]) -> Iterator[Record]:
    """One paper may take minutes, so the bar counts its tokens."""
    with run.steps(lambda: f"Paper {run.written + 1}, tokens") as scorer.on_tokens:
        yield from scored


def _model_rows(model: Record) -> list[list[str]]:
    figures = [
        "-" if model[name] is None else format(model[name], form)
        for name, form in (("balanced_accuracy", ".1%"), ("auc", ".3f"), ("temperature", ".2f"))
    ]
    download = f"{model['download_gb']:.0f} GB" if model["download_gb"] else "built in"
    return [[model["model"], model["view"], download, model["papers"], *figures]]


_MODELS_TABLE = Table(
    ["Model", "View", "Download", "Tested on", "Accuracy", "AUC", "τ"],
    _model_rows,
    lambda _: [
        "Accuracy is balanced, and the test sets differ. Figures for the downloads are those of the PaperScorer paper, "
        "unverified with ps-tools; - is unpublished."
    ],
)


@command(
    "ps-score",
    examples=[
        "ps-render paper.pdf | ps-score --calibrate",
        "ps-score abstracts.csv --map 'id=Paper ID' --base-rate 0.25 -o scored.csv",
        "ps-score paper.pdf --model iclr-vision-7b --calibrate",
    ],
    papers=True,
    input_option="list_models",
)
@options.model
@click.option("--list-models", is_flag=True, help="List the named models with their sizes and results, and stop.")
@options.view
@options.max_tokens
@options.device
@options.compiled
@click.option(
    "--threads", type=click.IntRange(1, 1024), metavar="N", help="For a GGUF. By default, one a physical core."
)
@click.option("--calibrate", is_flag=True, help="Add a probability at the base rate, by the model's own calibration.")
@options.calibration
@options.base_rate
@options.jobs
@options.timeout
def main(
    run: Run,
    model: str,
    list_models: bool,
    view: str | None,
    max_tokens: int | None,
    device: str,
    compiled: bool | None,
    threads: int | None,
    calibrate: bool,
    calibration_file: Path | None,
    base_rate: float | None,
    jobs: int | None,
    timeout: float | None,
) -> None:
    """Predict each paper's accept or reject decision.

    The model sees only anonymized text: a paper that has not been through ps-render is rendered first. The
    built-in model reads the full text or, when there is no body, the title and abstract. --calibration and
    --base-rate each imply --calibrate.
    """
    from ps_tools.cli.probabilities import probability_table
    from ps_tools.models import scoring
    from ps_tools.models.calibration import calibrate_records, calibration_for, read_calibrations
    from ps_tools.models.language import LanguageScorer

    if list_models:
        run.write(scoring.list_models(), _MODELS_TABLE)
        return
    records = run.records()
    scorer = scoring.load_scorer(
        model, view=view, max_tokens=max_tokens, device=device, threads=threads, compiled=compiled
    )
    for warning in scorer.warnings if isinstance(scorer, LanguageScorer) else ():
        run.note(f"warning: {warning}")
    calibrations = [card.calibration for card in scorer.cards]
    if calibration_file:
        calibrations = read_calibrations(run.side_records(calibration_file), str(calibration_file))
        if not {card.name for card in scorer.cards} & {calibration.model for calibration in calibrations}:
            calibration_for(scorer.cards[0].name, calibrations)
    calibrated = bool(calibrate or calibration_file or base_rate)
    for calibration in calibrations if calibrated else ():
        if not calibration.is_fitted:
            run.note(
                f"{calibration.model} has no fitted or published temperature, so --calibrate applies the base rate only. "
                "Fit one with ps-calibrate --fit."
            )
    scored = scoring.score_records(records, scorer, jobs=jobs, timeout=timeout)
    if calibrated:
        scored = calibrate_records(scored, calibrations, base_rate)
    if isinstance(scorer, LanguageScorer) and scorer.card.kind == "gguf":
        scored = _with_token_bar(run, scorer, scored)
    elif isinstance(scorer, LanguageScorer) or "-" not in run.inputs:
        # In a pipe, the command before a linear model is the slow one, and draws its own bar.
        scored = iter(run.progress(scored, "Scoring"))
    run.write(scored, probability_table(scorer.cards, calibrated))


if __name__ == "__main__":
    main(prog_name=main.name)
