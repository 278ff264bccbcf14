"""How ps-eval's figures look in a terminal."""

from collections.abc import Iterator, Sequence

from ps_tools.cli.tables.drawing import Table, cell
from ps_tools.records.fields import Record

_LABELS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "auc": "AUC",
    "recall_accept": "recall of accepts",
    "recall_reject": "recall of rejects",
    "precision_accept": "accept calls that are right",
    "precision_reject": "reject calls that are right",
    "accept_share": "share called accept",
    "natural_accuracy": "accuracy at base rate {base_rate:.0%}",
    "rating_rho": "correlation with ratings",
    "others_rho": "score with other reviewers",
    "reviewer_rho": "one reviewer with the others",
    "rating_coverage": "ratings in expected range",
    "ece": "ECE of the probability",
    "ece_confidence": "ECE of confidence",
    "brier": "Brier score",
    "auc_given_rating": "AUC given the rating",
}

_COUNTS = {
    "others_rho": "others_rho_papers",
    "reviewer_rho": "others_rho_papers",
    "rating_coverage": "rating_coverage_papers",
}
"""For a figure that some papers may be missing from, the field that counts those in it."""

_SIGNIFICANCE_LEVEL = 0.05
_MAX_IMBALANCE = 0.02
"""How far the share of accepts may be from a half before a footnote says so."""

_CITATION_LABELS = {
    "score_rho": "correlation with citations",
    "rating_rho": "ratings' own with citations",
    "auc": "AUC of citations",
}


def _range(interval: list[float] | None, sign: str = "") -> str:
    return f"{interval[0]:{sign}.3f} to {interval[1]:{sign}.3f}" if interval else ""


def _rows(result: Record, by: Sequence[str]) -> Iterator[list[str]]:
    group = _group_name(result, by)
    yield [f"{group}{result['n']:,} papers, {result['accepts']:,} accepted", "", "", f"score: {result['score_field']}"]
    for name, label in _LABELS.items():
        if result[name] is not None:
            note = f"n = {result[_COUNTS[name]]:,}" if name in _COUNTS else ""
            yield ["  " + label.format_map(result), f"{result[name]:.3f}", _range(result[f"{name}_ci"]), note]
    for row in result["by_cut"][2:3] if by else result["by_cut"][:5]:
        label = f"  accepts in the bottom {row['cut']}%"
        yield [label, f"{row['accepts_lost']:.3f}", _range(row["accepts_lost_ci"]), "lost by skipping"]
    for row in [] if by else result["by_confidence"]:
        label = f"  right at confidence {row['from']:.0%}-{row['to']:.0%}"
        yield [label, f"{row['accuracy']:.3f}", _range(row["accuracy_ci"]), f"coverage {row['coverage']:.0%}"]
        for side in ("accept", "reject"):
            if (calls := row[f"{side}_calls"])["n"]:
                yield [
                    f"    of {side} calls",
                    f"{calls['accuracy']:.3f}",
                    _range(calls["accuracy_ci"]),
                    f"n = {calls['n']:,}",
                ]
    for row in [] if by else result["by_rating_percentile"]:
        label = f"  right at rating pctl {row['from']}-{row['to']}"
        yield [label, f"{row['accuracy']:.3f}", _range(row["accuracy_ci"]), f"n = {row['n']:,}"]
    for name, label in _CITATION_LABELS.items():
        if (cited := result.get("citations")) and cited[name] is not None:
            yield [f"  {label}", f"{cited[name]:.3f}", _range(cited[f"{name}_ci"]), f"n = {cited['n']:,}"]
    if tokens := result.get("reasoning_tokens"):
        yield ["  reasoning tokens, median", f"{tokens['median']:,.0f}", "", f"95% within {tokens['p95']:,.0f}"]
    yield from _grade_rows(result.get("grades", {}), "  grade: ", "")
    for rival in result.get("against", ()):
        for name in ("accuracy", "auc"):
            if name in rival:
                delta, interval = f"{rival[f'{name}_delta']:+.3f}", _range(rival[f"{name}_delta_ci"], "+")
                yield [
                    f"  {_LABELS[name]} over {rival['file']}",
                    delta,
                    interval,
                    f"Holm p {rival[f'{name}_p_holm']:.2g}",
                ]
        yield from _flip_rows(rival.get("flips", {}))
        yield from _grade_rows(rival.get("grades_delta", {}), "    grade: ", "+")


def _flip_rows(flips: Record) -> Iterator[list[str]]:
    for kind, flip in flips.items():
        label = f"    {'all flips' if kind == 'all' else kind.replace('_', ' ')}: {flip['n']:,}"
        note = f"accuracy on {flip['share']:.1%}"
        yield [label, f"{flip['accuracy']:.3f}", _range(flip["accuracy_ci"]), note] if flip["n"] else [label]


def _grade_rows(grades: Record, start: str, sign: str) -> Iterator[list[str]]:
    from ps_tools.reviews.wording import GRADE_LABELS

    for name in (name for name in grades if f"{name}_ci" in grades):
        label = start + GRADE_LABELS.get(name, name)
        yield [label, f"{grades[name]:{sign}.2f}", _range(grades[f"{name}_ci"], sign), f"n = {grades['n']:,}"]


def full_table(by: Sequence[str]) -> Table:
    return Table(
        ["Measure", "Value", "95% interval", ""],
        lambda result: list(_rows(result, by)),
        lambda result: _notes(result, by),
    )


def _group_name(result: Record, by: Sequence[str]) -> str:
    return "".join(f"{name} {cell(result[name])}: " for name in by)


def _against_a_reviewer(result: Record, by: Sequence[str]) -> Iterator[str]:
    """Yield a sentence that compares the score with one reviewer, by the interval of their difference."""
    if not (ends := result["over_reviewer_ci"]):
        return
    verdict = "better" if ends[0] > 0 else "worse" if ends[1] < 0 else "neither clearly better nor clearly worse"
    yield (
        f"{_group_name(result, by)}The score agrees with a paper's other reviewers at ρ {result['others_rho']:.2f}, and "
        f"one reviewer does at {result['reviewer_rho']:.2f}. The score is {verdict} ({ends[0]:+.2f} to {ends[1]:+.2f})."
    )


def _notes(result: Record, by: Sequence[str]) -> Iterator[str]:
    yield from _against_a_reviewer(result, by)
    yield from _left_out(result)
    ceiling = result["ceiling"]
    yield (
        f"Where committees disagree on {ceiling['disagreement']:.0%} of papers, the ceiling is roughly "
        f"{ceiling['balanced_accuracy']:.1%} balanced, "
        f"and {ceiling['natural_accuracy']:.1%} at a rate of {ceiling['base_rate']:.0%}."
    )


def _left_out(result: Record) -> Iterator[str]:
    if result["skipped_in_training"]:
        yield f"Papers that the model was trained on are left out: {result['skipped_in_training']:,}."
    if result["skipped_doubted"]:
        yield f"Papers that the model gives no chance for are left out: {result['skipped_doubted']:,}."


def _points(value: float | None, sign: str = "") -> str:
    return "-" if value is None else f"{100 * value:{sign}.1f}"


def _decimals(value: float | None, sign: str = "") -> str:
    return "-" if value is None else f"{value:{sign}.3f}".replace("0.", ".", 1)


def _summary_rows(result: Record, by: Sequence[str]) -> Iterator[list[str]]:
    """Yield a result's rows of the summary table, with each figure's interval under it."""

    def accuracy_and_auc(figures: Record, key: str, sign: str = "") -> tuple[list[str], list[str]]:
        values, intervals = [], []
        for name, written in (("accuracy", _points), ("auc", _decimals)):
            values.append(written(figures.get(name + key), sign))
            intervals.append(",".join(written(end, sign) for end in figures.get(f"{name}{key}_ci") or ()))
        return values, intervals

    values, intervals = accuracy_and_auc(result, "")
    recalls = "/".join(
        "-" if (recall := result[f"recall_{side}"]) is None else f"{100 * recall:.0f}" for side in ("accept", "reject")
    )
    rho = "-" if result["rating_rho"] is None else f"{result['rating_rho']:+.2f}".replace("0.", ".", 1)
    name = ", ".join(cell(result[name]) for name in by) or result["score_field"]
    yield [name, *values, recalls, _points(result["accept_share"]), rho]
    yield [f"  {result['n']:,} papers, {result['accepts'] / result['n']:.0%} accepted", *intervals]
    for rival in result.get("against", ()):
        values, intervals = accuracy_and_auc(rival, "_delta", "+")
        stars = ["*" if rival.get(f"{name}_p_holm", 1) < _SIGNIFICANCE_LEVEL else "" for name in ("accuracy", "auc")]
        yield [f"  over {cell(rival.get('model') or rival['file'])}", *map(str.__add__, values, stars)]
        yield [f"  paired on {rival['n']:,}", *intervals]
        if "model" not in by:
            yield ["  its own", _points(rival.get("accuracy")), _decimals(rival.get("auc"))]


def summary_table(by: Sequence[str]) -> Table:
    """Return a table with the columns of the PaperScorer paper's Table 3."""

    def footnotes(result: Record) -> Iterator[str]:
        yield "RA/RR: recall of accepts and of rejects. pA: the share called accept. ρR: correlation with the ratings."
        yield "Under each figure is its 95% interval."
        yield from _against_a_reviewer(result, by)
        yield from _left_out(result)
        if result.get("against"):
            yield f"* is better, at p < {_SIGNIFICANCE_LEVEL} after Holm's correction."
        if abs(result["accepts"] / result["n"] - 0.5) > _MAX_IMBALANCE:
            yield "These papers are not half accepts, so Acc cannot be compared with that on a balanced set."

    columns = [", ".join(by).capitalize() or "Score", "Acc", "AUC", "RA/RR", "pA", "ρR"]
    return Table(columns, lambda result: list(_summary_rows(result, by)), footnotes)
