"""The site shows the commands' own figures, whatever mix of records it is given."""

import csv
import random

import pytest
import simulated
from browsing import column
from running import save

import ps_tools as ps

pytestmark = pytest.mark.xdist_group("browser")


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def number(cell):
    return float(cell) if cell else None


@pytest.mark.parametrize("seed", range(8))
def test_every_figure_and_warning_is_a_commands(tmp_path, monkeypatch, seed):
    """The seeds cover one judge and two, orderings and ratings, several files and years, a cut, and newcomers."""
    monkeypatch.setattr("ps_tools.report.charts.save_chart", lambda *_: None)
    rng, size, judges = random.Random(seed), 30, "ab"[: 1 + seed % 2]
    form = ("orderings", "fused", "top", "newcomers")[seed // 2]
    truth = simulated.orderings(size, 1, sd=2, seed=seed)[0]
    orderings = [each for name in judges for each in simulated.orderings(size, 4, 2, seed + ord(name), name, truth)[1]]
    papers = [
        {"id": name, "year": rng.choice([2025, 2026]), "authors": [f"Writer {rng.choice('XXXY')}son"]}
        | {"decision": rng.choice(["Withdrawn", *["accept" if theta > 0 else "reject"] * 5])}
        | {"implied_reject": rng.random() < 0.5}
        for name, theta in truth.items()
    ]
    listed = save(tmp_path / "papers.jsonl", papers)
    frozen = save(tmp_path / "fused.jsonl", ps.fuse(ps.fit_ratings(orderings)))
    expected = list(ps.fuse(frozen, mass_submission=listed))
    given = (
        [save(tmp_path / f"{part}.jsonl", orderings[part::2]) for part in (0, 1)] if form == "orderings" else [frozen]
    )
    if form == "top":
        given, expected = [save(tmp_path / "top.jsonl", ps.read(frozen)[:8])], expected[:8]
    if form == "newcomers":
        met = [{"ranking": ["p1", "new", "p2", "p3"], "judge": name} for name in judges]
        expected += (new := list(ps.rate_newcomers([{"id": "new"}], frozen, orderings=met)))
        given.append(save(tmp_path / "new.jsonl", new))
    ps.write_report(given, site := tmp_path / "site", papers=listed)

    rows = {row["id"]: row for row in table(site / "leaderboard.csv")}
    assert len(rows) == len(expected)
    for rating in expected:
        figures = {
            name: rating.get(name)
            for name in ("theta", "sigma", "percentile", "percentile_delta", "adjusted_percentile")
        }
        figures |= dict(zip(("percentile_low", "percentile_high"), rating["percentile_ci"], strict=True))
        figures |= {f"percentile by {name}": rating["judges"][name]["percentile"] for name in judges if judges[1:]}
        figures |= {} if form == "newcomers" else {"rank": rating["rank"]}
        assert {name: number(rows[rating["id"]][name]) for name in figures} == pytest.approx(figures, abs=1e-9)
    if form == "top":
        assert "is not measured" in (site / "index.html").read_text("utf-8") and not (site / "validity.csv").exists()
        return
    (measured,), shown = (
        ps.evaluate(sorted(expected, key=lambda rating: rating["id"]), labels=listed),
        table(site / "validity.csv")[0],
    )
    assert [number(shown[name]) for name in ("n", "auc", "auc_low", "auc_high", "lost_at_30")] == pytest.approx(
        [measured["n"], measured["auc"], *measured["auc_ci"], measured["by_cut"][2]["accepts_lost"]]
    )
    assert shown["warning"] == "; ".join(measured["warnings"]) and "implied" in shown["warning"]
    assert not measured["skipped"] or f"left out {measured['skipped']}:" in (site / "validity.html").read_text("utf-8")


def year_of_ratings(year):
    return [
        rating | {"id": f"{year}-{rating['id']}", "year": year} for rating in simulated.ratings(4, f"judge of {year}")
    ]


def test_a_link_to_a_board_leads_to_it_after_a_newer_one_is_added(page, tmp_path):
    ps.write_report(year_of_ratings(2024) + year_of_ratings(2025), tmp_path)
    page.visit(tmp_path)
    page.fill("#search", "p1")
    links = {page.url: column(page, "title")}
    page.click(".tabs a:text('2024')")
    page.wait_for_url("**/leaderboard-2024-*")
    links[page.url] = column(page, "title")
    ps.write_report(year_of_ratings(2024) + year_of_ratings(2025) + year_of_ratings(2026), tmp_path)
    for link, titles in links.items():
        page.goto("about:blank")
        page.goto(link, wait_until="commit")
        page.wait_for_selector(".listing tbody tr")
        assert column(page, "title") == titles


def test_a_search_finds_other_spellings_a_files_name_and_a_paper_that_failed(page, tmp_path):
    titles = {"1": "Pre-training in Tromsø", "paper_17": "Faster k-NN", "3": "Pre training again"}
    ratings = [{"id": name, "title": title, "theta": theta} for theta, (name, title) in enumerate(titles.items())]
    ps.write_report([*ratings, {"id": "99", "error": {"message": "it is encrypted"}}], tmp_path)
    page.visit(tmp_path)
    for typed, found in {"pretraining": "1", "tromso": "1", "knn": "paper_17", "paper_17.pdf": "paper_17"}.items():
        page.fill("#search", typed)
        assert column(page, "title") == [titles[found]]
    page.fill("#search", "pre-training")
    assert len(column(page, "title")) == 2
    page.fill("#search", "99")
    assert "99 is left out: it is encrypted" in page.inner_text(".pager")


def test_the_site_says_when_a_judge_is_no_better_than_chance(tmp_path):
    ps.write_report(simulated.orderings(60, 4, sd=0)[1], tmp_path)
    assert "no better than chance" in (tmp_path / "index.html").read_text("utf-8")
