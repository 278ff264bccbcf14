import json
import random
import re

import pytest
import simulated
from judge_server import completion
from running import FULL_EXAMPLE, run, save

from ps_tools.evaluation import evaluate_records
from ps_tools.papers.identity.detector import masked, masked_title
from ps_tools.papers.marks import mark_clean
from ps_tools.reviews.quotations import NOT_FOUND_NOTE, check_quotations

TEXT = (
    "# Replay\n\n## Abstract\n\nWe re-use **old** examples, and the model's error is 9.5 points < the baseline's.\n\n"
    "## 1 Introduction\n\nForgetting is a well-known problem. It is costly in practice.\n"
)
PAPER = mark_clean({"id": "a", "title": "Replay", "text": TEXT, "authors": ["Ada Quillfeather"]}, ["text"])


@pytest.fixture
def review(server):
    return lambda *arguments, **options: run(
        "ps-review", "--protocol", "paper", "--reviewer", "r", "--base-url", server.url, *arguments, **options
    )


def asked(request):
    return request["messages"][-1]["content"]


def test_the_arms_differ_in_the_prior_alone(review, server):
    (rendered_example,) = run("ps-render", FULL_EXAMPLE).records
    (grounded,), (control,) = (review(*arm, given=[rendered_example]).records for arm in ([], ["--no-prior"]))
    (scored,) = run("ps-score", "--calibrate", given=[rendered_example]).records
    assert grounded["review"] == control["review"] == simulated.review() and len(control["review"]) == 11
    assert grounded["review_notes"]["prior"]["p_calibrated"] == scored["p_calibrated"]
    assert control["review_notes"]["prior"] is None and "p_calibrated" not in control
    with_prior, without = (asked(request).split("\n\n") for request in server.requests)
    (extra,) = set(with_prior) ^ set(without)
    assert f"{scored['p_calibrated']:.0%} chance" in extra and "31%" in extra
    review("--no-prior", given=[scored])
    assert len(server.requests) == 2


def test_a_name_with_and_without_its_prefix_is_paid_for_once(review, server):
    first = review(given=[PAPER]).records
    again = run(
        "ps-review", "--reviewer", "api:r", "--protocol", "paper", "--base-url", server.url, given=[PAPER]
    ).records
    assert again == first and len(server.requests) == 1


def test_the_records_own_prior_survives_drawing_its_pages(review, server, rendered_example):
    own = {"model": "big", "log_odds": 2.0, "p_calibrated": 0.77, "base_rate": 0.25}
    (done,) = review("--view", "pages", given=[{"id": "a", "pdf": rendered_example["pdf"]} | own]).records
    text, *images = asked(server.requests[0])
    assert "77% chance" in text["text"] and len(images) == len(done["pages"]) and done["model"] == "big"
    failed = review(given=[PAPER | {"model": "big", "log_odds": 2.0}, PAPER | {"review": "My notes"}], status=1).records
    assert [record["error"]["code"] for record in failed] == ["no_prior", "bad_field"] and failed[1][
        "review"
    ] == "My notes"
    assert review("--model", "builtin", "--base-rate", 0.2, given=[PAPER | own]).records[0]["base_rate"] == 0.2
    # Odds of 77 to 23 at a base rate of 1 to 3 become three times as high at even odds.
    (moved,) = review("--base-rate", 0.5, given=[PAPER | own | {"model": "builtin-text"}]).records
    assert moved["review_notes"]["prior"]["p_calibrated"] == pytest.approx(3 * 77 / (3 * 77 + 23))


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("- no seeds\n- see https://arxiv.org/abs/1706.03762\n- unclear", "- no seeds - see [link] - unclear"),
        ("I thank the authors, but Theorem 2 is wrong.", "I thank the authors, but Theorem 2 is wrong."),
        ("The code (github.com/quillfeather/x), sadly, fails.", "The code ([link]), sadly, fails."),
        ("Ask ada@example.org or ada [at] example [dot] org now", "Ask [address] or [address] now"),
        ("From Quillfeather's group. Quillfeather, A. Nets. 2020", "From [name]'s group. [name]. Nets. 2020"),
        ("A. QUILLFEATHER and Jose van Long-Ruiz did it", "[name] and [name] did it"),
        ("A long proof, as in Adam and Ruiz et al.", "A long proof, as in Adam and [name] et al."),
    ],
)
def test_masking_keeps_every_point(written, shown):
    assert masked(written, ["Quillfeather, Ada", "José van Long-Ruiz"]) == shown


def test_a_title_loses_only_full_names_and_addresses():
    authors = ["Mary Long", "Ada Quillfeather"]
    assert masked_title("Long Contexts at fast.ai/x", authors) == "Long Contexts at fast.ai/x"
    assert masked_title("Nets by Ada Quillfeather aq@example.org", authors) == "Nets by [name] [address]"


@pytest.mark.parametrize(
    ("written", "found"),
    [
        ('They "reuse old examples" here.', [True]),
        ("“The model’s error is 9.5 points &lt; the baseline’s”", [True]),
        ("It says 'the model's error is 9.5' and 'we beat all baselines'.", [True, False]),
        ('"error is 9 points" and "error is 95 points" and "model\'s error is 9"', [False, False, False]),
        ('"Forgetting is ... costly in practice", not "costly in practice … Forgetting is"', [True, False]),
        ('"[Forgetting] is costly in practice"', [True]),
        ('On a 27" screen "we beat all baselines" and "reuse old examples".', [False, True]),
        ("They write:\n> we beat all baselines\nand x > y in all cases, then\n> reuse old examples", [False, True]),
        ("The authors' \"novel\" idea and the reviewers' doubts aren't quotations.", []),
    ],
)
def test_quotations(written, found):
    checked, quotations = check_quotations(
        {"weaknesses": [written], "missing_references": ['"A Title Not Cited"']}, TEXT
    )
    assert [quotation["found"] for quotation in quotations] == found
    assert (
        checked["weaknesses"][0].count(NOT_FOUND_NOTE) == found.count(False)
        and checked["weaknesses"][0].replace(NOT_FOUND_NOTE, "") == written
    )


def test_any_run_of_the_papers_words_is_found_and_none_with_a_word_changed():
    rng = random.Random(0)
    words = [rng.choice(["loss", "Net", "a", "3.5", "12", "self-play,", "(σ)"]) for _ in range(300)]
    for _ in range(100):
        start = rng.randrange(290)
        quoted = words[start : start + rng.randint(3, 9)]
        false = [*quoted[:1], "never", *quoted[2:]]
        _, found = check_quotations({"summary": f'"{" ".join(quoted)}" "{" ".join(false)}"'}, "\n".join(words))
        assert [each["found"] for each in found] == [True, False]


@pytest.mark.parametrize("change", [{"soundness": 5}, {"summary": " "}, {"weaknesses": [{"a": 1}]}, {"decision": None}])
def test_a_malformed_review_is_asked_again_and_then_fails_with_its_replies_in_the_log(review, server, tmp_path, change):
    server.always = 200, completion(json.dumps(simulated.review() | change))
    (failed,) = review("--log", tmp_path / "log", given=[PAPER], status=1).records
    assert failed["error"]["code"] == "invalid_reply" and next(iter(change)) in failed["error"]["message"]
    assert (
        "review" not in failed and (tmp_path / "log").read_text().count('"type": "reply"') == len(server.requests) == 3
    )


def test_it_reads_well_in_a_terminal_and_on_a_page_that_names_no_author(review, server, tmp_path):
    points = '1. It claims "to solve all forgetting" <b>.\n2. Ada Quillfeather did this before. It is \x1b[2J old.'
    server.always = 200, completion(json.dumps(simulated.review() | {"weaknesses": points}))
    shown = review("--format", "table", given=[PAPER]).stdout
    assert re.search(r'Weaknesses +1\. It claims "to solve all forgetting" \[quotation not found', shown)
    assert "REJECT: rating 4/10" in shown and "\x1b" not in shown
    arms = review(given=[PAPER]).records + review("--no-prior", given=[PAPER, PAPER | {"id": "b"}]).records
    run("ps-calibrate", "-o", tmp_path / "reviews.csv", given=arms[:1])
    (site,) = run("ps-report", tmp_path / "reviews.csv", "-", "--out-dir", tmp_path / "site", given=arms[1:]).records
    assert site["pages"] == ["index.html", "reviews.html", "review-2.html", "rank.html"]
    page = (tmp_path / "site" / "index.html").read_text()
    assert page.count("<mark>quotation not found in the paper</mark> &lt;b&gt;") == 2 and "with no prior" in page
    assert "Quillfeather" not in page and "[name] did this before" in page


def test_grading_reuses_the_review_hides_who_wrote_what_and_keeps_a_review_that_it_cannot_grade(review, server):
    people = [
        {"signatures": ["~Bo_Referee1"], "weaknesses": {"value": "Too few seeds. Ada Quillfeather knows."}},
        "Fine.",
    ]
    papers = [PAPER | {"human_reviews": people, "metareview": "Seeds decided it."}, PAPER | {"id": "b"}]
    written = review(given=papers).records
    graded, ungraded = review("--grader", "g", given=papers).records
    assert run("ps-review", "--grader", "g", "--base-url", server.url, given=written).records[0] == graded
    assert [request["model"] for request in server.requests] == ["r", "g"]
    sent = asked(server.requests[1])
    assert "Too few seeds" in sent and "Seeds decided" in sent and not re.search("Referee|Quillfeather|chance", sent)
    assert (graded["review_grade"]["novel_concerns"], graded["review_grade"]["mean"]) == (4, 3.5)
    assert "not graded" in ungraded["warnings"][-1] and "review_grade" not in ungraded
    server.always = 200, completion("No.")
    failed, _ = run("ps-review", "--grader", "h", "--base-url", server.url, given=written, status=1).records
    assert failed["error"]["stage"] == "grade" and failed["review"] == written[0]["review"]


def test_eval_measures_the_reviews_and_counts_the_flips(tmp_path):
    # The truth, the control's decision, the grounded arm's, and how many such papers there are.
    kinds = [("RAR", 7), ("AAR", 2), ("ARA", 3), ("RRA", 1), ("AAA", 4), ("ARR", 3)]
    words, arms = {"A": "accept", "R": "reject"}, ([], [])
    for index, kind in enumerate(kind for kind, count in kinds for _ in range(count)):
        for grade, (arm, call) in enumerate(zip(arms, kind[1:], strict=True), 3):
            written = simulated.review() | {"decision": words[call], "rating": 7 if call == "A" else 3}
            grades = dict.fromkeys([*simulated.GRADES, "mean"], grade)
            record = {"id": str(index), "decision": words[kind[0]], "log_odds": 1.0, "prediction": "accept"}
            arm.append(record | {"review": written, "review_grade": grades})
    (result,) = evaluate_records(arms[1], against={"control": arms[0]})
    (against,) = result["against"]
    assert (result["score_field"], result["accuracy"], against["accuracy"]) == ("review.rating", 14 / 20, 7 / 20)
    flips = {kind: (flip["n"], flip["accuracy"]) for kind, flip in against["flips"].items()}
    assert flips == {
        "unchanged": (7, 4 / 7),
        "accept_to_reject": (9, 7 / 9),
        "reject_to_accept": (4, 3 / 4),
        "all": (13, 10 / 13),
    }
    assert (result["grades"]["mean"], against["grades_delta"]["novel_concerns_ci"]) == (4, [1, 1])
    shown = run("ps-eval", "--against", save(tmp_path / "control.jsonl", arms[0]), "--format", "table", given=arms[1])
    assert re.search(r"accept to reject: 9 +0.778 .* accuracy on 45.0%", shown.stdout)
