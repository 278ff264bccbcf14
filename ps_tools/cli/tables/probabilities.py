"""How scored papers, calibrations and the list of models look in a terminal."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ps_tools.cli.tables.drawing import Table, cell, id_and_title
from ps_tools.models.answers import chance_in_words, meaning_of_figures, rating_in_words, shows_figures, year_in_words
from ps_tools.models.calibration import standing
from ps_tools.models.card import Card, all_builtin_cards, card_for
from ps_tools.progress import format_duration
from ps_tools.records.fields import AGENT, API, Record, listed, parse_number
from ps_tools.records.labels import is_doubted, is_flagged

_RATING_COLUMN = "Expected rating"


def probability_table(cards: Sequence[Card] | None, calibrated: bool) -> Table:
    """Return the table of scored papers, with the track records of `cards`, by default the built-in models'."""
    model_cards = all_builtin_cards() if cards is None else cards
    # For the legend: of each venue and base rate, one record that shows figures, and the years of them all.
    examples: dict[tuple[str | None, object], Record] = {}
    years: dict[tuple[str | None, object], set[int]] = defaultdict(set)

    def rows(record: Record) -> list[list[str]]:
        field = "p_calibrated" if calibrated else "p_accept"
        p = parse_number(record[field]) or 0.0
        natural_rate = card.settings.get("natural_rate") if (card := card_for(record, model_cards)) else None
        rate = record["base_rate"] if calibrated else natural_rate
        where = standing(p, rate, listed(record, "warnings"), is_flagged(record, "in_training"))
        if shows_figures(record):
            examples[key := (card.venue if card else None, rate)] = record
            if year_used := parse_number(record.get("year_used")):
                years[key].add(int(year_used))
        if not is_doubted(record) and record.get("year_source") != "record" and (year := year_in_words(record)):
            where += f", {year}"
        return [[id_and_title(record), chance_in_words(record, field), rating_in_words(record), where]]

    def legend() -> Iterator[str]:
        for (venue, rate), record in examples.items():
            yield from meaning_of_figures(record, venue, years[venue, rate])

    def footnotes(record: Record) -> Iterator[str]:
        if card := card_for(record, model_cards):
            yield card.track_record()
        if str(record.get("model")).startswith((API, AGENT)):
            yield f"How often {record['model']} is right has not been measured."
        if not calibrated and card and (rate := card.settings.get("natural_rate")):
            yield f"These assume that {rate:.0%} of all papers are accepted. Add --calibrate for a venue's real rate."
        elif not calibrated:
            yield "These assume that half of all papers are accepted. Add --calibrate for a venue's real rate."

    columns = ["Paper", "Chance" if calibrated else "Score", _RATING_COLUMN, "Standing"]
    return Table(columns, rows, footnotes, legend=legend, optional_columns=[_RATING_COLUMN])


def _rating(record: Record) -> str:
    rating, share = record.get("predicted_rating"), record.get("vote_share")
    return f"{rating:.2g} of 10" if rating else f"{share:.0%} of votes"


RATING_TABLE = Table(
    ["Paper", "Rating", "Decision"],
    lambda record: [[id_and_title(record), _rating(record), record["prediction"]]],
    lambda _: ["A rating ranks papers and is no probability. ps-calibrate --fit can fit one to papers with decisions."],
)
CALIBRATION_TABLE = Table(
    ["Calibration", ""], lambda record: [[name, cell(value)] for name, value in record.items() if name != "warnings"]
)


def _model_rows(model: Record) -> list[list[str]]:
    temperature = "-" if model["temperature"] is None else f"{model['temperature']:.2f}"
    download = f"{model['download_gb']:.1f} GB" if model["download_gb"] else "built in"
    name = f"{model['model']} *" if model["recommended"] else model["model"]
    return [[name, download, f"{model['memory_gb']:.1f} GB", format_duration(model["cpu_seconds"]), temperature]]


def _model_notes(models: Sequence[Record]) -> Iterator[str]:
    for model in (model for model in models if model["recommended"]):
        where = ", whose GPU holds it" if model["fits_gpu"] else ""
        yield f"* Recommended for this machine{where}: ps-score paper.pdf --model {model['model']} --calibrate"
        if model["temperature"] is None:
            yield f"No temperature (τ) is published for {model['model']}, so its score ranks papers but is no calibrated chance."
    yield "Memory and time are estimates for one paper on this CPU; - is unpublished."
    yield "Balanced accuracy, by test. The tests differ in difficulty, so compare figures only within a line:"
    by_test = defaultdict(list)
    for model in (model for model in models if model["balanced_accuracy"] is not None):
        if model["figures"] == "published":
            test = f"The PaperScorer paper's {model['papers']} test, unverified with ps-tools"
        else:
            test = f"Held-out {model['view']}s of {model['papers']}"
        auc = "" if model["auc"] is None else f" (AUC {model['auc']:.3f})"
        by_test[test].append(f"{model['model']} {model['balanced_accuracy']:.1%}{auc}")
    yield from (f"- {test}: {', '.join(figures)}" for test, figures in by_test.items())


def models_table(models: Sequence[Record]) -> Table:
    """Return the table of models. Accuracies go under it, by test, since one column would invite comparing them all."""
    return Table(["Model", "Download", "Memory", "Time", "τ"], _model_rows, lambda _: _model_notes(models))
