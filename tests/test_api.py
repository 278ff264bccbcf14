"""The front door: `import ps_tools as ps`."""

import ast
import copy
import inspect
import json
import logging
import pickle
import re
import sqlite3
import subprocess
import sys
import threading
from typing import Annotated

import click
import numpy as np
import pandas as pd
import pytest
import simulated
from running import EXAMPLE, ROOT, run, save

import ps_tools as ps
from ps_tools.cli.contract import command
from ps_tools.models.calibration import Calibration
from ps_tools.models.card import plain_card
from ps_tools.options.declaring import Option, checked
from ps_tools.options.values import count

FUNCTIONS = [name for name in ps.__all__ if inspect.isfunction(getattr(ps, name))]


def abstracts(count=4):
    return simulated.entrants(count)


def scores(records):
    return [record["log_odds"] for record in records]


def test_nothing_heavy_loads_until_it_is_used():
    script = "import sys, ps_tools as ps; ps.score, ps.fuse, ps.read, ps.Chat; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "scipy", "pymupdf", "pandas", "click", "httpx"} & set(loaded)


def test_the_type_checker_sees_the_names_that_run():
    tree = ast.parse((ROOT / "ps_tools" / "__init__.py").read_text("utf-8"))
    typed = {
        alias.asname or alias.name: f"{node.module.removeprefix('ps_tools.')}.{alias.name}"
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and node.module.startswith("ps_tools.")
        for alias in node.names
    }
    assert typed == ps._HOMES
    assert not set(typed) & {path.stem for path in (ROOT / "ps_tools").iterdir()}


@pytest.mark.parametrize("name", sorted({*FUNCTIONS, "Chat", "Records.save"} - {"on_progress"}))
def test_a_docstring_says_what_each_argument_is(name):
    function = ps.Records.save if name == "Records.save" else getattr(ps, name)
    described = re.findall(r"(?m)^    (\w+): ", inspect.getdoc(function))
    assert sorted(described) == sorted(inspect.signature(function).parameters.keys() - {"self"})


def test_one_declaration_gives_the_flag_the_check_and_the_help():
    @checked
    def water(plants: Annotated[int, Option("How many plants.", count(1, 9), group="Garden")] = 3):
        return plants

    main = command("ps-water", water, examples=["ps-water --plants 2"], operands="")(lambda run, **given: None)
    (flag,) = (each for each in main.params if each.name == "plants")
    assert main.make_context("ps-water", ["--plants", "4"]).params["plants"] == 4
    with pytest.raises(click.BadParameter, match="at most 9"):
        main.make_context("ps-water", ["--plants", "10"])
    with pytest.raises(ps.ArgumentError, match="at most 9"):
        water(10)
    shown = main.get_help(click.Context(main))
    assert shown.index("Examples:") < shown.index("Garden:") < shown.index(flag.help) < shown.index("Input and output:")
    assert flag.help == "How many plants. By default, 3." and "plants: How many plants." in water.__doc__


def test_none_asks_for_the_default():
    candidates = [{"id": name, "query": "q", "score": 1, "p_accept": p} for name, p in (("a", 0.1), ("b", 0.9))]
    assert list(ps.rerank(candidates, weight=None)) == list(ps.rerank(candidates)) != []


def test_a_shell_completes_flags_and_choices():
    for typed, expected in (("ps-score --cal", "--calibrate"), ("ps-score --view pag", "pages")):
        words = {"_PS_SCORE_COMPLETE": "bash_complete", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
        assert f"plain,{expected}" in run("ps-score", env=words | {"PYTHONUTF8": "1"}).stdout.splitlines()


def test_importing_a_module_starts_nothing():
    script = """
import gc, importlib, pkgutil, subprocess, sys, threading
sys.argv, subprocess.Popen.__init__, before = ["ps-render", "a.pdf"], None, gc.get_threshold()
import ps_tools.cli
for module in pkgutil.walk_packages(ps_tools.cli.__path__, "ps_tools.cli."):
    importlib.import_module(module.name)
print(threading.active_count(), gc.get_threshold() == before)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["1", "True"]


def test_every_form_of_input_gives_the_commands_result(tmp_path):
    papers = abstracts()
    path = save(tmp_path / "a.jsonl", papers)
    expected = run("ps-score", path, "--base-rate", "0.25").records
    halves = [save(tmp_path / "1.jsonl", papers[:2]), str(save(tmp_path / "2.jsonl", papers[2:]))]
    before = copy.deepcopy(papers)
    mixed = [ps.read(halves[0]), pd.DataFrame(papers[2:3]), papers[3]]
    for given in (path, str(path), halves, papers, iter(papers), pd.DataFrame(papers), ps.read(path), mixed):
        assert list(ps.score(given, base_rate=0.25)) == expected
    assert papers == before and list(ps.score(papers[0], base_rate=0.25)) == expected[:1]


def test_nan_means_absent_and_a_frames_types_and_headers_are_read():
    papers = abstracts()
    frame = pd.DataFrame(papers).assign(
        tldr=[np.nan, None, pd.NA, np.nan], year=[2024, None, 2024, 2024], day=pd.NaT, id=[7.0, 8.0, 9.0, 10.0]
    )
    plain = [
        {"title": paper["title"], "abstract": paper["abstract"], "year": year}
        for paper, year in zip(papers, [2024, None, 2024, 2024], strict=True)
    ]
    scored = ps.score(frame)
    assert scores(scored) == scores(ps.score(plain)) and [paper["id"] for paper in scored] == ["7", "8", "9", "10"]
    assert "tldr" not in scored[0] and json.dumps(list(scored), allow_nan=False)
    exported = frame.rename(columns={"id": "Paper ID", "title": "Paper Title", "abstract": "Abstract"})
    assert scores(ps.score(exported.set_index("Paper ID"))) == scores(scored)
    assert scores(ps.score(ps.read(frame.rename(columns={"abstract": "x"}), map={"abstract": "x"}))) == scores(scored)


def test_a_result_is_iterated_saved_shown_and_turned_into_a_frame(tmp_path):
    hostile = abstracts(12)
    hostile[0]["note"] = "<script>alert(1)</script>"
    scored = ps.score(hostile)
    assert list(scored) == list(scored) == scored[:] and len(scored) == 12
    assert scored.to_pandas()["log_odds"].tolist() == scores(scored)
    assert (
        "12 records" in repr(scored)
        and "&lt;script&gt;" in scored._repr_html_()
        and "<script" not in scored._repr_html_()
    )
    for name in ("a.jsonl", "a.json", "a.csv", "a.xlsx"):
        scored.save(tmp_path / name, sort="-log_odds", top=3)
        assert scores(ps.read(tmp_path / name)) == pytest.approx(sorted(scores(scored), reverse=True)[:3])


def test_scores_go_back_to_their_own_rows_and_survive_a_pickle():
    frame = pd.DataFrame(abstracts(6)).iloc[[4, 1, 3]]
    scored = pickle.loads(pickle.dumps(ps.calibrate(ps.score(frame))))
    assert frame.assign(same=scored.to_pandas()["id"]).eval("id == same").all()


def test_a_new_kind_of_model_is_one_file(tmp_path, monkeypatch):
    example = re.search(
        r"(?s)```python\n([^`]*LengthScorer.*?)\nprint", (ROOT / "docs" / "python.md").read_text("utf-8")
    )[1]
    (tmp_path / "length.py").write_text(example + "\ndef load(model, options):\n    return LengthScorer()\n")
    monkeypatch.setattr("ps_tools.models.__path__", [str(ROOT / "ps_tools" / "models"), str(tmp_path)])
    plain_card("length", "length", "abstract", None).save(tmp_path / "model")
    (paper,) = ps.explain({"abstract": "One two three. Four five."}, tmp_path / "model")
    assert paper["log_odds"] == -0.95 and paper["explanation"]["parts"][0]["change"] == pytest.approx(-0.03)


def test_saving_never_loses_the_input(tmp_path):
    path = save(tmp_path / "a.jsonl", abstracts())
    before = path.read_bytes()
    with pytest.raises(ps.PsError, match="stays as it was"):
        ps.score(tmp_path / "typo.pdf").save(path)
    assert path.read_bytes() == before
    ps.calibrate(ps.score(path)).save(path, top=1)
    assert (tmp_path / "a.jsonl~").read_bytes() == before


@pytest.mark.real_workers
def test_input_is_iterated_in_the_callers_thread():
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE papers (id, text)")
    database.executemany("INSERT INTO papers VALUES (:id, :text)", simulated.corpus(40))
    threads = set()

    def rows():
        for name, text in database.execute("SELECT * FROM papers"):
            threads.add(threading.current_thread())
            yield {"id": name, "text": text}

    assert len(scores(ps.score(rows(), jobs=1))) == 40 and threads == {threading.current_thread()}


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: ps.score(EXAMPLE, base_rate=25), r"`base_rate=` is 25, .* Write 25% as 0.25"),
        (lambda: ps.score(EXAMPLE, view="pdf"), "`view=` is 'pdf'"),
        (lambda: ps.score(EXAMPLE, ps.load_model(), device="cpu"), "`device=` belongs to load_model"),
        (lambda: ps.score(EXAMPLE, calibrate=0.25), "True or False"),
        (lambda: ps.score("We show it. " * 40), "is read as a path"),
        (lambda: ps.score(pd.Series(["a"])), "a Series"),
        (lambda: ps.judge(abstracts(), [["j"]]), "one Chat"),
        (lambda: ps.score(3), "not int"),
        (lambda: ps.score([3]), "item 1"),
        (lambda: ps.split([], ratios=(1, 1)), "`ratios=`"),
        (lambda: ps.fit_ratings([], prior_sd=0), "`prior_sd=`"),
        (lambda: ps.judge([], "j", rounds=1.5), "`rounds=`"),
        (lambda: ps.Chat("m", price=1), "`price=`"),
        (lambda: ps.rerank([], weight=70), "`weight=`"),
        (lambda: ps.train([], "model", epochs=2), "`epochs=` belongs to a fine-tune"),
    ],
)
def test_an_error_names_the_argument(call, said):
    with pytest.raises(ps.ArgumentError, match=said):
        call()


def test_only_the_command_line_names_a_flag():
    assert "`map=`" in ps.score({"id": "a"})[0]["error"]["message"]
    assert "--map" in run("ps-score", given=[{"id": "a"}], status=1).records[0]["error"]["message"]
    for path in (ROOT / "ps_tools").rglob("*.py"):
        if "cli" not in path.parts:
            raised = [node for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.Raise)]
            said = re.sub(r"ps-[a-z-]+( --[a-z-]+)+|--nproc", "", " ".join(map(ast.unparse, raised)))
            assert not re.search(r" --[a-z]", said), path


def test_a_failure_is_logged_once_and_progress_has_one_hook(caplog):
    steps = []
    with ps.on_progress(lambda *step: steps.append(step)):
        scored = ps.score([*abstracts(2), {"id": "empty"}])
    ps.calibrate(copy.deepcopy(list(scored)))
    assert [record.levelno for record in caplog.records if "empty" in record.getMessage()] == [logging.ERROR]
    assert steps == [("Scoring", done, 3) for done in (1, 2, 3)]


def test_ranking_from_judging_to_newcomers(server, tmp_path):
    papers, chat = abstracts(12), ps.Chat("j", base_url=server.url, log=tmp_path / "log")
    (estimate,) = ps.judge(papers, ps.Chat("j", base_url=server.url, dry_run=True), rounds=3)
    assert estimate["calls"] == 6 and not server.requests
    orderings = ps.judge(papers, chat, rounds=3)
    assert list(ps.judge(papers, chat, rounds=3)) == list(orderings) and len(server.requests) == 6
    fused = ps.fuse(ps.fit_ratings(orderings))
    assert list(fused) == run("ps-fuse", given=run("ps-pl-fit", given=list(orderings)).stdout).records
    with pytest.raises(ps.ArgumentError, match="Save them first"):
        ps.rate_newcomers([], fused, papers=papers)
    fused.save(tmp_path / "frozen.jsonl")
    new = simulated.entrants(2, prefix="new")
    rated = ps.rate_newcomers(
        new, tmp_path / "frozen.jsonl", papers=papers, judge=ps.Chat(base_url=server.url), stop_below=0
    )
    assert [paper["judges"]["j"]["batches"] for paper in rated] == [6, 6]
    assert ps.write_report([fused, orderings], tmp_path / "site")["papers"] == 12


def test_calibrating_and_measuring_in_memory(tmp_path):
    scored = simulated.scored(200)
    fitted = ps.fit_calibration(pd.DataFrame(scored))
    fitted.save(tmp_path / "c.json")
    assert (
        json.loads((tmp_path / "c.json").read_text()) == fitted == run("ps-calibrate", "--fit", given=scored).records[0]
    )
    calibrated = ps.calibrate(scored, fitted)
    assert list(calibrated) == list(ps.calibrate(scored, tmp_path / "c.json"))
    (figures,) = ps.evaluate(calibrated, against={"raw": scored}, resamples=20)
    assert figures["n"] == 200 and figures["against"][0]["auc_delta"] == 0


def test_a_search_of_records_in_memory():
    corpus = [{"id": str(n), "title": title, "p_accept": 0.5} for n, title in enumerate(["Tides", "Graphs", "Nets"])]
    assert [paper["title"] for paper in ps.rerank(corpus, query="graph")] == ["Graphs"]


def test_a_plain_function_is_a_model_that_sees_only_what_is_anonymized():
    seen = []

    def length(paper):
        seen.append(paper.text or paper.abstract)
        return np.array([len(seen[-1]) / 1000])

    papers = [
        {"abstract": "We study kernels. Quillon Placeholder ran it.", "authors": ["Quillon Placeholder"]},
        EXAMPLE,
    ]
    scored = ps.score(papers, length)
    assert [(each["model"], each["log_odds"]) for each in scored] == [("length", len(text) / 1000) for text in seen]
    assert seen == ["We study kernels.", ps.render(EXAMPLE)[0]["text"]]
    with pytest.raises(ps.PsError, match="must return one number"):
        ps.score(papers, lambda paper: "accept")


def test_one_functions_calibration_is_refused_for_another_of_the_same_name():
    papers = [{"abstract": "We study it. " * (n % 7 + 1), "decision": n % 7 + n % 3 > 4} for n in range(40)]
    calibration = ps.fit_calibration(ps.score(papers, lambda paper: len(paper.abstract) / 50 - 1))
    assert ps.score(papers, lambda paper: len(paper.abstract) / 50 - 1, calibration=calibration)[0]["p_calibrated"]
    with pytest.raises(ps.PsError, match="calibration"):
        ps.score(papers, lambda paper: 1 - len(paper.abstract), calibration=calibration)


def test_a_model_that_learned_nothing_says_so_and_claims_no_narrow_range(tmp_path, notes):
    papers = simulated.corpus(90, signal=False, ending=simulated.RESEARCH)
    ps.train(papers, tmp_path / "model")
    assert any("better than a coin" in note for note in notes)
    scored = {"model": "m", "log_odds": 1, "log_odds_sd": 0.5}
    assert ["p_low" in Calibration("m", 0.3, 90, temperature=tau).apply(scored) for tau in (2, 1000)] == [True, False]


def test_lists_of_ids_are_orderings():
    lists = [[3, 1, 2], [3, 2, 1], [1, 2, 4]]
    expected = list(ps.fit_ratings([{"ranking": ids} for ids in lists]))
    for given in (lists, np.array(lists), (tuple(ids) for ids in lists)):
        assert list(ps.fit_ratings(given)) == expected


def test_the_sites_charts_come_as_figures():
    scored = simulated.scored(60)
    figures = ps.charts(scored)
    curve = figures["roc"].axes[0].lines[0]
    assert np.trapezoid(curve.get_ydata(), curve.get_xdata()) == pytest.approx(ps.evaluate(scored)[0]["auc"], abs=0.02)
    with pytest.raises(ps.PsError, match="nothing to chart"):
        ps.charts(simulated.ratings(3))


def test_decisions_under_another_header_get_the_mapping_as_the_remedy(tmp_path):
    (tmp_path / "old.csv").write_text(
        "id,abstract,Track,Result\n1,We study it.,Main,Accept\n2,We test it.,Main,Reject\n"
    )
    said = run("ps-train", tmp_path / "old.csv", "--view", "abstract", "--out-dir", tmp_path / "model", status=2).stderr
    assert "--map 'decision=Result'" in said
