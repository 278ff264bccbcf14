"""How a trained model, an export and a report's site look in a terminal."""

from collections.abc import Iterator
from pathlib import Path

from ps_tools.cli.tables.drawing import Table
from ps_tools.records.fields import Record
from ps_tools.records.labels import implied_note


def _trained_rows(card: Record) -> Iterator[list[str]]:
    corpus = card["trained_on"]
    yield ["model", f"{card['name']} in {card['out_dir']}"]
    yield ["trained on", f"{corpus['n']:,} {corpus['papers']} papers, {corpus['accepts']:,} accepted"]
    if corpus["implied_rejects"]:
        yield ["", implied_note(corpus["implied_rejects"], corpus["n"] - corpus["accepts"])]
    if corpus.get("within_decision"):
        yield ["", f"{corpus['within_decision']:,} of them by their ratings within a decision alone"]
    if abstracts := corpus.get("abstracts"):
        yield ["", f"and the abstracts of {abstracts['n']:,} other {abstracts['papers']} papers"]
    if allowed := corpus["audit"]["leaks_allowed"]:
        yield ["leaks allowed", f"{', '.join(allowed)}: the figures below may be too good"]
    for part in ("out_of_fold", "validation", "held_out"):
        if measured := card["results"].get(part):
            low, high = measured["auc_ci"]
            figures = f"balanced accuracy {measured['balanced_accuracy']:.3f}, ECE {measured['ece']:.3f}"
            yield [part.replace("_", " "), f"AUC {measured['auc']:.3f} ({low:.3f} to {high:.3f}), {figures}"]
    if folds := card["results"].get("out_of_fold"):
        yield [f"mean over {card['settings']['folds']} folds", f"AUC {folds['mean_fold_auc']:.3f}"]
    if within := card["results"].get("within_decision"):
        low, high = within["rating_rho_ci"]
        yield [
            "within a decision",
            f"correlation with the ratings {within['rating_rho']:.3f} ({low:.3f} to {high:.3f})",
        ]
    fitted = card["calibration"]
    sharpness = fitted.get("temperature") or 1 / fitted["slope"]
    yield ["calibration", f"τ {sharpness:.3g} at a base rate of {fitted['base_rate']:.0%}" if fitted["n"] else "none"]
    if drift := card["drift"]:
        yield ["offsets", ", ".join(f"{year} {offset:+.2f}" for year, offset in drift["offsets"].items())]


def _exported_rows(card: Record) -> Iterator[list[str]]:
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
            "refitted" if check["recalibrated"] else "as it was",
        ]
    else:
        yield ["check", "none: --check RECORDS measures how far the scores moved"]


def _site_rows(site: Record) -> list[list[str]]:
    rows = [
        ["open", Path(site["out_dir"], "index.html").as_uri()],
        ["papers", f"{site['papers']:,}"],
        ["pages", f"{len(site['pages']):,}"],
    ]
    return rows + [["missing", line] for line in site["missing"]]


TRAINED = Table(["Trained", ""], _trained_rows)
EXPORTED = Table(["Exported", ""], _exported_rows)
SITE = Table(["Report", ""], _site_rows)
