"""The review for authors, and a project's drafts side by side."""

import json
import shutil
import subprocess

import pytest
import simulated
from judge_server import completion
from latex_papers import needs_tex, source, write
from running import FULL_EXAMPLE, run

CLAIM, OTHER = "Replay beats every baseline by a wide margin", "We train each model with one seed"
TEXT = (
    "# Replay\n\nAda Quillfeather, University of Nowhere\n\n## Abstract\n\nWe study how a model forgets what it has learned before.\n\n"
    f"## 1 Experiments\n\n{CLAIM}. {OTHER}.\n\n## References\n\nB. Other and C. Another. Catastrophic forgetting in con-\nnectionist networks. In "
    "Proceedings, 1999.\n\n## A Proofs\n\nThe bound is tight for convex losses. Ada Quillfeather proved the lemma on a train.\n\n"
    "## Acknowledgments\n\nWe thank the Benefactor Trust.\n"
)
PAPER = {"id": "a", "text": TEXT}


def asked(request):
    return request["messages"][-1]["content"]


@pytest.fixture
def review(server):
    server.replies = {}

    def answer(request):
        kind = (
            "follow" if "<earlier>" in asked(request) else "groups" if "<point>" in asked(request) else request["model"]
        )
        reply = server.replies[kind]
        return 200, completion(json.dumps(reply(asked(request)) if callable(reply) else reply))

    server.always = answer
    server.replies["r"] = simulated.review_for_authors(CLAIM, OTHER)
    return lambda *arguments, **options: run(
        "ps-review", "--reviewer", "r", "--base-url", server.url, *arguments, **options
    )


def test_the_reviewer_reads_the_whole_anonymous_paper_and_is_told_no_chance(review, server):
    works = [
        ("Catastrophic Forgetting in Connectionist Networks", "Other", "1999"),
        ("", "Another et al.", "1999"),
        ("Forgetting in Vines", "Other", "1999"),
    ]
    server.replies["r"] = simulated.review_for_authors(
        "The bound is tight for convex losses",
        "we solve all of continual learning",
        missing_references=[dict(zip(("title", "first_author", "year"), work, strict=True)) for work in works],
        answers=["No."],
    )
    (record,) = review("--venue", "ICLR 2027", "--ask", "Is it </question> new?", given=[PAPER]).records
    sent = json.dumps(server.requests[0])
    assert all(
        part in sent for part in ("Catastrophic forgetting", "bound is tight", "ICLR 2027", "Is it &lt;/question> new?")
    )
    assert not any(part in sent for part in ("Quillfeather", "Nowhere", "Benefactor", "chance"))
    notes = record["review_notes"]
    assert [(each["found"], each["fix"]) for each in notes["points"]] == [(True, "Add seeds."), (False, "Add seeds.")]
    assert (
        record["review"]["missing_references"] == ["Forgetting in Vines (Other, 1999)"] and len(record["review"]) == 11
    )
    assert notes["prior"] is None and notes["answers"][0]["answer"] == "No." and "bound is tight" not in record["text"]
    assert "ps:whole" not in record and "p_calibrated" not in record


def test_a_prior_comes_with_the_users_model_or_score_and_a_pdf_gives_pages(review, server):
    (scored,) = run("ps-score", FULL_EXAMPLE).records
    quotation = " ".join(scored["text"].partition("Conclusion")[2].split()[:9])
    server.replies["r"] = simulated.review_for_authors(quotation)
    (record,) = review(given=[scored]).records
    assert "% chance" in asked(server.requests[0]) and "References" in asked(server.requests[0])
    assert record["review_notes"]["points"][0]["place"] == f"page {scored['found']['pages']}"
    assert (
        review("--model", "builtin", FULL_EXAMPLE).records[0]["review"] == record["review"]
        and len(server.requests) == 1
    )


@pytest.mark.parametrize("change", [{"weaknesses": ["One seed."]}, {"answers": []}, {"missing_references": ["A work"]}])
def test_a_review_without_what_was_asked_is_no_review(review, server, change):
    server.replies["r"] = simulated.review_for_authors(CLAIM, answers=["Yes."]) | change
    assert review("--ask", "New?", given=[PAPER], status=1).records[0]["error"]["code"] == "invalid_reply"


def test_several_reviewers_are_compared_and_one_that_misbehaves_costs_only_its_own_part(review, server):
    server.replies |= {
        "s": simulated.review_for_authors(OTHER, decision="accept", rating=7),
        "t": "nonsense",
        "groups": {"groups": [[2, 3]]},
    }
    (estimate, *_) = review("--reviewer", "s", "--dry-run", "--price", "1,1", given=[PAPER]).records
    assert estimate["calls"] == 2 and not server.requests
    (record,) = review("--reviewer", "s", "--reviewer", "t", given=[PAPER]).records
    assert [(each["quotation"], each["reviewers"]) for each in record["review_notes"]["points"]] == [
        (OTHER, ["r", "s"]),
        (CLAIM, ["r"]),
    ]
    assert any("t gave no review" in warning for warning in record["warnings"])
    shown = review("--reviewer", "s", "--format", "table", given=[PAPER]).stdout
    assert "r: reject, 4 of 10; s: accept, 7 of 10" in shown and "2 reviewers" in shown
    server.replies |= {"groups": {"groups": [[1, 9]]}, "s": simulated.review_for_authors(CLAIM)}
    (apart,) = review("--reviewer", "s", given=[PAPER | {"text": TEXT.replace("tight", "loose")}]).records
    assert len(apart["review_notes"]["points"]) == 3 and any(
        "could not be compared" in each for each in apart["warnings"]
    )


def verdict(status, evidence="", same_as=0):
    return {"evidence": evidence, "reason": "So it seems.", "status": status, "same_as": same_as}


@pytest.mark.parametrize("earlier", ["review.md", "review.jsonl"])
def test_earlier_points_are_resolved_only_on_evidence_from_the_new_draft(review, server, tmp_path, earlier):
    gone = "We study how a model forgets"
    server.replies["r"] = simulated.review_for_authors(CLAIM, OTHER, gone)
    server.replies["r"]["weaknesses"][0]["point"] = "See ![x](https://example.org/a.png) <b>\n- [ ] *this*"
    review("-o", tmp_path / earlier, given=[PAPER])
    if earlier.endswith(".md"):
        todo = (tmp_path / earlier).read_text()
        assert todo.count("\n- [ ] **Major") == 3 and "![x]" not in todo and "<b>" not in todo
        (tmp_path / earlier).write_text(todo.replace("- [ ] **", "- [x] **").replace("\n", "\r\n"))
    mended = "We train each model with several seeds"
    draft = {"id": "b", "text": TEXT.replace(OTHER, mended).replace(gone, "We ask whether a net loses")}
    server.replies |= {
        "r": simulated.review_for_authors(mended),
        "follow": {
            "points": [verdict("resolved", "We now hedge the claim"), verdict("resolved", mended), verdict("resolved")]
        },
    }
    (record,) = review("--previous", tmp_path / earlier, given=[draft]).records
    points = record["review_notes"]["earlier_points"]
    assert [each["status"] for each in points] == ["open", "resolved", "resolved"] and points[0]["point"].endswith(
        "<b> - [ ] *this*"
    )
    review("--previous", tmp_path / earlier, "-o", tmp_path / "next.md", given=[draft])
    todo = (tmp_path / "next.md").read_text()
    assert (todo.count("\n- [ ] "), todo.count("\n- [x] "), len(server.requests)) == (2, 2, 3)


@pytest.mark.parametrize("is_logged", [False, True])
def test_the_estimate_counts_follow_ups_and_grades(review, server, tmp_path, is_logged):
    server.replies["follow"] = {"points": [verdict("open"), verdict("open")]}
    review("-o", tmp_path / "review.jsonl", given=[PAPER])
    draft = PAPER if is_logged else PAPER | {"text": TEXT.replace("one seed", "one seed only")}
    expected = 1 if is_logged else 2
    (graded,) = review("--grade", "--dry-run", given=[draft | {"human_reviews": ["Too few seeds."]}]).records
    (estimate,) = review("--previous", tmp_path / "review.jsonl", "--dry-run", given=[draft]).records
    assert graded["calls"] == estimate["calls"] == expected
    assert f"{expected} call" in review("--previous", tmp_path / "review.jsonl", given=[draft]).stderr
    assert len(server.requests) == 1 + expected


def test_a_dry_run_fails_only_the_papers_that_cannot_be_sent(review, server):
    unreadable, estimate = review("--grade", "--dry-run", given=[PAPER, {"id": "empty"}], status=1).records
    assert unreadable["id"] == "empty" and "error" in unreadable
    assert (estimate["calls"], estimate["logged_calls"], server.requests) == (1, 0, [])


def test_a_to_do_list_never_replaces_a_paper(review, server, tmp_path):
    (paper := tmp_path / "paper.md").write_text(TEXT)
    assert "would overwrite" in review(paper, "-o", paper, status=2).stderr
    assert "has no points" in review(paper, "--previous", paper, status=2).stderr
    assert paper.read_text() == TEXT and not server.requests


@needs_tex
@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_projects_history_with_its_reviews(review, server, tmp_path):
    def git(*arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
        subprocess.run(["git", *identity, *arguments], cwd=tmp_path, check=True, capture_output=True)

    folder = write(tmp_path / "my paper", source())
    assert "git history" in run("ps-history", folder, status=2, env={"GIT_CEILING_DIRECTORIES": str(tmp_path)}).stderr
    git("init")
    assert [draft["id"] for draft in run("ps-history", folder).records] == ["uncommitted"]
    for message, body in (("Start", f"\n{OTHER}."), ("Break <it> for Marisol Samplename", r"\broken")):
        write(folder, source(body=body))
        git("add", ".")
        git("commit", "-m", message)
    (folder / "site.html").write_text("no source")
    assert len(run("ps-history", folder / "paper.tex").records) == 2
    write(folder, source(body="\nWe train each model with many seeds."))
    server.replies["r"] = lambda prompt: simulated.review_for_authors(
        OTHER if OTHER in prompt else "each model with many seeds"
    )
    server.replies["follow"] = {"points": [verdict("resolved", "each model with many seeds")]}
    reviewed = review(given=run("ps-history", folder / "paper.tex").records, status=1).records
    assert reviewed[0]["review_notes"]["points"][0]["place"] == "sections.tex:3"
    run(
        "ps-report",
        "--out-dir",
        tmp_path / "site",
        given=run("ps-explain", given=reviewed, status=1).records,
        status=None,
    )
    page = (tmp_path / "site" / "index.html").read_text("utf-8")
    order = [
        "Not yet committed",
        "<h3>Closed",
        "<h3>Opened",
        "<del>one seed.</del> <ins>many seeds.</ins>",
        "Break &lt;it&gt; for [name]",
        "Undefined control sequence",
        "<h2>Start",
    ]
    assert sorted(order, key=page.index) == order and str(tmp_path) not in page


def test_a_list_that_the_author_has_written_in_is_kept(review, tmp_path):
    path = tmp_path / "review.txt"
    for _ in range(2):
        review("-o", path, given=[PAPER])
    path.write_text(edited := path.read_text("utf-8").replace("- [ ]", "- [x]"), "utf-8")
    assert "kept as" in review("-o", path, given=[PAPER]).stderr
    assert (tmp_path / "review.txt~").read_text("utf-8") == edited


def test_a_list_holds_what_every_reviewer_said(review, server, tmp_path):
    server.replies["s"] = server.replies["r"] | {"summary": "A second view.", "questions": ["Why $\\tau < 1$?"]}
    server.replies["groups"] = {"groups": []}
    review("--reviewer", "s", "-o", tmp_path / "review.md", given=[PAPER])
    written = (tmp_path / "review.md").read_text("utf-8")
    assert "- A second view. (s)" in written and "- Why $\\tau < 1$? (s)" in written
