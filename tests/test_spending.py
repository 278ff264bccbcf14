"""What a run may spend, where it may send a key or a paper, and that nothing is bought twice."""

import json
import random
import re
import shutil
import subprocess
import threading
import time
from collections import Counter

import pytest
from judge_server import JudgeServer, completion, error
from running import ROOT, SCRIPTS, environment, run, save
from simulated import entrants

import ps_tools as ps
from ps_tools.errors import PsError
from ps_tools.llm.client import ChatClient
from ps_tools.llm.replies import read_reply

RELEASED = ROOT / "tests" / "released"


def new(quality):
    return {"id": f"new{quality}", "title": f"New work of quality {quality}", "abstract": "We study it."}


def test_an_estimate_over_five_dollars_stops_a_run_before_its_first_call(server):
    given = ["--judge", "j", "--base-url", server.url]
    refusal = run("ps-judge", *given, "--price", "900,900", given=entrants(30), status=2).stderr
    assert "the cap is $5" in refusal and "--max-cost" in refusal and not server.requests
    said = run("ps-judge", *given, "--price", "900,900", "--max-cost", 99, given=entrants(30)).stderr
    assert said.index("estimate: 20 calls, about $") < len(said) / 2


def test_with_no_price_the_replies_keep_the_cap_over_a_changed_field(server):
    server.cost = 0.5
    given = ["--judge", "j", "--base-url", server.url]
    assert "allows 2 of the 4" in run("ps-judge", *given, given=entrants(24), status=1).stderr
    assert "has spent $4.00" in run("ps-judge", *given, given=entrants(25), status=2).stderr
    assert len(server.requests) == 8


def kill_with_requests_in_flight(server, command, answered, in_flight):
    """SIGKILL ps-judge once the server has answered some requests and holds others, which it then drops unbilled."""
    all_held, killed = threading.Barrier(in_flight + 1), threading.Event()

    def hold(request):
        all_held.wait(60)
        killed.wait(60)
        return "drop"

    first_held = len(server.requests) + answered
    server.script = dict.fromkeys(range(first_held, first_held + in_flight), hold)
    with subprocess.Popen([SCRIPTS / "ps-judge", *command], env=environment(), stdout=subprocess.DEVNULL) as process:
        try:
            all_held.wait(60)
        finally:
            process.kill()
    killed.set()


@pytest.mark.heavy
def test_kills_leave_unconfirmed_cost_apart_and_do_not_use_up_the_cap(server, tmp_path, reply_log):
    server.cost = 0.001  # and $0.12 at worst
    command = [save(tmp_path / "papers.jsonl", entrants(120)), "--judge", "j", "--base-url", server.url]
    command += ["--price", "2,20", "--log", reply_log, "--max-reply-tokens", "6000"]
    for _ in range(5):
        kill_with_requests_in_flight(server, command, answered=1, in_flight=8)
    (estimate,) = run("ps-judge", *command, "--dry-run").records
    assert estimate["spent"] == pytest.approx(5 * 0.001) and 40 * 0.12 < estimate["unconfirmed"] < 5
    # The 75 missing replies fit this cap only if the 40 lost requests are taken to be free.
    refusal = run("ps-judge", *command, "--max-cost", 0.11, status=2).stderr
    assert "$0.04 held back" in refusal and len(server.requests) == 45
    done = run("ps-judge", *command, "--max-cost", 1)
    assert sum(ordering["cost"] for ordering in done.records) == pytest.approx(80 * 0.001)
    assert re.search(r"75 requests sent for \$0.075; \$0.08 \(and up to \$4.8\d unconfirmed\) spent", done.stderr)


def test_a_server_that_drops_every_reply_cannot_take_a_run_past_its_cap(judge, server):
    server.script, server.always = {0: None}, "drop"
    with pytest.raises(PsError, match=r"spent \$0.01 \(and up to \$0.\d+ unconfirmed\)"):
        judge(max_cost=0.5, price=(0, 15), max_reply_tokens=8000)
    assert 0.01 + sum(15e-6 * request["max_tokens"] for request in server.requests[1:]) <= 0.5


def test_the_unanswered_requests_of_a_released_log_are_unconfirmed(judge, reply_log):
    lines = (RELEASED / "chat.log.jsonl").read_text().splitlines(keepends=True)
    replies = [line for line in lines if '"type": "reply"' in line]
    reply_log.write_text("".join(line for line in lines if line not in replies[-2:]))
    for name in ("j", "another judge"):
        estimate = judge(name=name, dry_run=True)
        assert (estimate["spent"], estimate["unconfirmed"]) == pytest.approx((0.01 * (len(replies) - 2), 0.02))


@pytest.mark.parametrize("schedule", ["random", "swiss"])
@pytest.mark.heavy
def test_a_field_grows_and_shrinks_for_the_price_of_the_change(judge, server, schedule):
    def more_calls(papers):
        before = len(server.requests)
        orderings = judge(papers, rounds=4, schedule=schedule, log=None)
        shown = Counter(name for ordering in orderings for name in ordering["ranking"])
        assert shown.keys() == {paper["id"] for paper in papers} and min(shown.values()) >= 4
        return len(server.requests) - before

    assert more_calls(entrants(120)) == 80
    assert 0 < more_calls(entrants(126)) <= 24
    assert more_calls(entrants(126)[1:]) <= 4
    assert more_calls(entrants(126)) == more_calls(entrants(120)) == 0


def test_several_judges_share_a_cap_round_by_round(server):
    given = ["--judge", "a", "--judge", "b", "--base-url", server.url]
    capped = run("ps-judge", *given, "--max-cost", 0.095, given=entrants(12), status=1).records
    assert Counter(each["judge"] for each in capped if "ranking" in each) == {"a": 4, "b": 4}
    assert len(run("ps-judge", *given, given=entrants(12)).records) == len(server.requests) == 16


def test_another_server_or_reasoning_is_another_judge(judge, server):
    first = judge()
    assert judge(base_url=server.url.replace("127.0.0.1", "localhost") + "/") == first and len(server.requests) == 4
    with JudgeServer() as other:
        elsewhere = judge(base_url=other.url)
        assert len(other.requests) == 4
    judge(reasoning="low")
    assert len(server.requests) == 8
    with pytest.raises(PsError, match="another server or reasoning"):
        ps.fit_ratings(first + [each | {"tournament": "other"} for each in elsewhere])


@pytest.fixture
def frozen(judge, tmp_path):
    return save(tmp_path / "frozen.jsonl", ps.fit_ratings(judge(entrants(60), rounds=4)))


def test_a_draft_goes_only_to_the_server_of_the_ratings(frozen):
    with JudgeServer() as other, pytest.raises(PsError, match=r"nothing was sent.*`base_url=`"):
        ps.rate_newcomers([new(9)], frozen, papers=entrants(60), judge=ps.Chat(base_url=other.url))
    assert not other.requests


def test_a_weak_newcomer_stops_early_and_saved_orderings_give_the_same_ratings(frozen, server, tmp_path):
    saved, chat = tmp_path / "orderings.jsonl", ps.Chat(base_url=server.url)
    weak, strong = ps.rate_newcomers(
        [new(5.5), new(52.5)], frozen, papers=entrants(60), judge=chat, save_orderings=saved
    )
    assert (weak["batches"], strong["batches"]) == (2, 6)
    for again, first in zip(ps.rate_newcomers([], frozen, orderings=saved), [weak, strong], strict=True):
        assert again.items() <= first.items() and "percentile_ci" in again


def test_a_withdrawn_incumbent_stops_nothing_and_a_copy_is_pointed_out(frozen, server):
    chat, papers = ps.Chat(base_url=server.url), entrants(60)
    (first,) = ps.rate_newcomers([new(40.5)], frozen, papers=papers, judge=chat)
    sent = len(server.requests)
    copy = papers[50] | {"id": "again"}
    same, copied = ps.rate_newcomers([new(40.5), copy], frozen, papers=papers[:38] + papers[43:], judge=chat)
    assert same == first and "incumbent p50" in copied["warnings"][0]
    assert "quality 40\\n" not in json.dumps(server.requests[sent:]) and len(server.requests) == sent + 6


@pytest.mark.parametrize(
    ("base_url", "variables", "key_env", "expected"),
    [
        ("https://openrouter.ai/api/v1", {}, None, "OPENROUTER_API_KEY"),
        ("https://api.openai.com/v1", {}, None, "OPENAI_API_KEY"),
        ("https://openrouter.ai.example.org/v1", {}, None, None),
        ("http://localhost:8000/v1", {}, None, None),
        ("http://localhost:8000/v1", {"OPENAI_BASE_URL": "http://127.0.0.1:8000/v1/"}, None, "OPENAI_API_KEY"),
        ("https://example.org/v1", {"OPENAI_BASE_URL": "https://example.org/other"}, None, None),
        ("https://example.org/v1", {}, "MINE", "MINE"),
    ],
)
def test_which_key_a_server_may_have(monkeypatch, base_url, variables, key_env, expected):
    for name, value in (dict.fromkeys(["OPENROUTER_API_KEY", "OPENAI_API_KEY", "MINE"], "secret") | variables).items():
        monkeypatch.setenv(name, value)
    assert ChatClient("m", base_url, key_env=key_env).key_name == expected


def test_no_key_goes_to_a_strange_server_or_over_plain_http(judge, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    judge()
    assert set(server.keys) == {None}
    with pytest.raises(PsError, match="unencrypted"):
        ChatClient("m", "http://example.org/v1", key_env="OPENAI_API_KEY")


def test_a_prompt_that_the_server_cut_gives_no_ordering_and_is_not_bought_again(judge, server):
    papers = [paper | {"abstract": "We study kernels of many kinds. " * 90} for paper in entrants(6)]
    server.always = lambda request: (200, server.answer(request)[1] | {"usage": {"prompt_tokens": 2048}})
    for _ in range(2):
        (failed,) = judge(papers, rounds=1)
    assert failed["error"]["code"] == "prompt_cut" and len(server.requests) == 1


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        ({"cost": 0, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.3}}, (20, 0.3)),
        ({"cost": 0, "is_byok": True}, (20, None)),
        ({"cost": 0.3, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.3}}, (20, 0.3)),
        ({"total_tokens": 5320}, (5020, None)),
    ],
)
def test_own_provider_keys_and_hidden_thinking_are_counted(usage, expected):
    body = completion("yes", cost=None)
    reply = read_reply(200, json.dumps(body | {"usage": body["usage"] | usage}))
    assert (reply.output_tokens, reply.cost) == expected


def openai(request):
    if "max_tokens" in request:
        return 400, error(None, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    if "chat_template_kwargs" in request:
        return 400, error(None, "Unknown parameter: 'chat_template_kwargs'.")
    return None


def vllm(request):
    asked = request.get("max_tokens", 0)
    message = f"This model's maximum context length is 4096 tokens. However, you requested {asked + 300} tokens"
    return (400, error(400, f"{message} (300 in the messages, {asked} in the completion).")) if asked > 3796 else None


@pytest.mark.parametrize("refusing", [openai, vllm])
def test_servers_that_refuse_the_usual_fields_are_asked_in_their_own_way(judge, server, refusing):
    server.always = refusing
    assert ["ranking" in each for each in judge(reasoning="off")] == [True] * 4


def test_what_the_release_paid_for_replays_for_free(judge, server, reply_log):
    shutil.copy(RELEASED / "chat.log.jsonl", reply_log)
    paid = [(each["batch"], each["ranking"]) for each in ps.read(RELEASED / "orderings.jsonl")]
    replayed = judge(entrants(18), rounds=4, schedule="cut:30")
    assert [(each["batch"], each["ranking"]) for each in replayed] == paid and not server.requests
    judge(entrants(18)[1:], rounds=4, schedule="cut:30")
    assert not server.requests


def test_the_releases_ratings_and_newcomers_keep_their_numbers(server, reply_log):
    frozen, (earlier,) = RELEASED / "ratings.jsonl", ps.read(RELEASED / "newcomer.jsonl")
    for old, own in zip(ps.read(frozen), ps.fit_ratings(RELEASED / "orderings.jsonl", method="laplace"), strict=True):
        assert all(own[name] == pytest.approx(old[name]) for name in ("theta", "sigma", "percentile_ci", "prior_sd"))
    shutil.copy(RELEASED / "newcomer.log.jsonl", reply_log)
    given = {"papers": entrants(18), "judge": ps.Chat(base_url=server.url, log=reply_log), "rounds": 3}
    paper = new(11.5) | {"id": "new"}
    assert ps.rate_newcomers([paper], frozen, **given, method="laplace")[0]["theta"] == pytest.approx(earlier["theta"])
    low, high = ps.rate_newcomers([paper], frozen, **given)[0]["percentile_ci"]
    assert low < 100 * 12 / 18 < high and not server.requests


@pytest.mark.parametrize("schedule", ["random", "swiss", "cut:30"])
@pytest.mark.heavy
def test_a_log_cut_at_any_byte_loses_nothing_paid_and_ends_as_a_clean_run(judge, server, reply_log, schedule):
    """The log is only appended to, so each of its beginnings is what some kill would leave."""
    judge(entrants(24), rounds=4, schedule=schedule)
    start, grown = reply_log.stat().st_size, entrants(31)[2:]
    clean, whole = judge(grown, rounds=5, schedule=schedule), reply_log.read_bytes()
    for end in random.Random(0).sample(range(start, len(whole)), 5):
        reply_log.write_bytes(whole[:end])
        lost = whole.count(b'"type": "reply"') - whole[: whole.rfind(b"\n", 0, end)].count(b'"type": "reply"')
        before = len(server.requests)
        assert judge(grown, rounds=5, schedule=schedule) == clean and len(server.requests) == before + lost


@pytest.mark.heavy
def test_newcomers_survive_a_log_cut_at_any_byte(frozen, server, tmp_path):
    def rate():
        chat = ps.Chat(base_url=server.url, log=log)
        return list(ps.rate_newcomers([new(5.5), new(52.5)], frozen, papers=entrants(60), judge=chat))

    log = tmp_path / "newcomers.log"
    clean, whole = rate(), log.read_bytes()
    for end in random.Random(0).sample(range(100, len(whole)), 5):
        log.write_bytes(whole[:end])
        lost = whole.count(b'"type": "reply"') - whole[: whole.rfind(b"\n", 0, end)].count(b'"type": "reply"')
        before = len(server.requests)
        assert rate() == clean and len(server.requests) == before + lost


def test_a_routing_suffix_has_its_models_price_with_peak_hours_and_long_prompts(server):
    overrides = [
        {"utc_start": 100, "utc_end": 400, "prompt": "2e-6"},
        {"min_prompt_tokens": 1000, "completion": "9e-6"},
    ]
    listed = {"prompt": "1e-6", "completion": "3e-6", "overrides": overrides}
    server.models = [{"id": "a/b", "pricing": listed, "architecture": {"input_modalities": ["text"]}}]
    client = ChatClient("a/b:nitro", server.url)
    price = client.listed_price()
    assert client.is_text_only() and [price.of(100, 10), price.of(2000, 10)] == pytest.approx([230e-6, 4090e-6])
    client.close()


def test_what_cannot_work_today_stops_the_run_at_once_with_its_remedy(server):
    def refusal(**settings):
        with pytest.raises(PsError) as raised:
            ps.judge(entrants(30), ps.Chat("j", base_url=server.url, **settings))
        return str(raised.value)

    server.models = [{"id": "j", "reasoning": {"mandatory": True}}]
    assert "reasoning='low'" in refusal(reasoning="off").replace('"', "'") and not server.requests
    tomorrow = {"X-RateLimit-Reset": round(1000 * (time.time() + 7200))}
    server.always = (429, error(429, "Rate limit exceeded: free-models-per-day"), tomorrow)
    assert "a wait of 120 minutes" in refusal()
    server.always = (402, error(402, "You requested up to 8192 tokens, but can only afford 900."))
    assert "max_reply_tokens=450" in refusal() and len(server.requests) == 2
