"""Every experiment in docs/reproducing.md that needs no key and no GPU, on your own papers with decisions:

    python recipes/reproduce.py part-1.jsonl.gz part-2.jsonl.gz --ratios 60 10 30
    python recipes/reproduce.py corpus.jsonl.gz --base HuggingFaceTB/SmolLM2-135M-Instruct --orderings orderings.jsonl

It prints one line a result, and writes results.jsonl and a site with the charts. It trains seven linear models, and
one more for papers of several years. A second run reuses the models.
"""

import argparse
import hashlib
import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import ps_tools as ps

Record = dict[str, Any]
Result = tuple[str, str, Record]
"""The paper's table or figure, what was measured, and the figures."""
_SHOWN = ("n", "balanced_accuracy", "balanced_accuracy_ci", "auc", "auc_ci")
_AGREEMENT = ("others_rho", "others_rho_ci", "reviewer_rho", "reviewer_rho_ci")
_ONE_YEAR = {"not_run": "(it needs papers of several years)"}
_TRANSFORMS = {"statistics": "Table F.2c", "thinking": "Table F.2c", "reversed": "Table F.3"}


def picked(record: Record, *names: str) -> Record:
    return {name: record.get(name) for name in names or _SHOWN}


class Experiments:
    def __init__(self, papers: list[Path], folder: Path, ratios: list[float]) -> None:
        self.folder, self.corpus = folder, folder / "corpus.jsonl.gz"
        if not self.corpus.exists():
            ps.split(ps.render(papers), ratios=ratios).save(self.corpus)
        self.validation = list(ps.split(self.corpus, only="validation", natural=True))
        self.test = list(ps.split(self.corpus, only="test", natural=True))
        self.balanced = [paper for paper in self.test if not paper["surplus"]]
        self.years = sorted({paper["year"] for paper in self.test if paper.get("year")})
        self.charted: dict[str, list[Record]] = {}

    def model(self, name: str, narrowed: Record | None = None, **training: Any) -> Path:
        folder = self.folder / name
        if not (folder / "card.json").exists():
            papers = ps.split(self.corpus, **narrowed) if narrowed else self.corpus
            ps.train(papers, folder, name=name, **training)
        return folder

    def scores(self, model: Path, *, charted: bool = False, **scoring: Any) -> list[Record]:
        scored = list(ps.score(self.balanced, model, base_rate=0.5, **scoring))
        self.charted |= {model.name: scored} if charted else {}
        return scored

    def data(self) -> Iterator[Result]:
        signals = list(ps.audit_papers(self.corpus))
        yield "Table B.2", "audit", {"signals": len(signals), "leaks": sum(each["leak"] for each in signals)}
        kept = [paper["split"] for paper in ps.read(self.corpus) if paper.get("surplus") is False]
        yield "Table B.5", "balanced splits", {name: kept.count(name) for name in ("train", "validation", "test")}

    def main_results(self) -> Iterator[Result]:
        model = self.model("text")
        text = self.scores(model, charted=True)
        rivals = {
            "probe": self.scores(self.model("probe", base="probe"), charted=True),
            "abstract": self.scores(self.model("abstract", view="abstract")),
        }
        (figures,) = ps.evaluate(text, against=rivals)
        yield "Table 3", "text", picked(figures, *_SHOWN, "rating_rho")
        yield "Appendix A", "ceiling", figures["ceiling"]
        for name, comparison in zip(rivals, figures["against"], strict=True):
            yield "Figure 4" if name == "probe" else "Table 3", name, measured(rivals[name])
            yield "Table J.1", f"text over {name}", picked(comparison, "auc_delta", "auc_delta_ci", "auc_p_holm")
        if len(self.years) > 1:
            yield from (("Figure 5", str(each["year"]), picked(each)) for each in ps.evaluate(text, by="year"))
        else:
            yield "Figure 5", "by year", _ONE_YEAR
        for each in figures["by_confidence"]:
            yield "Figure 8", f"confidence from {each['from']:.0%}", picked(each, "coverage", "covered_accuracy")
        for each in figures["by_rating_percentile"]:
            yield "Figure 9", f"rating percentile from {each['from']}", picked(each, "n", "accuracy")
        if "citations" in figures:
            yield "Appendix J", "citations", figures["citations"]
        for each in ps.explain(self.balanced[:40], model, summary=True):
            yield "Table L.1", "leaving out a section", each

    def calibration(self) -> Iterator[Result]:
        validation, test = (list(ps.score(papers, self.model("text"))) for papers in (self.validation, self.test))
        (unshifted,) = ps.evaluate(test)
        if unshifted["others_rho"] is not None:
            yield "Table 3", "text beside one reviewer", picked(unshifted, *_AGREEMENT)
        yield "Figure I.2", "calls", picked(unshifted, "n", "accepts", "precision_accept", "precision_reject")
        yield "Table I.1", "no shift", picked(unshifted, "ece")
        for method in ("temperature", "platt"):
            calibrated = list(ps.calibrate(test, ps.fit_calibration(validation, method=method)))
            yield "Table I.1", method, measured(calibrated, "ece")
        natural = picked(unshifted, "n", "accepts", "accuracy")
        (balanced,) = ps.evaluate(self.charted["text"], base_rate=natural["accepts"] / natural["n"])
        yield "Table F.1", "natural", natural | {"extrapolated": balanced["natural_accuracy"]}

    def prior(self, prefix: str, **training: Any) -> Iterator[Result]:
        natural = self.model(f"{prefix}-natural", natural=True, **training)
        tuned = ps.fit_calibration(ps.score(self.validation, natural), tune_threshold=True)
        for name, scored in (
            (prefix, self.scores(self.model(prefix, **training))),
            (natural.name, self.scores(natural)),
            (f"{natural.name}, tuned threshold", self.scores(natural, calibration=tuned)),
        ):
            recalls = measured(scored, "recall_accept", "recall_reject")
            yield "Table 1", name, {"recall_gap": recalls["recall_accept"] - recalls["recall_reject"]}

    def training_data(self, shares: list[float]) -> Iterator[Result]:
        for share in shares:
            model = self.model(f"share-{share}", {"train_share": share})
            yield "Figure 6b", model.name, measured(self.scores(model, charted=True))
        years = self.years
        models = [self.model("text")]
        if any(paper.get("rating") for paper in self.test):
            models.append(self.model("rating-agreeing", {"rating_agreeing": True}))
        if years[1:]:
            models.append(self.model("earlier-years", {"train_years": years[:-1]}))
        else:
            yield "Table F.2a", "earlier-years", _ONE_YEAR
        for model in models:
            last = [each for each in self.scores(model) if not years or each.get("year") == years[-1]]
            yield "Table F.2a", f"{model.name}, on the last year" if years[1:] else model.name, measured(last)

    def fine_tunes(self, **training: Any) -> Iterator[Result]:
        plain = self.model("tuned", **training)
        yield "Table E.1", plain.name, measured(self.scores(plain, charted=True))
        for name, row in _TRANSFORMS.items():
            yield row, name, measured(self.scores(self.model(f"tuned-{name}", transform=name, **training)))
        yield "Table F.3", "reversed in the test alone", measured(self.scores(plain, transform="reversed"))
        yield "Table G.1", "with the general prompt", measured(self.scores(plain, prompt="general"))
        yield from self.prior("tuned", **training)

    def write_site(self) -> None:
        scored = [record for own in self.charted.values() for record in own]
        ps.write_report(scored, self.folder / "site", model=[self.folder / name for name in self.charted])


def measured(scored: Iterable[Record], *names: str) -> Record:
    (figures,) = ps.evaluate(list(scored))
    return picked(figures, *names)


def protocol(orderings: list[Path], labels: Path | None) -> Iterator[Result]:
    ratings = list(ps.fit_ratings(orderings))
    yield "Protocol 2", "ratings", {"n": len(ratings), "judges": len({each.get("judge") for each in ratings})}
    fused = list(ps.fuse(ratings))
    yield "Protocol 3", "fused", {"n": len(fused)}
    if labels:
        (figures,) = ps.evaluate(fused, labels=labels)
        yield "Protocol 6", "against decisions", picked(figures, "n", "auc", "auc_ci", "auc_given_rating")


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def claim(folder: Path, settings: Record) -> None:
    """Models that other papers or settings made must not pass for these."""
    note = folder / "settings.json"
    earlier = json.loads(note.read_text()) if note.exists() else None
    if earlier != settings and folder.exists() and any(folder.iterdir()):
        raise ps.PsError(f"{folder} holds other work. Remove it, or name another with --out-dir.")
    folder.mkdir(parents=True, exist_ok=True)
    note.write_text(json.dumps(settings))


def in_words(value: object) -> str:
    if isinstance(value, list):
        return " to ".join(map(in_words, value))
    return f"{value:.3f}" if isinstance(value, float) else str(value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("papers", type=Path, nargs="+", help="Files with 250 or more papers with decisions.")
    parser.add_argument("--out-dir", type=Path, default=Path("work/reproduce"))
    parser.add_argument("--ratios", type=float, nargs=3, default=[60, 10, 30], help="Of train, validation and test.")
    parser.add_argument("--shares", type=float, nargs="+", default=[0.25, 0.5], help="Of the training split.")
    parser.add_argument("--base", help="A language model, for the rows that fine-tune one.")
    parser.add_argument("--max-tokens", type=int, help="What it reads of a paper. Thinking takes 1,000 of them.")
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--device")
    parser.add_argument("--orderings", type=Path, nargs="+", help="Judges' orderings, for the protocol's rows.")
    parser.add_argument("--labels", type=Path, help="The decisions of the ordered papers.")
    given = parser.parse_args()
    tuning = {name: getattr(given, name) for name in ("base", "max_tokens", "epochs")}
    claim(given.out_dir, {"papers": " ".join(sorted(map(checksum, given.papers))), "ratios": given.ratios} | tuning)
    run = Experiments(given.papers, given.out_dir, given.ratios)
    steps = [run.data(), run.main_results(), run.calibration(), run.prior("text"), run.training_data(given.shares)]
    steps += [run.fine_tunes(device=given.device, **tuning)] if given.base else []
    steps += [protocol(given.orderings, given.labels)] if given.orderings else []
    with (given.out_dir / "results.jsonl").open("w", encoding="utf-8") as results:
        for row, name, figures in (result for step in steps for result in step):
            print(json.dumps({"row": row, "name": name} | figures), file=results, flush=True)
            print(
                f"{row}, {name}: " + ", ".join(f"{key} {in_words(value)}" for key, value in figures.items()), flush=True
            )
    run.write_site()
    print(f"The charts: {(given.out_dir / 'site' / 'validity.html').resolve().as_uri()}")


if __name__ == "__main__":
    try:
        main()
    except (ps.PsError, OSError) as error:
        sys.exit(f"reproduce: {error}")
