"""ps-report's site, in real Chromium, opened from disk."""

import csv
import hashlib
import random
import re
from functools import partial

import numpy as np
import pytest
import simulated
from browsing import column, serious_findings
from judge_server import completion
from playwright.sync_api import expect
from running import FULL_EXAMPLE, run, save
from sklearn.metrics import roc_curve

import ps_tools as ps
from ps_tools.errors import PsError
from ps_tools.evaluation import evaluate_records
from ps_tools.models.calibration import percent
from ps_tools.ranking.fuse import fuse_ratings
from ps_tools.ranking.ratings import fit_ratings
from ps_tools.report.site import write_report
from ps_tools.stats.curves import GRID, curves

pytestmark = pytest.mark.xdist_group("browser")
HOSTILE = ["</script><img src=x onerror=alert(1)>", "=HYPERLINK(1) {{ 7*7 }} &amp; <b>Éclair</b>"]


def everything_in(folder):
    return "".join(
        path.read_text("utf-8") for path in folder.rglob("*") if path.suffix in (".html", ".js", ".csv", ".svg")
    )


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("board"), random.Random(0)
    truth, first = simulated.orderings(150, 4, sd=2, judge="a")
    orderings = [
        each | {"cost": 0.01} for each in first + simulated.orderings(150, 4, seed=1, judge="<i>$b$", truth=truth)[1]
    ]
    fused = fuse_ratings(fit_ratings(orderings, 2))
    papers = [
        {"id": rating["id"], "title": HOSTILE[place] if place < 2 else f"Study {place:03}", "year": 2025 + place % 2}
        | {
            "authors": [f"Writer {place}" if place >= 20 else "Quillon Placeholder"],
            "abstract": "An open abstract on $x^2$."
            + " Quillon Placeholder wrote it." * (place < 20)
            + " See https://example.org/q.",
            "text": "A secret body.",
            "link": "javascript:alert(1)" if place else "https://example.org/paper",
        }
        # The decisions follow the judges and the ratings do not, as if the judges remembered.
        | {"decision": "accept" if place + rng.gauss(0, 20) < 50 else "reject", "rating": rng.choice([3, 5, 6])}
        for place, rating in enumerate(fused)
    ]
    files = [
        save(folder / f"{name}.jsonl", records)
        for name, records in (("fused", fused), ("orderings", orderings), ("papers", papers))
    ]
    run("ps-report", *files[:2], "--papers", files[2], "--out-dir", folder / "site", "--title", HOSTILE[0])
    return folder / "site", fused, papers


def test_the_leaderboard_searches_sorts_filters_and_adjusts_by_keyboard(page, board):
    site, fused, _ = board
    page.visit(site)
    assert column(page, "title")[:3] == [*HOSTILE, "Study 002"] and page.title() == f"Leaderboard · {HOSTILE[0]}"
    assert f"{fused[0]['theta']:+.2f} ± {fused[0]['sigma']:.2f}" in column(page, "drawn")[0]
    checksum = hashlib.sha256((site.parent / "fused.jsonl").read_bytes()).hexdigest()
    assert all(fact in page.inner_text("main") for fact in (checksum, "$2.00", "200", "<i>$b$, a", "1 to 100 of 150"))
    page.get_by_role("button", name="Next").first.press("Enter")
    assert column(page, "rank")[0] == "101"
    page.focus("#search")
    page.keyboard.type("ECLAIR hyper")
    assert column(page, "title") == HOSTILE[1:]
    page.fill("#search", "study")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    assert column(page, "title") == [f"Study {place:03}" for place in range(3, 150, 2)]
    for expected in ("Study 003", "Study 149"):
        page.get_by_role("button", name="Title").press("Enter")
        assert column(page, "title")[0] == expected
    page.visit(site)
    assert not page.is_checked("#adjust") and not page.locator(".delta").count()
    page.press("#adjust", "Space")
    # Twenty papers by one author: credibility 5/20, and so 7.5 points less.
    assert page.locator(".delta").all_inner_texts().count("−7.5") == 20
    assert page.locator("tr", has_text="Study 020").locator(".rank").inner_text() == "10"


def test_the_site_holds_no_author_or_text_and_its_csv_no_formula(board):
    site, fused, _ = board
    assert not re.search("Quillon|Writer|secret body|example.org/q|javascript:", everything_in(site))
    with (site / "leaderboard.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["title"] for row in rows[:2]] == [HOSTILE[0], "'" + HOSTILE[1]]
    assert [float(row["theta"]) for row in rows] == [rating["theta"] for rating in fused]


def test_validity_has_ps_evals_figures_and_its_warning(page, board):
    site, fused, papers = board
    (figures,) = evaluate_records(rating | paper for rating, paper in zip(fused, papers, strict=True))
    page.visit(site, "validity.html")
    assert "{:.2f}\n{:.2f} to {:.2f}".format(figures["auc"], *figures["auc_ci"]) in page.inner_text(".figures tbody tr")
    assert figures["warnings"][0] in page.inner_text(".alarm")
    lost = np.mean([place >= 105 for place, paper in enumerate(papers) if paper["decision"] == "accept"])
    low, high = figures["by_cut"][2]["accepts_lost_ci"]
    assert figures["by_cut"][2]["accepts_lost"] == pytest.approx(lost)
    assert (
        f"bottom 30% loses 0 of the {figures['accepts']} accepted papers, which is {lost:.0%} ({low:.0%} to {high:.0%})"
        in page.inner_text("main")
    )
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        page.reload()
        shown = page.locator("figure img").evaluate_all(
            "images => images.map(image => image.naturalWidth && image.currentSrc)"
        )
        assert len(shown) == 5 and all(("-dark" in source) == (scheme == "dark") for source in shown)
    assert [(site / "charts" / f"roc.{kind}").read_bytes()[:4] for kind in ("png", "pdf", "svg")] == [
        b"\x89PNG",
        b"%PDF",
        b"<?xm",
    ]


@pytest.mark.parametrize("seed", range(4))
def test_curves_equal_an_independent_answer(seed):
    rng = np.random.default_rng(seed)
    accepted = rng.random(200) < 0.3
    scores = (accepted + rng.normal(size=200)).round(seed)
    drawn = curves(scores, accepted, resamples=100, seed=0)
    assert drawn["roc"][0] == pytest.approx(np.interp(GRID + 1e-12, *roc_curve(accepted, scores)[:2]), abs=1e-9)
    for cut in np.unique(scores):
        if (at := (scores <= cut).sum() / 2).is_integer():
            assert drawn["lost"][0, int(at)] == pytest.approx((scores[accepted] <= cut).mean())
    assert drawn["lost"][1, 50] < drawn["lost"][0, 50] < drawn["lost"][2, 50]
    perfect = curves(accepted + 0.01 * scores, accepted, resamples=100, seed=0)["lost"]
    assert perfect[0, 30] == 0 and perfect[2, 30] > 0.03


def test_twenty_thousand_papers_stay_small_and_draw_one_page(page, tmp_path):
    ratings = [
        {"id": f"paper{n:05}", "title": f"{simulated.TITLE} and Other Long Words {n}", "theta": n / 7, "sigma": 1 / 3}
        for n in range(20_000)
    ]
    write_report(ratings, tmp_path)
    assert sum(path.stat().st_size for path in tmp_path.rglob("*")) < 10**7
    page.visit(tmp_path)
    assert (
        len(column(page, "title")) == 100
        and page.is_disabled("#adjust")
        and "checked against decisions" in page.inner_text("main")
    )
    page.fill("#search", "12345")
    assert column(page, "rank") == ["7,655"]


def test_the_list_rounds_a_chance_once_as_a_papers_page_does(page, tmp_path):
    chances = {"a": 0.995, "b": 0.23496, "c": 0.00996}
    write_report([{"id": name, "p_calibrated": p, "base_rate": 0.31} for name, p in chances.items()], tmp_path)
    page.visit(tmp_path)
    assert [text.strip() for text in column(page, "drawn")] == [">99%", "23%", "<1%"]


def test_a_papers_page_and_its_drafts(page, tmp_path):
    (first,) = run("ps-explain", FULL_EXAMPLE).records
    write_report([first], tmp_path, jobs=1)
    page.set_viewport_size({"width": 360, "height": 700})
    page.visit(tmp_path)
    text = page.inner_text("main")
    assert all(
        part in text
        for part in (
            first["title"],
            percent(first["p_calibrated"]),
            "base rate 31%",
            "a paper that reads like this one",
            "not advice",
            "Methodology",
        )
    )
    assert page.locator(".thumbnails img").count() == first["found"]["pages"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert not re.search(
        f"Firstname|{first['abstract'][:40]}|{re.escape(str(FULL_EXAMPLE.parent))}", everything_in(tmp_path)
    )

    others = [each | {"title": HOSTILE[0]} if not n else each for n, each in enumerate(simulated.scored(30))]
    write_report([first, first | {"id": "second", "pdf": None}, *others], tmp_path, jobs=1)
    page.visit(tmp_path)
    page.get_by_role("link", name=first["title"]).first.press("Enter")
    expect(page.locator(".drafts .draft")).to_have_text(["paper", "second"])
    page.visit(tmp_path, "validity.html")
    assert "as often as it says" in page.inner_text("main")
    page.visit(tmp_path, "paper-2.html")
    assert page.inner_text("h1") == HOSTILE[0]


def test_what_is_missing_is_said_and_only_an_earlier_report_is_replaced(page, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    write_report(simulated.orderings(12, 3)[1], tmp_path)
    page.visit(tmp_path)
    assert all(
        said in page.inner_text("main") for said in ("those of ps-pl-fit and ps-fuse", "12 papers have no title")
    )
    years = [
        rating | {"id": f"{year}{rating['id']}", "year": year}
        for year, judges in ((2025, "a"), (2026, "bc"))
        for judge in judges
        for rating in simulated.ratings(4, judge)
    ]
    write_report(years, tmp_path)
    page.visit(tmp_path)
    assert len(column(page, "title")) == 4 and page.locator(".tabs a").all_inner_texts() == ["2026", "2025"]
    write_report([{"id": "/home/someone/draft", "theta": 1}], tmp_path)
    page.visit(tmp_path)
    assert column(page, "title") == ["Untitled (draft)"]
    failed = {"id": "a", "pdf": "/home/some one/a.pdf", "error": {"message": "/home/some one/a.pdf is encrypted"}}
    with pytest.raises(PsError, match="stays as it was"):
        write_report([failed], tmp_path)
    write_report([failed, {"id": "b", "log_odds": 1}], tmp_path)
    page.visit(tmp_path)
    assert "a: a.pdf is encrypted" in page.inner_text("body") and not (tmp_path / "leaderboard.csv").exists()
    assert (tmp_path / "notes.txt").read_text() == "mine"
    (tmp_path / ".ps-report").unlink()
    with pytest.raises(PsError, match="never overwritten"):
        write_report(simulated.ratings(3), tmp_path)
    with pytest.raises(PsError, match="ps-explain again"):
        write_report([{"id": "a", "log_odds": 1, "explanation": {"parts": 3}}], tmp_path / "new")


def controls(page):
    values = [page.input_value(f"#{name}") for name in ("search", "year", "judge")]
    return *values, page.is_checked("#adjust"), page.inner_text("th[aria-sort]"), column(page, "title")


def test_the_view_survives_a_reload_back_and_a_copied_link_and_the_csv_is_of_it(page, board):
    page.visit(board[0])
    views = [controls(page)]
    for step in (
        lambda: page.locator("#search").press_sequentially("study"),
        lambda: page.check("#adjust"),
        lambda: page.select_option("#judge", "a"),
        lambda: page.get_by_role("button", name="Title").click(),
        lambda: page.get_by_role("button", name="Next").last.click(),
        lambda: page.select_option("#year", "2025"),
    ):
        step()
        assert controls(page) not in views
        views.append(controls(page))
        page.reload()
        assert controls(page) == views[-1]
    copy = page.context.new_page()
    copy.goto(page.url)
    assert controls(copy) == views[-1]
    with page.expect_download() as download:
        page.click("#download")
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    own = {rating["id"]: rating["judges"]["a"]["theta"] for rating in board[1]}
    assert [row["title"] for row in rows] == views[-1][-1]
    assert all(float(row["theta"]) == round(own[row["id"]], 2) for row in rows)
    for view in views[-2::-1]:
        page.go_back()
        assert controls(page) == view
    copy.goto(page.url + "#judge=gone&year=1&page=-3&sort=-nothing")
    assert controls(copy) == views[0]


def test_on_a_phone_a_sort_reverses_a_page_turns_and_a_row_opens(page, board):
    page.set_viewport_size({"width": 360, "height": 700})
    page.visit(board[0])
    page.locator("summary").first.press("Enter")
    expect(page.locator(".abstract").first).to_have_text("An open abstract on x².example.org/paper")
    page.click("#reverse")
    assert column(page, "rank")[0] == "150"
    page.get_by_role("button", name="Next").first.click()
    assert column(page, "rank")[0] == "50"


def test_every_row_has_its_own_numbers_rounded_once(page, board):
    page.visit(board[0])
    for drawn, place, rating in zip(column(page, "drawn"), column(page, "percentile"), board[1], strict=False):
        assert drawn.strip().replace("−", "-").replace("-0.00", "+0.00") == "{theta:+z.2f} ± {sigma:.2f}".format_map(
            rating
        )
        assert place.endswith("{:.0f} to {:.0f}".format(*rating["percentile_ci"]))


def test_no_page_has_a_serious_accessibility_finding(page, board, tmp_path):
    reviewed = [each | {"review": simulated.review()} for each in simulated.scored(3)]
    write_report([*ps.explain(FULL_EXAMPLE), *reviewed, {"id": "x", "error": {"message": "gone"}}], tmp_path, jobs=1)
    pages = [
        *board[0].glob("*.html"),
        *(tmp_path / f"{name}.html" for name in ("index", "paper-1", "paper-2", "reviews")),
    ]
    for path in pages:
        page.goto(path.as_uri())
        assert not serious_findings(page), path


def board_rows(records, folder, **options):
    write_report(records, folder, **options)
    return list(ps.read(folder / "leaderboard.csv"))


@pytest.fixture(scope="module")
def four_judges():
    truth = simulated.orderings(60, 1, sd=3)[0]
    orderings = [
        each for n in range(4) for each in simulated.orderings(60, 3, seed=n, judge=f"j\x01{n}", truth=truth)[1]
    ]
    return truth, list(fit_ratings(orderings, 3, method="laplace"))


def test_the_order_of_the_files_decides_nothing_and_no_judge_is_dropped_or_accused(page, four_judges, tmp_path):
    truth, ratings = four_judges
    fused, two = fuse_ratings(ratings), fuse_ratings(ratings[:120])
    for records in (fused + ratings, ratings + fused, two + ratings):
        assert [row["theta"] for row in board_rows(records, tmp_path / "a")] == pytest.approx(
            [r["theta"] for r in fused]
        )
    noise = [{"id": name, "judge": "innocent", "theta": random.Random(name).random(), "sigma": 1} for name in truth]
    papers = [
        {"id": name, "decision": "accept" if value > 0 else "reject", "rating": 5} for name, value in truth.items()
    ]
    write_report(ratings + noise, tmp_path, papers=papers)
    page.visit(tmp_path, "validity.html")
    assert "Judge j 3: auc_given" in page.inner_text(".alarm") and "innocent" not in page.inner_text(".alarm")
    assert page.inner_text("main").count("Spearman") == 10
    assert page.locator("figure img").evaluate_all("images => images.every(image => image.naturalWidth)")
    assert all(f"Judge {name}" in (tmp_path / "charts/roc.svg").read_text("utf-8") for name in ("j 3", "innocent"))


@pytest.mark.parametrize("form", ["orderings", "one fit", "two fits", "fused", "no years"])
def test_separate_tournaments_get_separate_boards(tmp_path, form):
    years = {}
    for year, spread in ((2025, 1), (2026, 8)):
        truth = {f"{year}-{n}": spread * value for n, value in enumerate(np.linspace(-2, 2, 12))}
        years[year] = [each for judge in "ab" for each in simulated.orderings(12, 4, judge=judge, truth=truth)[1]]
    both, fit = years[2025] + years[2026], partial(fit_ratings, prior_sd=4, method="laplace")
    records = {
        "orderings": lambda: both,
        "one fit": lambda: list(fit(both)),
        "two fits": lambda: [*fit(years[2025]), *fit(years[2026])],
        "fused": lambda: [each for own in years.values() for each in fuse_ratings(fit(own))],
        "no years": lambda: [save(tmp_path / f"{year}.jsonl", fuse_ratings(fit(own))) for year, own in years.items()],
    }[form]()
    papers = [{"id": f"{year}-{n}", "year": year} for year in years for n in range(12)]
    rows = board_rows(records, tmp_path / "site", papers=None if form == "no years" else papers)
    assert len({(row["board"], row["id"][:4]) for row in rows}) == len({row["board"] for row in rows}) == 2
    assert [row["percentile"] for row in rows] == pytest.approx([100 * (11.5 - n) / 12 for n in range(12)] * 2, abs=4.2)


def test_a_bands_judge_is_on_its_neighbours_scale(tmp_path):
    band = [rating | {"judge": "dear", "theta": 9 * rating["theta"]} for rating in simulated.ratings(50)[10:30]]
    rows = [row for row in board_rows(simulated.ratings(50) + band, tmp_path) if row.get("percentile by dear")]
    assert len(rows) == 20
    assert all(float(row["percentile by dear"]) == pytest.approx(float(row["percentile by j"]), abs=2) for row in rows)


def test_newcomers_warnings_and_what_was_left_out_reach_the_page(page, judge, server, tmp_path):
    server.always = 200, completion('{"ranking": ["A", "B", "C", "D", "E", "F"]}')
    papers = [*simulated.entrants(24), {"id": "bare", "title": "No Abstract Here"}]
    orderings = judge(papers, rounds=6)
    frozen = save(tmp_path / "frozen.jsonl", fuse_ratings(fit_ratings(orderings)))
    new = [paper | {"date": "2026-12-24"} for paper in simulated.entrants(2, "q")]
    chat, saved = ps.Chat(base_url=server.url), tmp_path / "saved.jsonl"
    rated = list(ps.rate_newcomers(new, frozen, papers=papers, judge=chat, save_orderings=saved))
    for more in ([], [saved]):
        write_report([frozen, *orderings, *rated, *more], tmp_path / "site", papers=[*papers, {"id": "unjudged"}])
        page.visit(tmp_path / "site")
        assert f"Batches\n{len(server.requests)}\nCost\n${len(server.requests) / 100:.2f}" in page.inner_text(".facts")
    assert page.locator(".new").all_inner_texts() == ["new 2026-12-24"] * 2
    assert "mostly follows the order shown" in page.inner_text(".alarm")
    assert all(said in page.inner_text("main") for said in ("No Abstract Here (bare): the", "unjudged: it is in"))


def test_tex_is_typeset_and_a_search_finds_any_spelling(page, tmp_path):
    titles = {
        r"$\beta$-VAEs in $\mathcal{O}(n^2)$: 100\% \textit{G\"{o}del} \ours{}": "β-VAEs in 𝒪(n²): 100% Gödel ours",
        "Don’t Pay $5 or $10 for 50% of “Attention” & Co": "Don’t Pay $5 or $10 for 50% of “Attention” & Co",
    }
    write_report([{"id": n, "title": title, "theta": -n} for n, title in enumerate(titles)], tmp_path)
    page.visit(tmp_path)
    assert column(page, "title") == list(titles.values())
    for typed, rank in [(r"$\beta$-vae", "1"), ("β vae godel", "1"), ("beta n^2", "1"), ('don\'t "attention"', "2")]:
        page.fill("#search", typed)
        assert column(page, "rank") == [rank], typed


def test_a_review_of_a_pdf_does_not_name_its_authors(tmp_path):
    pdf = tmp_path / "paper.pdf"
    setter = simulated.Typesetter()
    for line, size in ((simulated.TITLE, 17), (", ".join(simulated.AUTHORS), 11), ("Nowhere University", 10)):
        setter.centred(line, size)
    for heading in ("Abstract", "1 Introduction", "References"):
        setter.heading(heading)
        setter.paragraph(simulated.ABSTRACT)
    setter.document.save(pdf)
    review = simulated.review() | {"summary": "Quillon Placeholder extends the work of Samplename."}
    write_report([{"id": "a", "pdf": str(pdf), "review": review}], tmp_path / "site")
    assert "[name] extends the work of [name]." in everything_in(tmp_path / "site")
