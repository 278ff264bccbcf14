"""Turn records of any kind into a folder of pages that open from disk, as ps-report does."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from ps_tools.errors import PsError, arg
from ps_tools.options.declaring import Option, checked, operand
from ps_tools.options.shared import OPENROUTER_URL, Input, Jobs, Seed
from ps_tools.options.values import Paths
from ps_tools.progress import log
from ps_tools.records.fields import Record
from ps_tools.records.inputs import file_names, read_input, read_secondary
from ps_tools.records.paths import absolute
from ps_tools.records.results import gives_summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@gives_summary
def write_report(
    records: Annotated[Input, operand("Ratings, orderings, scores, explanations and reviews, in any mix.")],
    out_dir: Annotated[str | Path, Option("The site's folder. An earlier site there is replaced.", Paths.NEW_FOLDER)],
    *,
    papers: Annotated[
        Input | None,
        Option(
            "Take titles, abstracts, links, years, decisions and submission counts from these, by id.",
            Paths.PAPERS,
            repeatable=True,
        ),
    ] = None,
    title: Annotated[str | None, Option("The site's name.")] = None,
    model: Annotated[
        str | Path | Sequence[str | Path],
        Option(
            "The folder of a model that scored, for its track record and training curves.",
            Paths.FOLDER,
            repeatable=True,
        ),
    ] = (),
    base_url: Annotated[str, Option("The chat server that the ranking page asks.", metavar="URL")] = OPENROUTER_URL,
    abstracts: Annotated[
        bool, Option("Let a row of a table open to the paper's anonymized abstract, as it does by default.")
    ] = True,
    seed: Seed = 42,
    jobs: Jobs = None,
) -> Record:
    """Write a static site, and return what it holds. With no records and no `model`, write nothing and return an empty result."""
    from ps_tools.models.card import Card, all_builtin_cards
    from ps_tools.models.language.published import PUBLISHED
    from ps_tools.report.material import gather
    from ps_tools.report.pages import open_site
    from ps_tools.report.paper_pages import with_page_fields
    from ps_tools.report.protocol import origin_of, protocol
    from ps_tools.report.publishing import shows_papers

    out_dir = Path(out_dir)
    cards = {Path(folder): Card.load(Path(folder)) for folder in file_names(model)}
    origin = origin_of(base_url)
    records = read_input(records, papers=False, strict=True, lenient_columns=papers is not None)
    material = gather(records, () if papers is None else read_secondary(papers), abstracts=abstracts)
    if not (material.ratings or material.orderings or material.scores or material.verdicts or material.reviews):
        if shows_papers(out_dir):
            why = f"no record can be shown ({material.skipped})" if material.skipped.total else "there are no records"
            raise PsError(f"{why}, so the site in {out_dir} stays as it was.")
        if not material.skipped.total and not cards:
            return {}
    all_cards = [*cards.values(), *all_builtin_cards(), *(model.card() for model in PUBLISHED)]
    scores = [with_page_fields(score, material, all_cards) for score in material.scores]
    with open_site(out_dir, material, title) as site:
        site.add_ratings(seed)
        if scores:
            site.add_scores(scores, jobs)
        site.add_reviews()
        site.add_validity(seed, list(cards.values()))
        site.add_training(cards)
        if not site.pages:
            site.add("Nothing to show", "empty.html")
        site.add_data("protocol", protocol(base_url))
        site.add("Rank your own", "rank.html", "rank.html", connect=origin)
    material.skipped.report()
    rated = (rating for board in site.boards for rating in board.ratings)
    shown = {record["id"] for record in (*scores, *material.verdicts, *material.reviews, *rated)}
    summary = {"papers": len(shown), "pages": list(site.pages), "missing": site.missing, "out_dir": absolute(out_dir)}
    if material.aliases:
        name, shown_as = next(iter(material.aliases.items()))
        log.info(
            f"{len(material.aliases):,} ids may name someone, so the site has others, such as {shown_as} for {name}"
        )
    return summary | ({"aliases": material.aliases} if material.aliases else {})


@checked
def charts(
    records: Annotated[Input, operand("Ratings, orderings and scores, in any mix.")],
    *,
    papers: Annotated[
        Input | None, Option("Take decisions, ratings and years from these, by id.", Paths.PAPERS)
    ] = None,
    model: Annotated[
        str | Path | Sequence[str | Path],
        Option("The folder of a model, for its training curves.", Paths.FOLDER, repeatable=True),
    ] = (),
    seed: Seed = 42,
) -> "dict[str, Figure]":
    """Return the charts that `write_report` would draw as matplotlib figures, by their names, such as `roc` and `skipping`."""
    from ps_tools.models.card import Card
    from ps_tools.report.charts import figure_of
    from ps_tools.report.experiments import of_trainings
    from ps_tools.report.leaderboard import build_leaderboards
    from ps_tools.report.material import gather
    from ps_tools.report.validity import build_validity

    cards = {Path(folder): Card.load(Path(folder)) for folder in file_names(model)}
    records = read_input(records, papers=False, strict=True, lenient_columns=papers is not None)
    material = gather(records, () if papers is None else read_secondary(papers), abstracts=False)
    sections = build_validity(material, build_leaderboards(material, seed), list(cards.values()), seed)
    drawn = [*(chart for section in sections for chart in section.charts), *of_trainings(cards)]
    if not drawn:
        raise PsError(
            f"there is nothing to chart. Give several judges, or accepts and rejects in {arg('papers')}. "
            "A model's scores of papers that it was trained on do not count."
        )
    return {chart.name: figure_of(chart.draw) for chart in drawn}
