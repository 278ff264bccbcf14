"""Following arXiv's announcements, and the digest that is built on them."""

import json
import re
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from xml.etree import ElementTree

import announcing
import pytest
from announcing import EASTERN, Arxiv
from judge_server import COST, error
from running import make

import ps_tools as ps
from ps_tools.digests.folder import Folder
from ps_tools.digests.interests import in_reading_order
from ps_tools.errors import PsError
from ps_tools.sources.arxiv_client import scheduled_day

ATOM = "{http://www.w3.org/2005/Atom}"


def test_over_a_month_with_missed_runs_every_paper_comes_exactly_once(waits):
    with Arxiv(datetime(2026, 10, 20, 7, tzinfo=UTC), 12, [date(2026, 11, 26), date(2026, 12, 7)]) as arxiv:
        arxiv.wait(21)
        start, fetched = arxiv.now.date(), []
        for day in range(35):
            if day % 7 != 2 and not 15 < day < 25:
                for _ in range(1 + (day == 4)):
                    fetched += ps.fetch_category("CS.lg", None if day else start, kind=None, base_url=arxiv.url)
                last_run = arxiv.now
            arxiv.wait(1)
    new = [each for each in arxiv.public if min(each.listed_in.values()).date() >= start]
    expected = [each for each in new if "cs.LG" in each.listed_in and each.listed_in["cs.LG"] <= last_run]
    assert Counter(paper["id"] for paper in fetched) == Counter(each.id for each in expected)
    assert any(each.ready > each.submitted for each in expected) and any(each.replaced for each in expected)
    assert any(each.listed_in["cs.LG"] > each.listed_in.get("stat.ML", last_run) for each in expected)
    first = next(each for each in expected if each.id == fetched[0]["id"])
    assert (
        fetched[0]["authors"] == ["Quillon Placeholder", "José Samplename"] and min(waits[1:]) >= 0 and max(waits) > 2.5
    )
    assert (fetched[0]["date"], fetched[0]["link"]) == (str(start), f"https://arxiv.org/abs/{first.id}")
    assert "cs.LG" in fetched[0]["categories"]


@pytest.mark.parametrize(
    ("submitted", "day"), [((7, 13), 8), ((7, 15), 9), ((10, 13), 11), ((10, 15), 14), ((11, 15), 15), ((13, 23), 15)]
)
def test_the_schedule_is_arxivs(submitted, day):
    """7 December 2026 is a Monday, and 20:00 in the east is the next day in UTC."""
    assert scheduled_day(datetime(2026, 12, *submitted, tzinfo=EASTERN)) == date(2026, 12, day)


@pytest.fixture
def arxiv(waits):
    with Arxiv(datetime.now(UTC).replace(minute=0) - timedelta(20)) as running:
        running.wait(20)
        yield running


def test_a_busy_arxiv_is_waited_for_and_an_unfinished_fetch_keeps_its_place(arxiv):
    def fetch(*since):
        return ps.fetch_category(["cs.LG", "stat.ML"], *since, kind=None, base_url=arxiv.url)

    arxiv.faults["/oai"] = [(406, ""), (503, "", {"Retry-After": 5}), "drop"]
    week = list(fetch(arxiv.now.date() - timedelta(7)))
    assert len({paper["id"] for paper in week}) == len(week) > 20
    arxiv.wait(7)
    first = next(fetch())
    assert len(fetch(arxiv.now.date() - timedelta(14))) > len(week) and fetch()[0] == first and not list(fetch())
    with pytest.raises(PsError, match="Check the category"):
        list(ps.fetch_category("cs.XX", base_url=arxiv.url))


@pytest.fixture
def digest(arxiv, server, tmp_path, monkeypatch):
    monkeypatch.setattr("ps_tools.retries.FIRST_WAIT", 0.001)

    def call(cap=None, dry_run=False, **options):
        chat = ps.Chat("a", base_url=server.url, max_cost=cap, dry_run=dry_run)
        return list(ps.digest("cs.LG", chat, tmp_path / "digest", incumbents=18, top=5, arxiv_url=arxiv.url, **options))

    call.folder = Folder(tmp_path / "digest")
    return call


def quality(paper):
    return int(paper["title"].split()[-1])


def test_the_first_run_freezes_a_field_and_later_ones_rate_what_is_new(digest, arxiv, server, notes):
    folder = digest.folder
    assert digest(dry_run=True)[0]["calls"] == 12 and not folder.path.exists() and not server.requests
    assert len(digest()) == 5 and len(server.requests) == 12 and any("estimate: 12 calls" in note for note in notes)
    frozen = folder.ratings.read_bytes()
    assert digest() == [] and len(server.requests) == 12
    assert (
        "no new papers" in (folder.site / "digest.md").read_text()
        and "5. **" in (folder.site / "digest.md").read_text()
    )
    arxiv.wait(5)
    top = digest()
    assert [paper["rank"] for paper in top] == [1, 2, 3, 4, 5] and folder.ratings.read_bytes() == frozen
    assert min(map(quality, top)) > sorted(map(quality, folder.issues[1].papers))[-9]
    assert folder.issues[1].summary["cost"] == pytest.approx(COST * (len(server.requests) - 12))
    entries = ElementTree.parse(folder.site / "digest.xml").findall(f"{ATOM}entry")
    assert [entry.find(f"{ATOM}link").get("href") for entry in entries[:5]] == [paper["link"] for paper in top]
    assert len(entries) == 10 and entries[0].findtext(f"{ATOM}title").startswith("1. <b>*α*</b> & ")
    assert "\\<b\\>\\*α\\*" in (folder.site / "digest.md").read_text("utf-8")
    assert f"${COST * len(server.requests):.2f}" in (folder.site / "leaderboard.html").read_text("utf-8")
    published = "".join(path.read_text("utf-8") for path in folder.site.rglob("*") if path.is_file())
    assert "Quillon Placeholder ran it." in published and "Samplename" not in published
    assert not re.search("Quillon|Samplename", str(server.requests))
    assert ElementTree.parse(folder.site / "digest.xml").find(f"{ATOM}link[@rel='self']") is not None


def test_a_digest_tells_billed_from_unconfirmed_cost_also_in_an_older_issue(digest, server):
    server.script = {3: "drop", 7: "drop"}
    digest()
    summary = digest.folder.issues[0].path / "summary.json"
    stored = json.loads(summary.read_text())
    assert (stored["cost"], stored.pop("unconfirmed")) == pytest.approx((12 * COST, 2 * COST))
    for _ in range(2):
        assert "$0.12 (and up to $0.02 unconfirmed)" in (digest.folder.site / "index.html").read_text("utf-8")
        summary.write_text(json.dumps(stored | {"cost": 14 * COST}))
        digest()


@pytest.mark.heavy
def test_failed_days_a_low_cap_and_a_death_after_the_issue_lose_and_repeat_nothing(digest, arxiv, server):
    folder = digest.folder
    with pytest.raises(PsError, match="not frozen yet"):
        digest(cap=0.07)
    digest()
    assert len(server.requests) == 12
    before = {each.id for each in arxiv.public}
    arxiv.wait(4)
    server.always = 401, error(401)
    with pytest.raises(PsError, match="401"):
        digest()
    arxiv.wait(2)
    server.always, state, sent = None, (folder.path / "state.json").read_bytes(), len(server.requests)
    digest(cap=0.2)
    assert (
        0 < COST * (len(server.requests) - sent) <= 0.2
        and "wait for the next run" in (folder.site / "digest.md").read_text()
    )
    (folder.path / "state.json").write_bytes(state)
    digest()
    rated = Counter(paper["id"] for issue in folder.issues[1:] for paper in issue.papers if "theta" in paper)
    new = {each.id for each in arxiv.public if "cs.LG" in each.categories} - before
    assert set(rated.values()) == {1} and new <= rated.keys()
    with folder.locked(), pytest.raises(PsError, match="another run"):
        digest()


@pytest.mark.parametrize("form", ["sentence", "file", "papers"])
@pytest.mark.heavy
def test_interests_choose_what_is_judged(digest, arxiv, server, tmp_path, form):
    (tmp_path / "mine.txt").write_text("\nI follow birds and their songs.\n")
    (tmp_path / "mine.csv").write_text("Title;Abstract\nBird song;How birds learn a song.\n")
    interests = {"sentence": "Songs, and birds.", "file": tmp_path / "mine.txt", "papers": tmp_path / "mine.csv"}[form]
    assert "bird song" in digest(interests=interests)[0]["title"]
    arxiv.wait(7)
    digest(interests=interests, per_day=1)
    papers = digest.folder.issues[1].papers
    rated = [paper for paper in papers if "theta" in paper]
    assert rated and all("bird song" in paper["title"] for paper in rated)
    assert len({paper["date"] for paper in rated}) == len(rated) < len(papers) / 3
    with pytest.raises(PsError, match="no file"):
        digest(interests="intrests.txt")


@pytest.mark.heavy
def test_the_recipe_makes_a_digest(arxiv, server, tmp_path):
    arxiv.a_day = 3
    flags = f"JUDGE_FLAGS=--base-url {server.url} --arxiv-url {arxiv.url} --incumbents 12"
    shown = make(
        "digest.mk", "CATEGORY=cs.LG", "JUDGES=a b", "INTERESTS=bird's song; tides", "TOP=3", flags, cwd=tmp_path
    )
    assert shown.stdout.count("a, b") == 3 and "16 requests sent for $0.16" in shown.stderr
    assert (tmp_path / "work/digest-cs.LG/site/digest.xml").is_file()


def test_ratings_rerank_as_scores_do():
    papers = [{"id": name, "title": "Bird song", "abstract": "Birds."} for name in "abc"]
    ratings = [{"id": name, "theta": 0, "percentile": place} for name, place in zip("abc", (10, 90, 50), strict=True)]
    found = ps.rerank(papers, papers=ratings, query="birds")
    assert [(each["id"], each["blend"]) for each in found] == [
        (name, pytest.approx(0.7 * share)) for name, share in zip("bca", (0.9, 0.5, 0.1), strict=True)
    ]


def test_a_day_with_no_match_keeps_the_last_list_and_says_why(digest, arxiv):
    digest()
    arxiv.wait(7)
    assert digest(interests="glaciers and volcanoes") == []
    page = (digest.folder.site / "digest.md").read_text("utf-8")
    assert "Top 5 of 18" in page and "5. **" in page and re.search(r"Left out: \d+ outside your interests", page)


def test_a_withdrawn_paper_is_not_paid_for_and_tex_is_typeset(digest, arxiv, server, monkeypatch, notes):
    digest()
    known, plain = len(arxiv.public), announcing.record
    arxiv.wait(7)
    gone = next(paper for paper in arxiv.public[known:] if "cs.LG" in paper.categories)

    def record(paper):
        text = plain(paper).replace("ran it.", 'gains ~20\\% on Schr\\"odinger: https://example.org/a')
        text = text.replace("Samplename<", "Samplename, Jr., Ann Roe<")
        return text.replace("</version>", "<source_type>I</source_type></version>") if paper is gone else text

    monkeypatch.setattr(announcing, "record", record)
    best, *_ = digest()
    assert best["authors"][1:] == ["José Samplename, Jr.", "Ann Roe"] and gone.id not in str(server.requests)
    page = (digest.folder.site / "index.html").read_text("utf-8")
    assert "gains ~20% on Schrödinger: https://example.org/a" in page and "1 withdrawn" in page
    assert not any("mass" in note for note in notes)


def test_a_first_run_with_no_older_record_lists_the_papers_that_moderation_held(waits):
    with Arxiv(datetime(2026, 11, 2, 7, tzinfo=UTC), 0) as arxiv:
        held = announcing.Paper(arxiv.now, arxiv.now + timedelta(7), ["cs.LG"], 1, "tide tables")
        arxiv.queue.append(held)
        arxiv.wait(8)
        assert [
            paper["id"] for paper in ps.fetch_category("cs.LG", arxiv.now.date(), kind=None, base_url=arxiv.url)
        ] == [held.id]


def test_a_hair_of_relevance_does_not_outweigh_the_rating():
    papers = [{"relevance": 1.0, "percentile": 0, "theta": -2}, {"relevance": 0.99, "percentile": 88, "theta": 1}]
    assert [paper["percentile"] for paper in in_reading_order(papers)] == [88, 0]
