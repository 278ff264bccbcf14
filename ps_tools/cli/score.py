"""ps-score."""

from pathlib import Path

import click

from ps_tools.cli import options
from ps_tools.cli.contract import Run, command


@command(
    "ps-score",
    examples=[
        "ps-render paper.pdf | ps-score --calibrate",
        "ps-score abstracts.csv --map 'id=Paper ID' --base-rate 0.25 -o scored.csv",
    ],
    papers=True,
)
@click.option(
    "--model",
    default="builtin",
    metavar="NAME",
    help="builtin, builtin-text, builtin-abstract, or a folder made by ps-train.",
)
@click.option("--calibrate", is_flag=True, help="Add a probability at the base rate, by the model's own calibration.")
@options.calibration
@options.base_rate
@options.jobs
@options.timeout
def main(
    run: Run,
    model: str,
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
    from ps_tools.models.calibration import calibrate_records, calibration_for, read_calibrations
    from ps_tools.models.scoring import load_scorer, score_records

    scorer = load_scorer(model)
    calibrations = [card.calibration for card in scorer.cards]
    if calibration_file:
        calibrations = read_calibrations(run.side_records(calibration_file), str(calibration_file))
        if not {card.name for card in scorer.cards} & {calibration.model for calibration in calibrations}:
            calibration_for(scorer.cards[0].name, calibrations)
    calibrated = bool(calibrate or calibration_file or base_rate)
    scored = score_records(run.records(), scorer, jobs=jobs, timeout=timeout)
    if calibrated:
        scored = calibrate_records(scored, calibrations, base_rate)
    # In a pipe, the command before this one is the slow one, and draws its own bar.
    shown = scored if "-" in run.inputs else run.progress(scored, "Scoring")
    run.write(shown, probability_table(scorer.cards, calibrated))


if __name__ == "__main__":
    main(prog_name=main.name)
