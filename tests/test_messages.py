"""Failures and warnings are values, and a message is worded once."""

import ast
import pickle
import re
import time

import pytest
from running import ROOT, run

from ps_tools import __version__, errors
from ps_tools.errors import PaperError, as_flag, as_keyword
from ps_tools.papers.latex.document import open_document
from ps_tools.parallel import cluster
from ps_tools.parallel.workers import Worker
from ps_tools.records.fields import fail, failure_of
from ps_tools.records.warning_codes import NO_FIGURES, WarningCode, read_warning, reason_for_doubt, without_warnings


@pytest.mark.parametrize(
    ("name", "value", "keyword", "flag"),
    [
        ("max_cost", None, "`max_cost=`", "--max-cost"),
        ("years", None, "`years=`", "--year"),
        ("view", "text", "`view='text'`", "--view text"),
        ("temperature", 0, "`temperature=0`", "--temperature 0"),
        ("lora", True, "`lora=True`", "--lora"),
        ("compiled", False, "`compiled=False`", "--no-compile"),
        ("map", {"id": "Paper ID"}, "`map={'id': 'Paper ID'}`", "--map 'id=Paper ID'"),
        ("ratios", (8, 1, 1), "`ratios=(8, 1, 1)`", "--ratios 8,1,1"),
    ],
)
def test_an_argument_is_worded_for_its_reader(name, value, keyword, flag):
    assert (as_keyword(name, value), as_flag(name, value)) == (keyword, flag)


def test_the_source_names_arguments_only_with_arg_and_never_on_import():
    for path in (ROOT / "ps_tools").rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        functions = [node for node in nodes if isinstance(node, ast.FunctionDef)]
        run_later = {node for function in functions for line in function.body for node in ast.walk(line)}
        for node in nodes:
            if isinstance(node, ast.Constant) and node not in docstrings:
                assert not re.search(r"`[a-z_]+=", str(node.value)), f"{path}:{node.lineno}"
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "arg":
                assert node in run_later, f"{path}:{node.lineno}"


def test_a_users_words_are_not_rewritten():
    own = {"id": "a", "warnings": ["we set `max_cost=3`"], "error": {"code": "mine", "message": "see `top=`"}}
    done = run("ps-render", given=[own, {"id": "`lr=1`"}], status=1)
    assert done.records[0] == own
    assert "`lr=1`: " in done.stderr and "--map" in done.stderr


@pytest.mark.parametrize(("naming", "said"), [(as_keyword, "`root=`"), (as_flag, "--root")])
def test_a_worker_words_an_argument_as_its_parent_does(naming, said, monkeypatch, tmp_path):
    monkeypatch.setattr(errors, "naming", naming)
    worker = Worker()
    try:
        with pytest.raises(PaperError, match=said):
            worker.run(open_document, str(tmp_path / "absent.zip"), 60)
    finally:
        worker.retire()


def test_a_clusters_worker_words_a_timeout_as_its_client_does():
    task = pickle.dumps((time.sleep, 60, 0.2, as_flag))
    assert "--timeout" in pickle.loads(cluster._run(task, __version__)).remedy


@pytest.mark.parametrize("remedy", ["mend that", ""])
def test_a_failure_keeps_its_parts_in_a_pickle_and_in_a_record(remedy):
    error = PaperError("does_not_compile", "main.tex does not compile", remedy)
    for again in (pickle.loads(pickle.dumps(error)), failure_of(fail({}, "render", error))):
        assert (again.code, again.cause, again.remedy, str(again)) == (error.code, error.cause, remedy, str(error))


def test_stored_warnings_are_recognized():
    raw = "the score means little: the model has no calibration; fit one with ps-calibrate --fit"
    stored = [raw, "the score means little: it is very short", "about its review: it is not graded", 7]
    assert [read_warning(warning).code.name for warning in stored] == ["UNCALIBRATED", "DOUBT", "ABOUT_REVIEW", "OTHER"]
    assert [code.sentence(detail) for code, detail in map(read_warning, stored)] == list(map(str, stored))
    assert reason_for_doubt(stored) == "it is very short"
    assert without_warnings(stored, *NO_FIGURES, WarningCode.ABOUT_REVIEW) == [7]
