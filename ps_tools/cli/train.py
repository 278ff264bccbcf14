"""ps-train."""

from collections.abc import Iterator
from pathlib import Path

import click

from ps_tools.cli import options
from ps_tools.cli.contract import Run, command
from ps_tools.cli.terminal import Table
from ps_tools.records.fields import Record
from ps_tools.records.labels import Skipped
from ps_tools.records.paths import absolute
from ps_tools.records.writing import format_of, save_records


def _hold_out(context: click.Context, option: click.Parameter, typed: str | None) -> tuple[int, float] | None:
    if typed is None:
        return None
    year, _, share = typed.partition(":")
    if not year.isdecimal():
        raise click.BadParameter(f"{typed!r} is not YEAR:SHARE, as in 2026:0.2.")
    return int(year), options.Share(ends=True).convert(share or 1, option, context)


def _rows(card: Record) -> Iterator[list[str]]:
    known = card["trained_on"]
    yield ["model", f"{card['name']} in {card['out_dir']}"]
    yield ["trained on", f"{known['n']:,} {known['papers']} papers, {known['accepts']:,} accepted"]
    for part in ("out_of_fold", "validation", "held_out"):
        if measured := card["results"].get(part):
            low, high = measured["auc_ci"]
            figures = f"balanced accuracy {measured['balanced_accuracy']:.3f}, ECE {measured['ece']:.3f}"
            yield [part.replace("_", " "), f"AUC {measured['auc']:.3f} ({low:.3f} to {high:.3f}), {figures}"]
    mean = card["results"]["out_of_fold"]["mean_fold_auc"]
    yield [f"mean over {card['settings']['folds']} folds", f"AUC {mean:.3f}"]
    if drift := card["drift"]:
        yield ["drift offset", f"{drift['offset']:+.3f} for papers after {drift['applies_after']}"]


def _weights(card: Record) -> str:
    lines = ["strongest weights, in log-odds for one standard deviation:"]
    for weights in card["results"]["strongest_weights"].values():
        lines += [f"  {weight:+.4f}  {name}" for name, weight in weights.items()] + [""] * bool(weights)
    return "\n".join(lines).rstrip()


@command(
    "ps-train",
    examples=[
        "ps-train corpus.jsonl.gz --base linear --out-dir model",
        "ps-train abstracts.csv --base linear --view abstract --out-dir abstract-model",
    ],
    papers=True,
)
@click.option("--base", type=click.Choice(["linear"]), default="linear", help="The kind of model to train.")
@click.option(
    "--view",
    type=click.Choice(["text", "abstract"], case_sensitive=False),
    default="text",
    help="What the model reads: the full text, or the title and abstract.",
)
@click.option("--out-dir", type=options.FOLDER, help="The model's folder, which must be new or empty. Required.")
@click.option("--name", help="What scored records call the model. By default, its kind and a fingerprint.")
@options.labels
@click.option(
    "--folds",
    type=click.Choice(["auto", "year", "random"]),
    default="auto",
    help="Cross-validate by year, or by five random folds. auto is by year when there are three or more.",
)
@click.option("--hold-out", callback=_hold_out, metavar="YEAR:SHARE", help="Measure on these, and never train on them.")
@click.option(
    "--drift",
    type=options.EXISTING_FILE,
    help="Newer papers. Their first year's rejects set one offset for papers after the training years.",
)
@click.option(
    "--base-rate",
    type=options.Share(),
    help="The model's default acceptance rate. By default the validation split's, or 0.31.",
)
@click.option(
    "--predictions",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write each paper's held-out score here, for ps-eval.",
)
@options.jobs
def main(
    run: Run,
    base: str,
    view: str,
    out_dir: Path | None,
    name: str | None,
    labels: Path | None,
    folds: str,
    hold_out: tuple[int, float] | None,
    drift: Path | None,
    base_rate: float | None,
    predictions: Path | None,
    jobs: int | None,
) -> None:
    """Train a model on papers with decisions, and write its card as one record.

    The linear model is ridge regression on word n-grams and counts of style and structure. Its settings,
    calibration and reported figures all come from cross-validation. Papers are anonymized first, and those
    whose `split` is `test` are never read.
    """
    if out_dir is None:
        raise click.UsageError("Missing option '--out-dir'.")
    from ps_tools.training.corpus import HoldOut
    from ps_tools.training.linear import LinearTraining, train_linear

    if predictions:
        format_of(predictions)
    training = LinearTraining(view, name, folds, HoldOut(*hold_out) if hold_out else None, base_rate, run.seed, jobs)
    skipped = Skipped()
    records = run.progress(run.labelled_records(labels, carried=["split"]), "Reading")
    newer = run.side_records(drift) if drift else None
    with run.steps("Fitting") as step_done:
        trained = train_linear(records, out_dir, training, newer=newer, skipped=skipped, step_done=step_done)
    if predictions:
        save_records(trained.predictions, predictions)
    card = trained.card.to_record() | {"out_dir": absolute(out_dir), "skipped": skipped.total}
    run.note_skipped(skipped)
    run.note(_weights(card))
    run.write([card], Table(["Trained", ""], lambda card: list(_rows(card))), single=True)


if __name__ == "__main__":
    main(prog_name=main.name)
