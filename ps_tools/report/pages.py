"""Collect and render a site's pages, data files and downloads."""

import json
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import jinja2

from ps_tools import __version__
from ps_tools.errors import PsError
from ps_tools.llm.costs import dollars
from ps_tools.models.answers import effect_in_words
from ps_tools.models.calibration import percent
from ps_tools.models.card import Card
from ps_tools.papers.typeset import printable
from ps_tools.records.fields import Record
from ps_tools.records.labels import is_doubted, is_flagged
from ps_tools.records.writing import save_records
from ps_tools.report.history_page import timeline
from ps_tools.report.leaderboard import Leaderboard, build_leaderboards
from ps_tools.report.listings import (
    DETAILS_PER_FILE,
    board_data,
    has_deltas,
    in_order_of_rank,
    optional_figures,
    score_data,
)
from ps_tools.report.material import MAX_UNEXPLAINED, Material
from ps_tools.report.paper_pages import add_thumbnails, as_drafts, papers_with_pages
from ps_tools.report.publishing import publish
from ps_tools.report.review_pages import highlight_false_quotations

_MAX_LEFT_OUT_LISTED = 100


@contextmanager
def open_site(out_dir: Path, material: Material, title: str | None) -> Iterator["Site"]:
    """Yield a site to add pages to. It is built in a scratch folder, and replaces the earlier one only when whole."""
    with tempfile.TemporaryDirectory() as scratch:
        site = Site(Path(scratch), material, title)
        shutil.copytree(Path(__file__).with_name("static"), site.folder / "static")
        yield site
        site.render()
        publish(site.folder, out_dir)


class Site:
    """A site under construction. `missing` collects notes on what it could not show."""

    def __init__(self, folder: Path, material: Material, title: str | None) -> None:
        self.folder = folder
        self._material = material
        self._title = title
        self.pages: dict[str, tuple[str, Record]] = {}
        self.boards: list[Leaderboard] = []
        self.missing: list[str] = []
        self._board_pages: dict[str, tuple[str, Record]] = {}
        """Each board under its lasting address. The newest is also among the `pages`."""
        self._menu: dict[str, str] = {}
        self._reviews: dict[str, list[Record]] = defaultdict(list)
        for review in material.reviews:
            self._reviews[review["id"]].append(review | {"title": material.title_of(review["id"])})
        self.templates = jinja2.Environment(
            loader=jinja2.PackageLoader("ps_tools.report"),
            autoescape=lambda name: not str(name).endswith(".md"),
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self.templates.filters |= {
            "percent": percent,
            "count": "{:,.0f}".format,
            "dollars": lambda amount: "not known" if amount is None else dollars(amount),
            "effect": effect_in_words,
            "highlighted": highlight_false_quotations,
            "printable": printable,
        }

    def add(self, label: str | None, template: str, file: str = "index.html", **values: object) -> str:
        """Add a page, and return its file's name. The first page is the index. One without a `label` is not in the menu."""
        file = file if self.pages else "index.html"
        self.pages[file] = template, values
        if label:
            self._menu[file] = label
        return file

    def add_data(self, name: str, value: object, form: str = "const DATA = JSON.parse({});") -> None:
        """Write `value` as a script that a page can load. `form` is the statement that holds the JSON."""
        # A script, since a page on disk may not fetch a file. Browsers parse JSON quicker than a literal.
        text = json.dumps(json.dumps(value, separators=(",", ":"), allow_nan=False)).replace("<", "\\u003c")
        (self.folder / f"{name}.data.js").write_text(form.format(text) + "\n", encoding="ascii")

    def _add_listing(self, name: str, data: Record, papers: Sequence[str | None]) -> None:
        """Write a table's data. Abstracts and links go in small separate files, which load when a row is opened."""
        self.add_data(name, data | {"name": name})
        (self.folder / "details").mkdir(exist_ok=True)
        for number, start in enumerate(range(0, len(papers), DETAILS_PER_FILE)):
            details = [
                self._material.details_of(paper) if paper else {} for paper in papers[start : start + DETAILS_PER_FILE]
            ]
            self.add_data(f"details/{name}-{number}", details, f"DETAILS[{number}] = JSON.parse({{}});")

    def add_ratings(self, seed: int) -> None:
        """Add a leaderboard for each tournament, with the ratings and costs as CSV."""
        material = self._material
        self.boards = boards = build_leaderboards(material, seed)
        if not boards:
            return
        costs = [
            {"year": board.year, "board": board.name, "papers": len(board.ratings), "judge": spent.judge}
            | {"batches": spent.batches, "cost": spent.cost, "batches_of_unknown_cost": spent.unpriced}
            for board in boards
            for spent in board.spending
        ]
        for number, board in enumerate(boards, 1):
            name = "leaderboard" if number == 1 else board.stem
            self._add_listing(name, board_data(board, material), [rating["id"] for rating in board.ratings])
            values = {"board": board, "boards": boards, "costs": costs, "data": name, "has_deltas": has_deltas(board)}
            values["checksums"] = list(material.checksums)
            if number == 1:
                self.add("Leaderboard", "leaderboard.html", "leaderboard.html", **values)
            self._board_pages[f"{board.stem}.html"] = "leaderboard.html", values
        rows = (
            row | ({"board": board.name} if len(boards) > 1 else {}) for board in boards for row in board.rows(material)
        )
        save_records(rows, self.folder / "leaderboard.csv")
        if costs:
            save_records(costs, self.folder / "costs.csv")
        self._note_untitled(rating["id"] for board in boards for rating in board.ratings)

    def add_scores(self, scores: list[Record], jobs: int | None) -> None:
        """Add the table of scores and the papers' pages, or only its page if there is one paper."""
        groups = papers_with_pages(scores, self._reviews)
        add_thumbnails([draft for drafts in groups for draft in drafts], self.folder, jobs)
        self._note_untitled(score["id"] for score in scores)
        if len(groups) == 1 and len(groups[0]) == len(scores):
            self._add_paper("Paper", "paper-1.html", scores, [score["id"] for score in scores])
            return
        models = {score["model"]: score["track_record"] for score in scores}
        self.add("Scores", "scores.html", "scores.html", scores=scores, models=models, most=MAX_UNEXPLAINED)
        for number, drafts in enumerate(groups, 1):
            file = self._add_paper(None, f"paper-{number}.html", drafts, [draft["id"] for draft in drafts])
            for draft in drafts:
                draft["page"] = file
        ranked, figures = in_order_of_rank(scores), optional_figures(scores)
        rows = (
            {"rank": score["rank"], "id": self._material.shown_id(score["id"])}
            | {key: score[key] for key in ("title", "year", "model", "chance", *figures)}
            | {"base_rate": score["rate"], "standing": score["standing"]}
            | ({"in_training": True} if is_flagged(score, "in_training") else {})
            for score in ranked
        )
        save_records(rows, self.folder / "scores.csv")
        unopened = [None if "page" in score else score["id"] for score in ranked]
        self._add_listing("scores", score_data(ranked, self._material), unopened)

    def _add_paper(self, label: str | None, file: str, drafts: list[Record], names: Sequence[str]) -> str:
        reviews = [review for name in dict.fromkeys(names) for review in self._reviews.get(name, ())]
        projects = {draft["of"] for draft in self._material.drafts if draft["id"] in names}
        commits = [draft for draft in self._material.drafts if draft["of"] in projects]
        # Passages are quoted only to someone who gave these drafts alone, or had them explained.
        is_asked_for = label or all(draft["explanation"] for draft in drafts)
        history = timeline(commits or (as_drafts(drafts) if is_asked_for else []), drafts, reviews)
        # Of a project's commits, only the newest is shown in full.
        full_drafts, full_reviews = drafts, reviews
        if commits:
            full_drafts = [entry["score"] for entry in history if entry["score"]][:1]
            full_reviews = [entry["review"] for entry in history if entry["review"]][:1]
        file = self.add(label, "paper.html", file, history=history, drafts=full_drafts, reviews=full_reviews)
        for review in reviews:
            review["page"] = file
        return file

    def add_reviews(self) -> None:
        """Add a list of the reviews, and a page for each reviewed paper that has no score."""
        reviews = [review for paper_reviews in self._reviews.values() for review in paper_reviews]
        projects = {draft["id"]: draft["of"] for draft in self._material.drafts}
        if len({projects.get(name, name) for name in self._reviews}) > 1:
            self.add("Reviews", "reviews.html", "reviews.html", reviews=reviews)
        for number, (name, paper_reviews) in enumerate(self._reviews.items(), 1):
            if "page" not in paper_reviews[0]:
                names = [other for other in self._reviews if projects.get(other, other) == projects.get(name, name)]
                self._add_paper(
                    "Review" if len(self._reviews) == len(names) else None, f"review-{number}.html", [], names
                )

    def _note_untitled(self, names: Iterable[str]) -> None:
        if count := sum(not self._material.facts[name].get("title") for name in names):
            self.missing.append(
                f"{count:,} {'paper has' if count == 1 else 'papers have'} no title: give ps-report --papers FILE."
            )

    def add_validity(self, seed: int, cards: Sequence[Card] = ()) -> None:
        """Add the page that measures ratings and scores against decisions, and judges against each other."""
        decisions = {facts.get("decision") for facts in self._material.facts.values()}
        measured = False
        if {"accept", "reject"} <= decisions or any(len(board.judges) > 1 for board in self.boards):
            from ps_tools.report.charts import save_chart
            from ps_tools.report.validity import build_validity

            sections = build_validity(self._material, self.boards, cards, seed)
            for chart in (chart for section in sections for chart in section.charts):
                save_chart(chart.draw, self.folder / "charts" / chart.name)
            if sections:
                self.add("Validity", "validity.html", "validity.html", sections=sections)
            if figures := [row for section in sections for row in section.rows()]:
                save_records(figures, self.folder / "validity.csv")
                measured = True
        if {"accept", "reject"} <= decisions and (cuts := [board.name for board in self.boards if board.is_a_cut]):
            self.missing.append(
                f"A board that holds only a part of its field, as after --top, is not measured: {', '.join(cuts)}."
            )
            measured = True
        if in_training := sum(is_flagged(score, "in_training") for score in self._material.scores):
            self.missing.append(f"Papers that the model was trained on are not measured: {in_training:,}.")
        if {"accept", "reject"} <= decisions and (doubted := sum(map(is_doubted, self._material.scores))):
            self.missing.append(f"Papers that get no chance are not measured: {doubted:,}.")
        if (
            not measured
            and not in_training
            and (self.boards or len(self._material.scores) > max(1, len(self._material.drafts)))
        ):
            self.missing.append(
                "Nothing here is checked against decisions, which needs both accepts and rejects: give ps-report --papers FILE."
            )

    def add_training(self, cards: dict[Path, Card]) -> None:
        """Add the page of the models' training curves and features."""
        if not cards:
            return
        from ps_tools.report.charts import save_chart
        from ps_tools.report.experiments import of_trainings

        drawn = of_trainings(cards)
        for chart in drawn:
            save_chart(chart.draw, self.folder / "charts" / chart.name)
        if drawn:
            self.add("Training", "training.html", "training.html", charts=drawn)

    def render(self) -> None:
        material = self._material
        if material.skipped.total:
            self.missing.insert(0, f"Of the records, this site {material.skipped}.")
        if left_out := material.left_out():
            save_records(left_out, self.folder / "left-out.csv")
        shared: Record = {"site": self._title, "menu": self._menu, "missing": self.missing, "version": __version__}
        shared |= {"left_out": left_out[:_MAX_LEFT_OUT_LISTED], "all_left_out": len(left_out)}
        for file, (template, values) in (self.pages | self._board_pages).items():
            try:
                page = self.templates.get_template(template).render(shared | values | {"file": file})
            except (jinja2.UndefinedError, TypeError, ValueError) as error:
                raise PsError(
                    f"a record's `explanation` is not as ps-explain writes it ({error}). Run ps-explain again."
                ) from None
            (self.folder / file).write_text(page, encoding="utf-8", errors="replace")
