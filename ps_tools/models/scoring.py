"""What ps-score does: choose a model, show it only what is anonymized, and add its score to each record."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ps_tools.errors import PaperError, PsError
from ps_tools.models.calibration import DOUBT, is_doubt, sigmoid
from ps_tools.models.card import BUILTIN_FOLDER, BUILTIN_VIEWS, Card
from ps_tools.models.linear import BuiltinScorer, LinearScorer
from ps_tools.models.scorer import Paper, Scorer
from ps_tools.papers.render import needs_rendering, with_view
from ps_tools.records.fields import SCORED_FIELDS, Record, fail, has_failed, listed, with_warnings, without
from ps_tools.workers import map_records


def load_scorer(model: str | Path = "builtin") -> Scorer:
    """`builtin`, one of its two models by name, or a folder made by ps-train."""
    if model == "builtin":
        return BuiltinScorer(BUILTIN_FOLDER)
    builtin = {f"builtin-{view}": BUILTIN_FOLDER / view for view in BUILTIN_VIEWS}
    folder = builtin.get(str(model), Path(model))
    if not folder.is_dir():
        raise PsError(f"no model {str(model)!r}. Give builtin, {', '.join(builtin)} or a folder made by ps-train.")
    if (kind := Card.load(folder).kind) != "linear":
        raise PsError(f"{folder} holds a model of the kind {kind!r}, which this version cannot run.")
    return LinearScorer.load(folder)


def score_records(
    records: Iterable[Record], scorer: Scorer, *, jobs: int | None = None, timeout: float | None = None
) -> Iterator[Record]:
    """Add `model`, `log_odds`, `p_accept` and `prediction` to each record, in order."""
    for record in map_records(with_view, records, "score", jobs=jobs, timeout=timeout, isolate=needs_rendering):
        if has_failed(record):
            yield record
            continue
        try:
            yield _scored(record, scorer)
        except PaperError as error:
            yield fail(record, "score", error)


def _scored(record: Record, scorer: Scorer) -> Record:
    score = scorer.score(Paper.shown(record))
    scored = without(record, SCORED_FIELDS)
    if "warnings" in scored:
        scored["warnings"] = [warning for warning in listed(record, "warnings") if not is_doubt(warning)]
    scored |= {
        "model": score.model,
        "log_odds": score.log_odds,
        "p_accept": sigmoid(score.log_odds),
        "prediction": "accept" if score.log_odds >= 0 else "reject",
    }
    return with_warnings(scored, (DOUBT + doubt for doubt in score.doubts))
