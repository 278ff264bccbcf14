"""A slip at the keyboard destroys nothing, and what is kept of papers is private."""

import json
import os
import shutil
import stat
import subprocess
import sys
import time

import latex_papers
import pytest
import simulated
from running import EXAMPLE, FULL_EXAMPLE, environment, run, save

from ps_tools.errors import PaperError
from ps_tools.papers.latex.document import open_document
from ps_tools.papers.render import render_record
from ps_tools.parallel.mapping import map_records
from ps_tools.records.atomic import atomic_file, scratch_beside

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes and locks")
PAPER = {"id": "a", "title": "Tides", "abstract": "We show that tides can be learned."}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_no_output_may_name_another_of_the_commands_files(tmp_path, server):
    scores, labels = (save(tmp_path / name, simulated.scored(40)) for name in ("scores.jsonl", "labels.jsonl"))
    assert "--labels" in run("ps-eval", scores, "--labels", labels, "-o", labels, status=2).stderr
    log = tmp_path / "log.jsonl"
    run("ps-judge", "--judge", "j", "--base-url", server.url, "--log", log, given=simulated.entrants(4))
    assert "paid replies" in run("ps-eval", scores, "-o", log, status=2).stderr
    assert os.name != "posix" or mode(log) == 0o600


def test_a_site_is_not_replaced_by_one_with_nothing_to_show(tmp_path):
    failed = run("ps-score", "typo.pdf", status=1).stdout
    run("ps-report", "--out-dir", tmp_path, given=failed)
    run("ps-report", "--out-dir", tmp_path, given=simulated.ratings(5))
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for given in (failed, "", [PAPER]):
        assert "stays as it was" in run("ps-report", "--out-dir", tmp_path, given=given, status=2).stderr
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_failures_may_replace_failures(tmp_path):
    for name in ("typo.pdf", "other.pdf"):
        run("ps-score", name, "-o", tmp_path / "a.jsonl", status=1)
    assert json.loads((tmp_path / "a.jsonl").read_text())["id"] == "other"


@posix_only
def test_a_replaced_file_has_its_mode_from_the_first_byte(tmp_path):
    (path := tmp_path / "a").write_text("old")
    path.chmod(0o640)
    with atomic_file(path) as file:
        assert [mode(each) for each in tmp_path.iterdir() if each.suffix != ".lock"] == [0o640, 0o640]
        file.write(b"new")
    assert (path.read_text(), mode(path)) == ("new", 0o640)


@posix_only
def test_scratch_files_of_dead_runs_go_and_those_of_live_ones_stay(tmp_path):
    script = "import os, sys, pathlib\nfrom ps_tools.records.atomic import atomic_file\n"
    script += "with atomic_file(pathlib.Path(sys.argv[1])): os._exit(9)"
    with scratch_beside(tmp_path / "live.jsonl") as live:
        subprocess.run([sys.executable, "-c", script, tmp_path / "dead.jsonl"], env=environment())
        (tmp_path / "download.part").touch()
        assert len(list(tmp_path.glob("*.part"))) == 3
        run("ps-score", "-o", tmp_path / "new.jsonl", given=[PAPER])
        assert {path.name for path in tmp_path.iterdir()} == {
            live.name,
            live.stem + ".lock",
            "download.part",
            "new.jsonl",
        }


@posix_only
@pytest.mark.skipif(sys.platform != "linux", reason="the folders are named by XDG variables")
def test_caches_logs_and_indexes_are_private(tmp_path, private_home, server):
    (private_home / "ps-tools").mkdir(mode=0o755)
    scored = save(tmp_path / "a.jsonl", [PAPER | {"p_accept": 0.5}])
    run("ps-anonymize", EXAMPLE)
    run("ps-rerank", scored, "--query", "tides")
    run("ps-judge", "--judge", "j", "--base-url", server.url, given=simulated.entrants(4))
    assert {mode(private_home / "ps-tools" / name) for name in ("", "papers", "search", "logs")} == {0o700}
    run("ps-rerank", scored, "--query", "tides", "--out-dir", tmp_path / "index")
    assert [mode(path) for path in (tmp_path / "index", *(tmp_path / "index").iterdir())] == [0o700, 0o600]


@latex_papers.needs_tex
def test_a_check_leaves_no_copy_of_the_paper(tmp_path, private_home):
    source = latex_papers.write(tmp_path / "source", latex_papers.source())
    (scratch := tmp_path / "scratch").mkdir()
    assert run("ps-anonymize", "--check", source, status=3, env={"TMPDIR": str(scratch), "PYTHONUTF8": "1"}).records
    assert not list(scratch.iterdir()) and not list(private_home.rglob("*.pdf"))


def leave_a_file_and_hang(record):
    import tempfile

    with open(record["told"], "w") as told:  # noqa: PTH123
        told.write(tempfile.mkdtemp())
    time.sleep(60)


@pytest.mark.real_workers
@pytest.mark.heavy
def test_a_killed_worker_leaves_no_temporary_files(tmp_path):
    (record,) = map_records(leave_a_file_and_hang, [{"told": str(tmp_path / "told")}], "test", timeout=3)
    assert record["error"]["code"] == "timeout"
    assert not os.path.exists((tmp_path / "told").read_text())  # noqa: PTH110


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_file_name_that_is_not_utf8(tmp_path):
    folder = tmp_path / os.fsdecode(b"r\xe9sum\xe9s")
    folder.mkdir()
    paper = shutil.copy(FULL_EXAMPLE, folder / os.fsdecode(b"caf\xe9.pdf"))
    scored = run("ps-score", paper, "--calibrate").stdout
    assert json.loads(scored)["pdf"] == str(paper)
    for name in ("a.jsonl", "a.csv", "a.xlsx"):
        run("ps-calibrate", "-o", folder / name, given=scored)
    assert run("ps-rerank", folder / "a.jsonl", "--query", "replay", "--out-dir", folder).records[0]["rank"] == 1
    assert run("ps-report", folder / "a.jsonl", "--out-dir", folder / "site").records[0]["papers"] == 1
    assert (folder / "site" / "thumbnails" / "1-1.jpg").is_file()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize("preamble", ["", r"\usepackage[latin1]{inputenc}"])
@latex_papers.needs_tex
def test_latex_as_windows_saves_it(tmp_path, encoding, preamble):
    files = latex_papers.source("Café Nets for Tides", preamble=preamble)
    files = {
        name: text.replace("\n", "\r\n").encode(encoding) if name.endswith(".tex") else text
        for name, text in files.items()
    }
    record = render_record({"source": str(latex_papers.write(tmp_path, files))})
    assert record["title"] == "Café Nets for Tides" and record["text"].startswith("# Café Nets for Tides")


def test_a_comment_in_another_encoding_does_not_decide_the_papers(tmp_path):
    files = latex_papers.source("Café Nets")
    files["paper.tex"] = "% コメント\n".encode("shift_jis") + files["paper.tex"].encode()
    assert open_document(latex_papers.write(tmp_path, files)).description()["title"] == "Café Nets"
    files["paper.tex"] = files["paper.tex"][2:]
    with pytest.raises(PaperError, match="save it as UTF-8"):
        open_document(latex_papers.write(tmp_path, files))


def test_letters_in_the_wrong_order_are_refused(tmp_path):
    papers = simulated.entrants(1)
    assert "Did you mean .xlsx" in run("ps-score", "-o", tmp_path / "a.xslx", given=papers, status=2).stderr
    assert "Did you mean title" in run("ps-score", "--map", "tilte=title", given=papers, status=2).stderr
