import json
import random
import re
import zlib

import numpy as np
import pytest
from judge_server import completion
from rouge_score.rouge_scorer import RougeScorer
from running import run
from scipy.stats import fisher_exact

from ps_tools import Chat
from ps_tools.audit.cues import opening_sentence
from ps_tools.audit.memory import audit_memory
from ps_tools.llm.session import open_sessions
from ps_tools.papers.marks import mark_clean
from ps_tools.stats.claims import claims_p, recognition_p, rouge_l

OPENING = "Work by Lee et al. On paper {} shows that models forget what they have learned when a new task comes along."


def abstract(number):
    return f"Paper {number} studies " + " ".join(random.Random(number).choices(["a", "b", "c", "d", "e"], k=30)) + "."


def corpus(size=60):
    return [
        {"id": f"id-{n}", "year": 2024, "decision": "accept" if n % 2 else "reject"}
        | mark_clean(
            {
                "text": f"# Paper {n}\n\n## Abstract\n\n{abstract(n)}\n\n## 1 Introduction\n\n{OPENING.format(n)} More.\n"
            },
            ["text"],
        )
        for n in range(size)
    ]


def judge(knows, says):
    """It recognizes the papers that it `knows`, of which it `says` an outcome. Otherwise it tosses a coin."""

    def answer(request):
        asked = request["messages"][-1]["content"]
        number = int(re.search(r"[Pp]aper (\d+)", asked)[1])
        if "Write out" in asked:
            return 200, completion(abstract(number) if knows(number) and says is truth else "UNKNOWN")
        if "Forecast" in asked:
            return 200, completion(json.dumps({"rating": 5, "decision": (says if knows(number) else coin)(number)}))
        return 200, completion(json.dumps({"outcome": says(number) if knows(number) else "unknown"}))

    return answer


def truth(number):
    return "accept" if number % 2 else "reject"


def coin(number):
    return "accept" if zlib.adler32(bytes([number // 2] * 7)) % 2 else "reject"


def audit(server, tmp_path, records, **options):
    with open_sessions([Chat("j", base_url=server.url, log=tmp_path / "log")]) as sessions:
        return {result["signal"]: result for result in audit_memory(records, sessions["j"], **options)}


def test_a_judge_that_remembers_is_found_out_and_a_second_run_is_free(server):
    server.always = judge(lambda number: number < 30, truth)
    arguments = ["--memory", "j", "--base-url", server.url]
    assert run("ps-audit", *arguments, "--dry-run", given=corpus()).records[0]["calls"] == 420 and not server.requests
    done = run("ps-audit", *arguments, given=corpus(), status=3)
    *cues, recited, recognition = done.records
    assert [(cue["claim_rate"], cue["balanced_accuracy_when_claimed"], cue["leak"]) for cue in cues] == [
        (0.5, 1, True)
    ] * 5
    assert (recited["rouge_l"], recited["recited"], recited["leak"]) == (0.5, 0.5, False)
    assert (recognition["accuracy_recognized"], recognition["accuracy_unrecognized"], recognition["leak"]) == (
        1,
        0.5,
        True,
    )
    allowed = ",".join(result["signal"] for result in done.records)
    shown = run("ps-audit", *arguments, "--allow", allowed, "--format", "table", given=corpus()[::-1]).stdout
    assert "remembers, allowed" in shown and len(server.requests) == 420
    assert not re.search("id-|2024", json.dumps([request["messages"] for request in server.requests]))


@pytest.mark.parametrize(
    ("knows", "says", "claim_rate", "balanced", "leaks"),
    [
        (lambda number: False, truth, 0, None, False),
        (lambda number: number < 16, lambda number: "accept", 0.5, 0.5, False),
        (lambda number: number % 2, lambda number: "accept", 0.5, None, True),
    ],
    ids=["knows nothing", "recognizes papers and calls them all accept", "knows only the published ones"],
)
@pytest.mark.heavy
def test_other_judges(server, tmp_path, knows, says, claim_rate, balanced, leaks):
    server.always = judge(knows, says)
    results = audit(server, tmp_path, corpus(32))
    title = results["title"]
    assert (title["claim_rate"], title["balanced_accuracy_when_claimed"], title["leak"]) == (
        claim_rate,
        balanced,
        leaks,
    )
    assert results["abstract_completion"]["rouge_l"] == 0 and not results["recognition"]["leak"]


def test_the_sample_is_even_grows_without_paying_twice_and_uses_the_judges_own_calls(server, tmp_path):
    server.always = judge(lambda number: True, truth)
    given = [
        {
            "id": n,
            "title": f"Paper {n}",
            "abstract": abstract(n),
            "decision": truth(n),
            "model": "api:j",
            "prediction": "accept",
        }
        for n in range(60)
        if n % 2 == 0 or n < 20
    ]
    results = audit(server, tmp_path, given, per_class=3)
    assert (results["title"]["n"], results["continuation"]["n"], results["recognition"]["accuracy_recognized"]) == (
        6,
        0,
        0.5,
    )
    audit(server, tmp_path, given, per_class=5)
    assert len(server.requests) == 10 * 5


def test_a_judge_that_cannot_answer_does_not_pass(server):
    server.always = 200, completion("I would rather not say.")
    arguments = ["--memory", "j", "--base-url", server.url]
    assert "nothing can be said" in run("ps-audit", *arguments, given=corpus(2), status=2).stderr
    assert "one class only" in run("ps-audit", *arguments, given=corpus(9)[::2], status=2).stderr
    assert "--memory" in run("ps-audit", "--max-cost", 1, given=corpus(2), status=2).stderr


def test_the_opening_sentence():
    assert opening_sentence(corpus(1)[0]["text"]) == OPENING.format(0) and opening_sentence("") == ""


def test_rouge_l_equals_the_reference_implementation():
    rng, theirs = random.Random(0), RougeScorer(["rougeL"])
    for _ in range(200):
        one, other = (rng.choices("abcdef", k=rng.randrange(90)) for _ in range(2))
        assert rouge_l(one, other) == pytest.approx(theirs.score(" ".join(other), " ".join(one))["rougeL"].fmeasure)


@pytest.mark.parametrize("seed", range(3))
def test_the_permutation_tests_are_fishers_where_that_applies(seed):
    one, other = np.random.default_rng(seed).random((2, 50)) < 0.5
    table = [[np.sum((one == a) & (other == b)) for b in (True, False)] for a in (True, False)]
    exact, everyone = fisher_exact(table, alternative="greater").pvalue, np.ones(50, bool)
    assert claims_p(everyone, one, other, seed) == pytest.approx(exact, abs=0.02)
    assert recognition_p(one, other, everyone, seed) == pytest.approx(exact, abs=0.02)


def test_a_name_with_and_without_its_prefix_is_paid_for_once(server):
    server.always = judge(lambda number: False, coin)
    first = run("ps-audit", "--memory", "j", "--base-url", server.url, given=corpus(8))
    paid = len(server.requests)
    again = run("ps-audit", "--memory", "api:j", "--base-url", server.url, given=corpus(8))
    assert again.records == first.records and len(server.requests) == paid > 0


@pytest.mark.heavy
def test_a_memory_of_one_year_shows_in_that_year_alone(server, tmp_path):
    server.always = judge(lambda number: number < 60, truth)
    records = [record | {"year": 2025 + (place >= 60)} for place, record in enumerate(corpus(120))]
    results = run(
        "ps-audit", "--memory", "m", "--base-url", server.url, "--by", "year", "--max-cost", 20, given=records, status=3
    )
    found = {(each["year"], each["claim_rate"], each["leak"]) for each in results.records if each["signal"] == "title"}
    assert found == {(2025, 1, True), (2026, 0, False)}
