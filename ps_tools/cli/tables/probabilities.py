"""How scored papers, calibrations and the list of models look in a terminal."""

from collections.abc import Iterator, Sequence

from ps_tools.cli.tables.drawing import Table, cell, id_and_title
from ps_tools.models.calibration import YEAR_SOURCES, format_chance, standing
from ps_tools.models.card import Card, all_builtin_cards, card_for
from ps_tools.progress import format_duration
from ps_tools.records.fields import AGENT, API, Record, listed, parse_number
from ps_tools.records.labels import is_flagged


def probability_table(cards: Sequence[Card] | None, calibrated: bool) -> Table:
    """Return the table of scored papers, with the track records of `cards`, by default the built-in models'."""
    model_cards = all_builtin_cards() if cards is None else cards

    def rows(record: Record) -> list[list[str]]:
        p = parse_number(record["p_calibrated" if calibrated else "p_accept"]) or 0.0
        natural_rate = card.settings.get("natural_rate") if (card := card_for(record, model_cards)) else None
        rate = record["base_rate"] if calibrated else natural_rate
        where = standing(p, rate, listed(record, "warnings"), is_flagged(record, "in_training"))
        return [[id_and_title(record), format_chance(p, listed(record, "warnings")), where + _year_note(record)]]

    def footnotes(record: Record) -> Iterator[str]:
        if card := card_for(record, model_cards):
            yield card.track_record()
        if str(record.get("model")).startswith((API, AGENT)):
            yield f"How often {record['model']} is right has not been measured."
        if not calibrated and card and (rate := card.settings.get("natural_rate")):
            yield f"These assume that {rate:.0%} of all papers are accepted. Add --calibrate for a venue's real rate."
        elif not calibrated:
            yield "These assume that half of all papers are accepted. Add --calibrate for a venue's real rate."

    return Table(["Paper", "Chance" if calibrated else "Score", "Standing"], rows, footnotes)


def _year_note(record: Record) -> str:
    """Return a note of the year that a paper was scored for, unless the user gave that year."""
    source = YEAR_SOURCES.get(str(record.get("year_source")))
    return f", for {record.get('year_used')} ({source})" if source and record["year_source"] != "record" else ""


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
    figures = [
        "-" if model[name] is None else format(model[name], form)
        for name, form in (("balanced_accuracy", ".1%"), ("auc", ".3f"), ("temperature", ".2f"))
    ]
    download = f"{model['download_gb']:.1f} GB" if model["download_gb"] else "built in"
    name = f"{model['model']} *" if model["recommended"] else model["model"]
    return [[name, download, f"{model['memory_gb']:.1f} GB", format_duration(model["cpu_seconds"]), *figures]]


def _model_notes(model: Record) -> Iterator[str]:
    if model["recommended"]:
        where = ", whose GPU holds it" if model["fits_gpu"] else ""
        yield f"* Recommended for this machine{where}: ps-score paper.pdf --model {model['model']} --calibrate"
    if model["recommended"] and model["temperature"] is None:
        yield f"No temperature (τ) is published for {model['model']}, so its score ranks papers but is no calibrated chance."
    yield (
        "Memory and time are estimates for one paper on this CPU. Accuracy is balanced, on each model's own test set. Figures "
        "for the downloads are those of the PaperScorer paper, unverified with ps-tools; - is unpublished."
    )


MODELS_TABLE = Table(["Model", "Download", "Memory", "Time", "Accuracy", "AUC", "τ"], _model_rows, _model_notes)
