"""Ranking in the browser, in real Chromium, against a loopback judge."""

import json
import threading
import time

import pytest
import simulated
from browsing import serious_findings
from judge_server import completion, error
from playwright.sync_api import expect
from running import save

import ps_tools as ps
from ps_tools.ranking import rubric
from ps_tools.ranking.core import sampling

pytestmark = pytest.mark.xdist_group("browser")
ABSTRACT = "We study gentle kernels and show that they work on orchards."


@pytest.fixture
def ranking(page, server, tmp_path):
    ps.write_report(simulated.ratings(3), tmp_path, base_url=server.url)
    page.allowed.append(server.url)
    page.visit(tmp_path, "rank.html")
    page.fill("#key", "sk-secret-key")
    yield page
    # The browser itself logs each request that fails.
    page.problems[:] = [problem for problem in page.problems if "Failed to load resource" not in problem]


def paste(page, papers):
    page.fill("#papers", "\n\n".join(f"{paper['title']}\n{paper['abstract']}" for paper in papers))
    page.click("#add")


def listed(page):
    fields = page.locator("#list input, #list textarea").evaluate_all("fields => fields.map(field => field.value)")
    return list(zip(fields[::2], fields[1::2], strict=True))


@pytest.mark.parametrize("count", [10, 3])
def test_a_whole_ranking_asks_and_fits_as_the_commands_do(ranking, server, monkeypatch, count):
    page, papers = ranking, simulated.entrants(count)
    papers[0]["abstract"] = (
        "We fit {count} <b>models</b> & more, e.g. These. Code is at https://github.com/quillon/x. Done."
    )
    server.script = {1: (200, completion('{"ranking": ["A", "A"]}'))}
    page.fill("#papers", "\n\n\n".join(f"{paper['title']}\n{paper['abstract']}" for paper in papers))
    page.press("#key", "Enter")
    assert "Nothing was sent yet" in page.inner_text("#problem") and len(listed(page)) == count and not server.requests
    page.press("#key", "Enter")
    expect(page.locator("#result")).to_be_visible()
    batches = 4 * (1 + (count > 6))
    assert f"{batches} of {batches} batches; ${0.01 * (batches + 1):.4f} spent" in page.inner_text("#status")
    with page.expect_download() as download:
        page.click("#orderings")
    orderings = [json.loads(line) for line in download.value.path().read_text().splitlines()]
    by_id = {f"paper-{n}": rubric.entrant(rubric.with_summary(paper)) for n, paper in enumerate(papers, 1)}
    asked = [request["messages"] for number, request in enumerate(server.requests) if number != 1]
    assert asked == [rubric.messages([by_id[name] for name in ordering["shown"]]) for ordering in orderings]
    assert set(server.keys) == {"Bearer sk-secret-key"}
    assert "secret" not in page.evaluate("JSON.stringify([localStorage, sessionStorage, document.cookie, location])")
    assert not serious_findings(page)


@pytest.mark.parametrize(("size", "spread"), [(6, 1), (6, 12)])
def test_the_pages_fit_is_ps_pl_fits_within_sampling_error(ranking, monkeypatch, size, spread):
    truth, orderings = simulated.orderings(size, 6, spread, first_place_bias=1)
    numbered = [{key: [int(name[1:]) for name in each[key]] for key in ("shown", "ranking")} for each in orderings]
    monkeypatch.setattr(sampling, "DRAWS", 3000)
    ratings = {rating["id"]: rating for rating in ps.fit_ratings(orderings)}
    for name, fitted in zip(
        truth, ranking.evaluate("given => fitPlackettLuce(...given)", [size, numbered]), strict=True
    ):
        own = ratings[name]
        assert abs(fitted["theta"] - own["theta"]) < 0.25 * own["sigma"] and 0.7 < fitted["sigma"] / own["sigma"] < 1.4


BYLINES = [
    "{title}\nQuillon Placeholder and José van Ruiz\nUniversity of Nowhere\n{abstract}",
    "{title}\n\nQuillon Placeholder1,2*, Q. Ruiz2\n\n1Dept. of Trees, Nowhere\n\nAbstract\n\n{abstract}",
    "{title}\nquillon placeholder, josé ruiz\nq@example.org\n{abstract}",
    "{title}\nby Quillon Placeholder\n{abstract} Quillon Placeholder ran it.",
    "Title: {title}\nAuthors: Placeholder, Quillon; Ruiz, José\nComments: accepted at Nowhere\nAbstract: {abstract}",
    "1. {title} (Placeholder et al., 2024)\n{abstract}\nQuillon Placeholder, Nowhere Labs",
    "{title} — Quillon Placeholder, José Ruiz\n{abstract}",
    "{title}\nQuillon Placeholder, José Ruiz. {abstract}",
    "Quillon Placeholder, José Ruiz, and Marisol Samplename\n{title}\n{abstract}",
    "{title}\n王小明, 李雷\n{abstract}",
    "{title}\n\n{abstract}",
]


def test_pasted_text_is_split_into_papers_without_their_bylines(ranking):
    titles = [f"Learning by Doing: Gentle Kernels, Part {n}" for n in range(len(BYLINES))]
    pasted = [form.format(title=title, abstract=ABSTRACT) for form, title in zip(BYLINES, titles, strict=True)]
    wrapped = "Abstract Reasoning\nIn recent years, models were tested on\nImageNet, CIFAR-10 and MNIST.\n\nThey did well on all."
    ranking.fill("#papers", "\n\n".join([*pasted, wrapped]))
    ranking.click("#add")
    last = (
        "Abstract Reasoning",
        "In recent years, models were tested on ImageNet, CIFAR-10 and MNIST. They did well on all.",
    )
    assert listed(ranking) == [*((title, ABSTRACT) for title in titles), last]


def test_a_wrapped_title_and_abstract_stay_whole(ranking):
    title = "A Gentle Kernel\nfor Orchard Data"
    abstract = "As the reasoning abilities of large language models\n(LLMs) improve, it becomes hard to test low-\nfrequency cases."
    ranking.fill("#papers", f"{title}\n{abstract}\n\nWhat to Focus On\nQuillon Placeholder\n{ABSTRACT}")
    ranking.click("#add")
    whole = (title.replace("\n", " "), abstract.replace("-\n", "-").replace("\n", " "))
    assert listed(ranking) == [whole, ("What to Focus On", ABSTRACT)]


def test_a_wrong_split_is_corrected_and_a_file_is_loaded(ranking, tmp_path):
    page = ranking
    paste(
        page,
        [
            {"title": "One", "abstract": f"{ABSTRACT} Two birds? We count them."},
            {"title": "Stray", "abstract": ABSTRACT},
        ],
    )
    page.get_by_label("Abstract of paper 1").evaluate(
        f"field => field.setSelectionRange({len(ABSTRACT)}, {len(ABSTRACT)})"
    )
    page.get_by_role("button", name="Split").first.click()
    page.get_by_role("button", name="Join").last.click()
    assert listed(page) == [("One", ABSTRACT), ("Two birds?", f"We count them. Stray {ABSTRACT}")]
    fetched = {"id": "2401.00001", "title": "Three", "abstract": f"{ABSTRACT} Quillon Placeholder ran it."}
    page.set_input_files("#file", save(tmp_path / "papers.jsonl", [fetched | {"authors": ["Quillon Placeholder"]}]))
    expect(page.locator("#list li")).to_have_count(3)
    assert listed(page)[2] == ("Three", ABSTRACT)


def test_paid_batches_survive_a_failure_and_a_reload(ranking, server):
    page = ranking
    paste(page, simulated.entrants(3))
    server.script = {2: (200, error(402, "No credit for sk-secret-key"))}
    page.click("#start")
    expect(page.locator("#problem")).to_contain_text("No credit for [key]. Add credit.")
    page.reload()
    assert "2 of 4 batches; $0.0200 spent" in page.inner_text("#status") and not page.input_value("#key")
    page.click("#start")
    expect(page.locator("#result td.title").first).to_have_text("Study p of quality 2")
    page.reload()
    assert page.is_visible("#result") and len(server.requests) == 5


def test_a_server_that_hangs_is_given_up_on_and_stop_works_at_once(ranking, server):
    page, released = ranking, threading.Event()
    paste(page, simulated.entrants(3))
    server.always = lambda request: released.wait(30) and None
    page.click("#start")
    expect(page.locator("#waiting")).to_contain_text("Waiting for the judge")
    page.click("#stop")
    expect(page.locator("#problem")).to_contain_text("Stopped.")
    page.fill("#patience", "1")
    page.click("#start")
    expect(page.locator("#problem")).to_contain_text("no answer in 1 seconds")
    released.set()


def test_each_refusal_gets_its_own_advice_and_retry_after_is_obeyed(ranking, server):
    page = ranking
    paste(page, simulated.entrants(3))

    def refusal(status, message="No", wait=0):
        return status, error(status, message), {"Retry-After": wait, "Access-Control-Expose-Headers": "Retry-After"}

    for server.always, advice, tries in [
        (refusal(429), "rate limit", 5),
        (refusal(503), "down or busy", 5),
        (refusal(403), "permissions", 1),
        (refusal(403, "Key limit exceeded"), "key's limit", 1),
        (refusal(429, wait=3600), "a wait of 60 minutes", 1),
    ]:
        before = len(server.requests)
        page.click("#start")
        expect(page.locator("#problem")).to_contain_text(advice)
        assert len(server.requests) == before + tries
    server.always, server.script, started = None, {len(server.requests): refusal(429, wait=2)}, time.monotonic()
    page.click("#start")
    expect(page.locator("#result")).to_be_visible(timeout=10_000)
    assert server.times[-4] - started >= 2


def test_what_is_left_out_can_be_put_back_and_then_stays(ranking, server):
    whole, cut = "Data Valuation by Leveraging Global and Local Information", "Kernels by Fast Sums and Slow Sums"
    paste(ranking, [{"title": title, "abstract": ABSTRACT} for title in (whole, cut)])
    assert [title for title, _ in listed(ranking)] == [whole, "Kernels"]
    ranking.get_by_role("button", name="Put it back").click()
    ranking.get_by_label("Abstract of paper 2").fill(f"{ABSTRACT} They are quick.")
    ranking.click("#start")
    expect(ranking.locator("#result")).to_be_visible()
    assert listed(ranking)[1][0] == cut and cut in str(server.requests[0])


def test_abstracts_without_titles_are_a_paper_each_and_an_error_is_in_view(ranking):
    ranking.fill("#papers", "\n\n".join(f"{ABSTRACT} " * 5 + f"We find {number} trees." for number in range(5)))
    ranking.click("#start")
    expect(ranking.locator("#problem")).to_be_in_viewport()
    assert [title for title, _ in listed(ranking)] == [""] * 5


def test_papers_that_the_judge_does_not_tell_apart_share_a_rank(ranking):
    batches = [{"shown": shown, "ranking": [*top, 2]} for top in ([0, 1], [1, 0]) for shown in ([0, 1, 2], [1, 0, 2])]
    papers = [{"title": name} for name in "abc"]
    ranking.evaluate("given => showResult(...given)", [papers, batches])
    assert ranking.locator("#result td.rank").all_inner_texts() == ["=1", "=1", "3"]


def test_each_ranking_has_its_own_cost_and_two_tabs_keep_each_others_batches(ranking, server):
    other = ranking.context.new_page()
    paste(ranking, simulated.entrants(3))
    other.goto(ranking.url)
    paste(other, simulated.entrants(1, "q"))
    server.delay = 0.05
    for page in (ranking, other):
        page.click("#start")
    for page, count in ((ranking, 3), (other, 4)):
        expect(page.locator("#status")).to_have_text(f"{count} papers; 4 of 4 batches; $0.0400 spent.")
    kept = json.loads(ranking.evaluate("localStorage.getItem(STORE)"))
    assert [len(json.dumps(rounds).split("ranking")) - 1 for rounds in kept["tournaments"].values()] == [4, 4]


def test_the_batches_and_the_total_that_the_last_release_kept_are_still_shown(ranking):
    paste(ranking, simulated.entrants(3))
    ranking.click("#start")
    expect(ranking.locator("#result")).to_be_visible()
    ranking.evaluate("""() => {
        const { costs, ...rest } = JSON.parse(localStorage.getItem(STORE));
        localStorage.setItem(STORE, JSON.stringify({ ...rest, spent: Object.values(costs)[0] }));
    }""")
    ranking.reload()
    assert "4 of 4 batches; $0.0400 spent" in ranking.inner_text("#status")
