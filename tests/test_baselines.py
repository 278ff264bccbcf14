"""The baselines of ps-score: a coding agent, and a chat model under other prompts, examples and samples."""

import json
import shlex
import sys
from itertools import count

import pytest
from judge_server import completion
from running import EXAMPLE, run, save
from test_prompted import papers

import ps_tools as ps
from ps_tools.llm.replies import read_reply
from ps_tools.models.prompts import PROMPTS

AGENT = """
import json, pathlib, sys, time
seen = {str(path): path.read_bytes().decode("latin-1") for path in pathlib.Path().rglob("*") if path.is_file()}
with open(sys.argv[1], "a") as notes:
    print(json.dumps({"folder": str(pathlib.Path.cwd()), "files": seen}), file=notes)
text = seen["paper.md"]
if "quality 2" in text:
    time.sleep(60)
if "quality 3" not in text:
    answer = {"rating": 11 if "quality 4" in text else 7, "decision": "Accept"}
    pathlib.Path("PREDICTIONS.json").write_text("yes!" if "quality 5" in text else json.dumps(answer))
"""


@pytest.fixture
def agent(tmp_path):
    (tmp_path / "agent.py").write_text(AGENT)
    command = shlex.join([sys.executable, str(tmp_path / "agent.py"), str(tmp_path / "notes")])
    return f"agent:{command}", lambda: list(map(json.loads, (tmp_path / "notes").read_text().splitlines()))


def test_an_agent_sees_the_anonymized_paper_and_nothing_else(agent):
    name, visits = agent
    given = [{"id": "accepted-oral-17", "pdf": str(EXAMPLE), "decision": "Accept (Oral)", "rating": 8.125}]
    result = run("ps-score", "--model", name, given=given)
    (scored,), (visit,) = result.records, visits()
    assert (scored["predicted_rating"], scored["prediction"]) == (7, "accept") and "no sandbox" in result.stderr
    pages = {f"images/page_{number}.png" for number in range(1, len(scored["pages"]) + 1)}
    assert pages and visit["files"].keys() == {"AGENTS.md", "paper.md", *pages}
    assert visit["files"]["paper.md"].encode("latin-1").decode() == scored["text"]
    assert not any(secret in json.dumps(visit) for secret in ("accepted-oral", "(Oral)", "8.125"))
    assert "agent.py" not in scored["model"]


@pytest.mark.heavy
def test_an_agent_that_hangs_or_writes_nothing_or_nonsense_fails_that_paper_and_is_not_run_twice(agent):
    name, visits = agent
    for _ in range(2):
        scored = run("ps-score", "--model", name, "--reply-timeout", 3, given=papers(5), status=1).records
        codes = [record.get("error", {}).get("code") for record in scored]
        assert codes == [None, "agent_timeout", "no_reply", "invalid_reply", "invalid_reply"] and len(visits()) == 5
    assert "not to an agent" in run("ps-score", "--model", name, "--samples", 3, given=papers(1), status=2).stderr


@pytest.fixture
def score(server, reply_log):
    def call(given, dry_run=False, **options):
        return list(ps.score(given, ps.Chat("m", base_url=server.url, log=reply_log, dry_run=dry_run), **options))

    return call


@pytest.mark.parametrize(
    ("prompt", "reply", "expected"),
    [
        ("boxed", "\\boxed{Accept}", {"prediction": "accept", "vote_share": 1}),
        ("Boxed-Critical", "$\\boxed{\\text{Reject}}$", {"prediction": "reject", "vote_share": 0}),
        ("reasoning", "<think>\\boxed{Accept}?</think> No: \\boxed{Reject}", {"prediction": "reject"}),
        ("pdr", "Advocate: \\boxed{Accept}. Critic: weak. Calibrator: \\boxed{Reject}", {"prediction": "reject"}),
        ("structured", '{"summary": "s", "rating": 6, "decision": "accept"}', {"predicted_rating": 6}),
    ],
)
def test_each_prompt_is_a_model_of_its_own(score, server, prompt, reply, expected):
    server.always = 200, completion(reply)
    (scored,) = score(papers(1), prompt=prompt, temperature=0.7)
    assert scored.items() >= expected.items() and scored["model"] == f"api:m:{prompt.lower()},t0.7"
    (request,) = server.requests
    assert request["temperature"] == 0.7 and ("When in doubt" in str(request)) == ("Critical" in prompt)
    assert ("response_format" in request) == (prompt == "structured")


@pytest.mark.parametrize("reply", ["", "Accept, I think.", "\\boxed{Maybe}", "\\boxed{12,Accept}"])
def test_a_reply_without_a_decision_is_none(reply):
    with pytest.raises(ValueError, match=r"\w"):
        PROMPTS["boxed"].parse(reply)


def test_a_prompt_from_a_file_and_a_mistyped_name(score, server, tmp_path):
    server.always = 200, completion("\\boxed{4,Reject}")
    for encoding, ending in (("utf-8", "\n"), ("utf-16", "\r\n")):
        (tmp_path / "ask.txt").write_bytes(f"Would {{you}} take it?{ending}Be naïve.{ending}".encode(encoding))
        assert score(papers(1), prompt=tmp_path / "ask.txt")[0]["predicted_rating"] == 4
    (request,) = server.requests
    assert "Would {you} take it?\nBe naïve.\n\nEnd with a rating" in request["messages"][-1]["content"]
    with pytest.raises(ps.PsError, match="one of rating, boxed"):
        score(papers(1), prompt="boxd")


def test_examples_are_anonymized_and_never_among_the_scored(score, server, tmp_path):
    server.always = 200, completion('{"rating": 5, "decision": "reject"}')
    text = (
        "# Sparse Routing for Tabular Models\n\nAda Quill (ada@example.org)\n\n## Abstract\n\nWe route rows sparsely.\n"
    )
    examples = [{"id": "e", "text": text, "decision": "Accept (Poster)"}, papers(1, 50)[0] | {"decision": "reject"}]
    assert "2-shot" in score(papers(1), examples=examples)[0]["model"]
    turns = [turn["content"] for turn in server.requests[0]["messages"]]
    assert "route rows" in turns[1] and "was accepted" in turns[1] and "was rejected" in turns[3]
    assert "Paper 0" in turns[5] and "Quill" not in str(turns)
    for twin in ({"id": "other", "text": text}, papers(1, 50)[0]):
        with pytest.raises(ps.PsError, match="also among `examples=`"):
            score([*papers(3, 1), twin], examples=examples)
    for changed, cause in (({"decision": None}, "no `decision`"), ({"split": "test"}, "test split")):
        with pytest.raises(ps.PsError, match=cause):
            score(papers(1), examples=[examples[0] | changed])
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("combine", "calls", "rating", "call"),
    [("majority", 3, 6, "accept"), ("meta-review", 4, 2, "reject"), ("pdr", 5, 2, "reject")],
)
def test_samples_are_combined_counted_beforehand_and_paid_for_once(score, server, combine, calls, rating, call):
    turn = count()

    def answer(request):
        if "Give no verdict" in str(request):
            return 200, completion("They differ on novelty.")
        value = [8, 3, 7, 2][min(next(turn), 3)]
        body = completion(json.dumps({"rating": value, "decision": "accept" if value > 5 else "reject"}))
        body["usage"]["completion_tokens_details"] = {"reasoning_tokens": 10}
        return 200, body

    server.always = answer
    assert score(papers(1), dry_run=True, samples=3, combine=combine)[0]["calls"] == calls
    for _ in range(2):
        (scored,) = score(papers(1), samples=3, combine=combine)
        assert (scored["predicted_rating"], scored["prediction"], scored["vote_share"]) == (rating, call, 2 / 3)
        assert len(server.requests) == calls and scored["reasoning_tokens"] == 10 * min(calls, 4)
    last = server.requests[-1]["messages"][-1]["content"]
    assert last.count("<forecast>") == 3 * (combine == "meta-review") and ("novelty" in last) == (combine == "pdr")
    score(papers(1), samples=4)
    assert len(server.requests) == calls + 1
    with pytest.raises(ps.PsError, match="alike"):
        score(papers(1), samples=2, temperature=0)


def test_votes_are_measured_and_calibrated_through_a_sheet(server, tmp_path):
    server.always = lambda request: (
        200,
        completion("\\boxed{Reject}" if "quality 1." in str(request) else "\\boxed{Accept}"),
    )
    given = save(tmp_path / "papers.jsonl", papers(40))
    run("ps-score", given, "--model", "api:m", "--base-url", server.url, "--prompt", "boxed", "-o", tmp_path / "s.csv")
    (figures,) = run("ps-eval", tmp_path / "s.csv").records
    assert figures["score_field"] == "vote_share" and figures["accept_share"] == 0.9
    assert figures["auc"] == pytest.approx(figures["balanced_accuracy"])
    assert run("ps-calibrate", "--fit", tmp_path / "s.csv").records[0]["score_field"] == "vote_share"


def test_thinking_that_only_the_total_shows_is_counted():
    body = completion("x")
    assert read_reply(200, json.dumps(body)).reasoning_tokens is None
    body["usage"]["total_tokens"] = 1320
    assert read_reply(200, json.dumps(body)).reasoning_tokens == 1000


def test_an_effort_of_reasoning_is_a_model_of_its_own(server):
    server.always = lambda request: (200, completion(json.dumps({"rating": 6, "decision": "accept"})))
    command = ["ps-score", "--model", "api:m", "--base-url", server.url]
    names = [run(*command, *flags, given=papers(1)).records[0]["model"] for flags in ([], ["--reasoning", "high"])]
    assert names == ["api:m", "api:m:reasoning-high"] and len(server.requests) == 2
