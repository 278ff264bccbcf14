"""ps-fetch openreview, through the real openreview-py, against a loopback stand-in."""

import gzip
import json
import os
import shutil
import subprocess
import threading
import time
from pathlib import Path

import jwt
import pymupdf
import pytest
from running import SCRIPTS, environment, make, run
from services import CHALLENGE, LOGIN, RATE_LIMIT, OpenReview, paper_pdf, refusal

from ps_tools.errors import PsError
from ps_tools.reviews.grading import human_reviews
from ps_tools.sources.openreview import fetch_openreview


@pytest.fixture
def site(monkeypatch, notes, waits):
    with OpenReview() as running:
        for name, value in (
            LOGIN | dict.fromkeys(["OPENREVIEW_API_BASEURL", "OPENREVIEW_API_BASEURL_V2"], running.url)
        ).items():
            monkeypatch.setenv(name, value)
        running.notes_shown, running.waits = notes, waits
        running.fetch = lambda year, **options: list(fetch_openreview(year, **options))
        yield running


def version(record):
    return (
        record["error"]["code"]
        if "error" in record
        else pymupdf.open(record["pdf"])[0].get_text().split("This is the ")[1].split()[0]
    )


@pytest.mark.parametrize("year", range(2017, 2028))
def test_each_years_conventions(site, year):
    accept = site.add(
        year, "Accept: notable-top-5%" if year == 2023 else "Accept (Oral)", stages=(), ratings=(10, 0, 5)
    )
    reject, undecided = (site.add(year, said, stages=(), ratings=()) for said in ("Reject", None))
    site.add(year, "Reject", stages=(), state="Withdrawn_Submission")
    site.add(year, None, stages=(), state="Desk_Rejected_Submission")
    site.add(year, "Reject", stages=(), abstract="Withdrawn.")
    site.add(year, "Invite to Workshop Track", stages=())
    records = site.fetch(year, pdfs=False)
    assert [(record["id"], record.get("decision"), record.get("rating")) for record in records] == [
        (accept, "accept", 5),
        (reject, "reject", None),
        (undecided, None, None),
    ]
    assert (records[0]["tldr"], records[0]["author_ids"], records[0]["year"], records[0]["ratings"]) == (
        "In short.",
        ["~A1", "~B1"],
        year,
        [10, 0, 5],
    )
    assert all(part in site.notes_shown[-1] for part in ("2 withdrawn", "1 desk-rejected", "1 workshop", "1 undecided"))
    assert ("camera-ready" in site.notes_shown[0]) == (year == 2024) and site.logins == 1


@pytest.mark.parametrize("year", [2018, 2025])
def test_reviews_come_on_request_in_the_form_that_is_graded(site, year):
    site.add(year, "Reject", stages=(), ratings=(3, 5))
    assert "human_reviews" not in site.fetch(year, pdfs=False)[0]
    (record,) = site.fetch(year, pdfs=False, reviews=True)
    *reviews, metareview = human_reviews(record)
    assert [review.count("words") for review in reviews] == [600, 600] and "decision: Reject" in metareview


@pytest.mark.parametrize("year", [2022, 2025])
def test_only_a_pdf_from_before_the_decision_is_taken(site, year):
    everything = ("first", "rebuttal", "final")
    cases = [
        ("Accept (Poster)", everything, None, "rebuttal"),
        ("Accept (Poster)", everything, ["first", "final"], "first"),
        ("Accept (Poster)", everything, ["final"], "no_anonymous_pdf"),
        ("Accept (Poster)", everything, [], "no_anonymous_pdf"),
        ("Accept (Poster)", everything[:2], [], "rebuttal"),
        ("Reject", ("first", "late"), ["late"], "no_anonymous_pdf"),
        ("Reject", ("first", "late"), [], "no_anonymous_pdf"),
        ("Accept (Poster)", ("first", "late"), [], "no_anonymous_pdf"),
        ("Reject", everything[:2], [], "rebuttal"),
        (None, everything[:2], None, "rebuttal"),
    ]
    for said, stages, shown, _ in cases:
        site.add(year, said, stages=stages, shown=shown)
    del site.files[f"{site.add(year, 'Reject')}-rebuttal"]
    # As in 2024: a camera-ready that nothing but its heading gives away.
    site.add(year, "Accept (Poster)", stages=["final"], shown=[])
    del site.notes[-1].get("invitations", [])[1:]
    assert list(map(version, site.fetch(year))) == [expected for *_, expected in cases] + ["first", "no_anonymous_pdf"]
    assert "4 of 7 accepts (57%), 2 of 4 rejects (50%)" in site.notes_shown[-1]
    asked = len(site.requests)
    site.fetch(year)
    assert len(site.requests) == asked + 4, "only the paper with a refused revision is asked for again"


@pytest.mark.parametrize("status", [400, 403, 404])
def test_a_revision_that_is_refused_gives_way_to_the_one_before_until_it_is_given(site, status):
    site.add(2025, "Reject")
    site.faults["/notes/edits/attachment"] = [refusal(status, "Error")]
    (record,) = site.fetch(2025)
    assert version(record) == "first" and "may be an earlier one" in record["warnings"][0]
    (record,) = site.fetch(2025)
    assert version(record) == "rebuttal" and "warnings" not in record
    downloads = site.served.copy()
    site.fetch(2025, refresh=True)
    assert all(site.served[address] == count for address, count in downloads.items() if "attachment" in address)


def test_a_refused_history_is_asked_for_again(site):
    site.add(2025, "Accept (Poster)", stages=("first", "rebuttal", "final"))
    site.faults["/notes/edits"] = [refusal(404, "NotFoundError")]
    assert [version(site.fetch(2025)[0]) for _ in range(2)] == ["no_anonymous_pdf", "rebuttal"]


def test_refresh_asks_again_where_a_download_did_not_note_its_refusals(site):
    site.add(2025, "Reject")
    site.faults["/notes/edits/attachment"] = [refusal(403, "ForbiddenError")]
    memo = Path(site.fetch(2025)[0]["pdf"]).with_suffix(".json")
    memo.write_text(json.dumps(json.loads(memo.read_text())[:2]))
    assert [version(site.fetch(2025, refresh=refresh)[0]) for refresh in (False, True)] == ["first", "rebuttal"]


@pytest.mark.parametrize(("year", "expected"), [(2022, "no_anonymous_pdf"), (2017, "named")])
def test_an_undated_file_that_names_an_author_is_refused_whatever_its_heading(site, year, expected):
    forum = site.add(year, "Accept (Poster)", shown=[])
    site.files[forum] = paper_pdf(1, True, "named")
    assert list(map(version, site.fetch(year))) == [expected]


def test_a_file_that_always_fails_costs_only_its_paper_but_an_outage_stops_the_run(site):
    for _ in range(4):
        site.add(2025, "Reject")
    site.faults["/notes/edits/attachment"] = [(500, "broken")] * 27
    with pytest.raises(PsError, match=r"status 500.*resumes"):
        site.fetch(2025)
    site.faults["/notes/edits/attachment"] = [*[(500, "broken")] * 18, None, *[(500, "broken")] * 9]
    assert list(map(version, site.fetch(2025))) == ["unavailable", "unavailable", "rebuttal", "unavailable"]
    assert "0 of 4 rejects" in site.notes_shown[-1]
    assert list(map(version, site.fetch(2025))) == ["rebuttal"] * 4


@pytest.mark.parametrize(("seconds_left", "logins", "expected"), [(-1, 1, "rebuttal"), (3600, 0, "first")])
def test_a_refusal_is_believed_only_from_a_token_that_is_still_good(site, monkeypatch, seconds_left, logins, expected):
    token = jwt.encode({"exp": int(time.time()) + seconds_left}, "a key that only the stand-in knows of")
    monkeypatch.setenv("OPENREVIEW_TOKEN", token)
    site.tokens.add(f"Bearer {token}")
    site.add(2025, "Reject")
    site.faults["/notes/edits/attachment"] = [refusal(403, "ForbiddenError")]
    assert list(map(version, site.fetch(2025))) == [expected] and site.logins == logins


def test_a_temporary_label_is_an_accept(site):
    for venue in ("ICLR 2026 ConditionalPoster", "ICLR 2026", "ICLR 2026 Conference Submission"):
        site.add(2026, None, stages=(), venue=venue)
    site.add(2026, "Conditional Accept (Oral)", stages=(), state="Submission")
    assert [record.get("decision") for record in site.fetch(2026, pdfs=False)] == ["accept", "accept", None, "accept"]


def test_a_pdf_from_the_review_period_outlives_the_decision(site):
    site.add(2026, None)
    assert "decision" not in site.fetch(2026)[0]
    site.notes.clear()
    site.add(2026, "Accept (Poster)", stages=("rebuttal", "final"), shown=[])
    (record,) = site.fetch(2026, refresh=True)
    assert (record["decision"], version(record)) == ("accept", "rebuttal")


def test_limits_are_read_from_the_answer_and_waited_out(site):
    site.add(2025, "Reject", stages=())
    site.faults["/notes"] = [
        (*refusal(429, "RateLimitError"), {"ratelimit-reset": 2261}),
        (429, "slow down", {"Retry-After": 7}),
        refusal(429, "RateLimitError", resetTime="2999-01-01T00:00:00Z"),
    ] * 4
    assert len(site.fetch(2025, pdfs=False)) == 1
    assert site.waits == [2262, 8, 3601] * 4


def test_what_cannot_work_is_named(site, monkeypatch):
    assert f"2017 to {time.gmtime().tm_year + 1}" in run("ps-fetch", "openreview", "--year", 2131, status=2).stderr
    with pytest.raises(PsError, match="lists no submissions"):
        site.fetch(2025)
    site.faults["/notes"] = [(200, CHALLENGE)] * 50
    with pytest.raises(PsError, match=r"challenges browsers.*resumes"):
        site.fetch(2025)
    monkeypatch.setenv("OPENREVIEW_PASSWORD", "wrong-word")
    refused = run("ps-fetch", "openreview", "--year", 2025, status=2).stderr
    assert "refuses the login" in refused and "wrong-word" not in refused
    monkeypatch.delenv("OPENREVIEW_PASSWORD")
    with pytest.raises(PsError, match="needs a login. Set OPENREVIEW_USERNAME"):  # noqa: RUF043
        site.fetch(2025)


def test_a_listing_is_paged_and_resumed(site):
    for _ in range(2100):
        site.add(2025, "Reject", stages=(), ratings=())
    site.faults["/notes"] = [None, *[(503, "down")] * 9]
    with pytest.raises(PsError, match="status 503"):
        site.fetch(2025, pdfs=False)
    assert [record["id"] for record in site.fetch(2025, pdfs=False)] == [note["id"] for note in site.notes]
    assert [count for address, count in site.served.items() if "/notes" in address] == [1] * 4


def stored(path):
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


@pytest.mark.skipif(os.name != "posix", reason="needs make and SIGKILL")
def test_the_recipe_survives_faults_and_a_kill(site, tmp_path):
    for number in range(50):
        site.add(
            2025,
            "Reject" if number % 2 else "Accept (Poster)",
            stages=("rebuttal", "final")[: 2 - number % 2],
            ratings=[6 - number % 2],
        )
    clean = tmp_path / "clean" / "2025.fetched.jsonl.gz"
    run("ps-fetch", "openreview", "--year", 2025, "--out-dir", clean.parent / "downloads", "-o", clean)
    site.served.clear()

    work, reached, killed = tmp_path / "work", threading.Event(), threading.Event()

    def hang():
        reached.set()
        killed.wait(60)
        return "drop"

    site.faults = {
        "/login": [RATE_LIMIT],
        "/notes": ["drop", (200, CHALLENGE)],
        "/notes/edits": [None, site.expire_tokens, refusal(403, "ChallengeRequiredError"), (502, "bad gateway")],
        "/notes/edits/attachment": [None, RATE_LIMIT, "drop", None, (200, CHALLENGE), *[None] * 9, hang],
    }
    fetch = [
        SCRIPTS / "ps-fetch",
        "openreview",
        "--year",
        "2025",
        "--out-dir",
        work / "downloads",
        "-o",
        work / clean.name,
    ]
    with subprocess.Popen(fetch, env=environment()) as process:
        assert reached.wait(60)
        process.kill()
    killed.set()
    assert not (work / clean.name).exists()

    settings = ["YEAR=2025", f"WORK={work}", "SPLIT_FLAGS=--ratios 44,42,14"]
    make("iclr.mk", "-j2", *settings)
    assert stored(work / clean.name) == stored(clean)
    downloads = [count for address, count in site.served.items() if "attachment" in address]
    assert downloads == [1] * 50
    (result,) = map(json.loads, (work / "linear-text" / "results.jsonl").read_text().splitlines())
    assert result["auc"] == 1 and result["ece"] is not None
    assert "Nothing to be done" in make("iclr.mk", *settings).stdout
    for deleted, steps in (
        ("text/corpus.jsonl.gz", ["--only test", "ps-train"]),
        (clean.name, ["ps-fetch", "ps-audit"]),
    ):
        (work / deleted).unlink()
        planned = make("iclr.mk", "--just-print", *settings).stdout
        assert all(step in planned for step in steps)


def test_the_recipe_stops_at_a_leak(site, tmp_path):
    for number in range(24):
        site.add(
            2025,
            "Reject" if number % 2 else "Accept (Poster)",
            stages=("rebuttal", "final")[: 2 - number % 2],
            shown=[],
        )
    assert "leaks through `failed`" in make("iclr.mk", "YEAR=2025", f"WORK={tmp_path}", status=2).stderr
    assert sorted(path.name for path in (tmp_path / "text").iterdir()) == ["2025.rendered.jsonl.gz", "audit.jsonl"]


def test_the_ranking_recipe_starts_from_a_year(site, server, tmp_path):
    for _ in range(40):
        site.add(2026, None, stages=())
    settings = ["YEAR=2026", "SAMPLE=0.25", "JUDGES=a", "ROUNDS=2", f"WORK={tmp_path}"]
    make("rank.mk", *settings, f"JUDGE_FLAGS=--base-url {server.url}")
    assert len((tmp_path / "fused.jsonl").read_text().splitlines()) == 10
    asked = len(site.requests), len(server.requests)
    shutil.rmtree(tmp_path / "downloads")
    make("rank.mk", "-B", *settings, f"JUDGE_FLAGS=--base-url {server.url}")
    assert (len(site.requests), len(server.requests)) == asked
