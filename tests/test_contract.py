"""What holds for every command. A new command fails here until it has an entry in USES."""

import csv
import gzip
import io
import json
import os
import select
import signal
import subprocess
import sys
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import click
import pytest
import simulated
from running import ROOT, SCRIPTS, environment, jsonl, run, save

from ps_tools.cli.reference import all_commands
from ps_tools.ranking.rubric import PROMPT


@dataclass
class Use:
    records: Callable[[], list]
    arguments: Callable = lambda folder, server: []
    per_paper: bool = True
    fits: bool = False
    gathers: bool = False
    """Needs all its input before it can start, but passes failed records on."""
    streams: bool = True


def papers():
    return [{name: record[name] for name in ("id", "text", "decision")} for record in simulated.corpus(6)]


def sectioned():
    return [paper | {"text": f"# Title\n\n## Introduction\n\n{paper['text'].strip()}"} for paper in papers()]


def fresh_folder(folder, server):
    return ["--out-dir", folder / f"out-{len(list(folder.glob('out-*')))}"]


def judging(folder, server):
    return ["--judge", "j", "--base-url", server.url]


def against_frozen(folder, server):
    side = folder.with_name(folder.name + "-frozen")
    side.mkdir(exist_ok=True)
    ratings = save(side / "ratings.jsonl", [rating | {"prompt": PROMPT} for rating in simulated.ratings(8)])
    return [
        "--ratings",
        ratings,
        "--papers",
        save(side / "papers.jsonl", simulated.entrants(8)),
        "--base-url",
        server.url,
    ]


def with_a_list(folder, server):
    listed = [{"title": "T 1", "venue": "a", "year": 2024, "decision": "accept"}]
    return ["--list", save(folder.with_name(folder.name + "-list.jsonl"), listed)]


# Starting workers is most of these tests' time. ps-anonymize, ps-render and ps-score run with several.
ONE_WORKER = ["--jobs", "1"]
USES = {
    "ps-anonymize": Use(papers),
    "ps-audit": Use(papers, lambda folder, server: ONE_WORKER, per_paper=False),
    "ps-render": Use(papers),
    "ps-score": Use(papers, lambda folder, server: ["--calibrate"]),
    "ps-calibrate": Use(lambda: simulated.scored(6, model="builtin-text")),
    "ps-eval": Use(lambda: simulated.scored(60), per_paper=False),
    "ps-judge": Use(lambda: simulated.entrants(8), judging, per_paper=False, gathers=True),
    "ps-pl-fit": Use(lambda: simulated.orderings(12, 3)[1], per_paper=False, fits=True),
    "ps-fuse": Use(lambda: simulated.ratings(8), per_paper=False),
    "ps-newcomer": Use(lambda: simulated.entrants(4, prefix="new"), against_frozen, per_paper=False, gathers=True),
    "ps-explain": Use(papers, lambda folder, server: ONE_WORKER),
    # These two estimate the cost of all their input before they pay.
    "ps-review": Use(
        papers, lambda folder, server: ["--reviewer", "r", "--base-url", server.url, *ONE_WORKER], streams=False
    ),
    "ps-revise": Use(
        sectioned, lambda folder, server: ["--editor", "e", "--base-url", server.url, "--rounds", "1"], streams=False
    ),
    "ps-rerank": Use(
        lambda: [{"id": f"p{n}", "query": "q", "score": n / 3, "p_accept": 1 / (n + 1)} for n in range(4)],
        per_paper=False,
        gathers=True,
    ),
    "ps-report": Use(lambda: simulated.ratings(8), fresh_folder, per_paper=False),
    "ps-split": Use(lambda: simulated.scored(20), per_paper=False, gathers=True),
    "ps-label": Use(
        lambda: [{"id": f"p{n}", "title": f"T {n}", "venue": "a", "year": 2024} for n in range(4)],
        with_a_list,
    ),
    "ps-train": Use(
        lambda: simulated.corpus(30), lambda *where: fresh_folder(*where) + ONE_WORKER, per_paper=False, fits=True
    ),
}
ALL_NAMES = [command.name for command in all_commands()]
WITHOUT_RECORDS = {"ps-digest", "ps-export", "ps-fetch", "ps-history"}
NAMES = [name for name in ALL_NAMES if name not in WITHOUT_RECORDS]
PER_PAPER = [name for name in NAMES if name in USES and USES[name].per_paper]
every_command = pytest.mark.parametrize("name", NAMES)
# For the slower tests: the quick run takes one command of each kind, and the heavy run takes the others.
ONE_OF_EACH_KIND = ("ps-score", "ps-eval", "ps-split")


def each_of(names):
    marked = [pytest.param(name, marks=() if name in ONE_OF_EACH_KIND else pytest.mark.heavy) for name in names]
    return pytest.mark.parametrize("name", marked)


per_paper_commands = pytest.mark.parametrize("name", PER_PAPER)
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX terminal, pipes and signals")
FAILED = {"id": "bad", "error": {"stage": "earlier", "code": "gone", "message": "already reported"}}


@pytest.fixture
def use(name, tmp_path, server):
    def call(*arguments, **options):
        return run(name, *USES[name].arguments(tmp_path, server), *arguments, **options)

    call.records = USES[name].records()
    call.start = lambda *arguments, **options: subprocess.Popen(
        [SCRIPTS / name, *USES[name].arguments(tmp_path, server), *arguments], env=environment(), **options
    )
    return call


def comparable(records):
    return [{key: value for key, value in record.items() if key not in ("out_dir", "sheet_row")} for record in records]


def test_every_command_is_installed_launched_and_tested():
    scripts = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    assert (
        set(ALL_NAMES)
        == set(scripts)
        == set(USES) | WITHOUT_RECORDS
        == {path.name for path in (ROOT / "bin").glob("ps-*")}
    )


@pytest.mark.parametrize("name", ALL_NAMES)
def test_help_has_an_example_and_loads_nothing_heavy(name):
    result = run(name, "--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert name in result.stdout.partition("Examples:")[2]
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in result.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"numpy", "scipy", "pymupdf", "rich", "PIL", "torch", "httpx", "transformers", "mineru"}


@every_command
def test_empty_input(name, use):
    result = use(status=2 if USES[name].fits else 0)
    assert result.stdout == ""


@each_of(NAMES)
def test_every_input_form_gives_the_same_output(name, use, tmp_path):
    expected = comparable(use(given=use.records).records)
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(jsonl(use.records).encode()))
    (tmp_path / "a.json").write_text(json.dumps(use.records, indent=1))
    with (tmp_path / "a.csv").open("w", newline="") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerows([["Exported list"], [], ["Paper ID", *(key.upper() for key in list(use.records[0])[1:])]])
        writer.writerows(
            ["; ".join(value) if isinstance(value, list) else value for value in record.values()]
            for record in use.records
        )
    assert expected
    for arguments in (["a.jsonl.gz"], ["a.json"], ["a.csv", "--map", f"{next(iter(use.records[0]))}=Paper ID"]):
        assert comparable(use(*arguments, cwd=tmp_path).records) == expected


@each_of(NAMES)
def test_output_forms(name, use, tmp_path):
    expected = use(given=use.records).records
    field = next(key for key, value in expected[0].items() if isinstance(value, str | int))
    assert use("--fields", field, given=use.records).records == [{field: record[field]} for record in expected]
    sheet = use("--format", "csv", "--fields", field, given=use.records).stdout
    assert list(csv.reader(io.StringIO(sheet))) == [[field], *([str(record[field])] for record in expected)]
    ordered = use("--fields", field, "--sort", f"-{field}", "--top", 2, given=use.records).records
    assert [record[field] for record in ordered] == sorted((record[field] for record in expected), reverse=True)[:2]
    assert "─" in use("--format", "table", given=use.records).stdout
    quiet = use("-o", tmp_path / "new" / "a.jsonl.gz", "--quiet", given=use.records)
    assert (quiet.stdout, quiet.stderr) == ("", "")
    written = gzip.decompress((tmp_path / "new" / "a.jsonl.gz").read_bytes()).splitlines()
    assert [json.loads(line)[field] for line in written] == [record[field] for record in expected]


@every_command
def test_refusals_leave_files_alone(name, use, tmp_path):
    paper, old = tmp_path / "paper.pdf", tmp_path / "old.jsonl"
    paper.write_text("precious")
    old.write_text("precious")
    assert "records" in use("-o", paper, given=use.records, status=2).stderr
    assert "absent.jsonl" in use("absent.jsonl", "-o", old, status=2).stderr
    cut = tmp_path / "cut.jsonl.gz"
    cut.write_bytes(gzip.compress(jsonl(use.records).encode())[:-20])
    assert "cut.jsonl.gz" in use(cut, "-o", old, status=2).stderr
    assert paper.read_text() == old.read_text() == "precious"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cut.jsonl.gz", "old.jsonl", "paper.pdf"]


@each_of(NAMES)
def test_a_file_is_never_replaced_by_less(name, use, tmp_path):
    path = save(tmp_path / "good.jsonl", use.records)
    before = path.read_bytes()
    use("-o", path, status=2)
    use("-o", path, given=[FAILED], status=2)
    assert path.read_bytes() == before
    backup = tmp_path / "good.jsonl~"
    use(path, "-o", path)
    after = [json.loads(line) for line in path.read_text().splitlines()]
    assert backup.exists() or all(any(old.items() <= new.items() for new in after) for old in use.records)
    path.write_bytes(before)
    assert "good.jsonl~" in use("-o", path, "--fields", "id", given=use.records).stderr
    assert backup.read_bytes() == before


@each_of(sorted(set(NAMES) - {"ps-report", "ps-train"}))  # those name a new folder each time
def test_a_rerun_onto_its_own_output_leaves_one_file(name, use, tmp_path):
    for _ in range(2):
        use("-o", tmp_path / "out" / "a.xlsx", given=use.records)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["a.xlsx"]


@pytest.mark.parametrize("command", all_commands(), ids=lambda command: command.name)
def test_a_repeated_option_accumulates_or_is_refused(command):
    for each in command.commands.values() if isinstance(command, click.Group) else [command]:
        for option in each.params:
            if (
                isinstance(option, click.Option)
                and not option.multiple
                and (option.secondary_opts or not option.is_flag)
            ):
                twice = (
                    [option.opts[0], *option.secondary_opts]
                    if option.is_flag
                    else [option.opts[0], "1", option.opts[-1], "2"]
                )
                with pytest.raises(click.UsageError, match="is given 2 times"):
                    each.make_context(each.name, twice)


@every_command
def test_an_unreadable_line_is_named(name, use, tmp_path):
    path = tmp_path / "in.jsonl"
    path.write_text(jsonl(use.records[:2]) + "{oops\n" + jsonl(use.records[2:]))
    goes_on = USES[name].per_paper or USES[name].gathers
    result = use(path, status=1 if goes_on else 2)
    assert "in.jsonl:3" in result.stderr
    assert len(result.records) == (len(use(given=use.records).records) + 1 if goes_on else 0)


@every_command
def test_failed_records_pass_through_or_are_counted(name, use):
    given = [use.records[0], FAILED, *use.records[1:]]
    if USES[name].per_paper or USES[name].gathers:
        result = use(given=given, status=1)
        assert FAILED in result.records
        use("--max-errors", "0.5", given=given, status=0)
    else:
        result = use(given=given)
        assert "1 failed" in result.stderr
    assert "already reported" not in result.stderr


@per_paper_commands
def test_order_unknown_fields_and_the_truth_are_kept(name, use):
    given = [record | {"mine": {"é": [1]}, "decision": "Accept (Poster)", "rating": 7} for record in use.records]
    result = use(given=given)
    assert result.stdout.isascii()
    kept = ("id", "decision", "rating") if name == "ps-anonymize" else ("id", "mine", "decision", "rating")
    assert [[record[key] for key in kept] for record in result.records] == [[r[key] for key in kept] for r in given]


@pytest.mark.parametrize("name", [name for name in PER_PAPER if name != "ps-anonymize"])
def test_paths_survive_moving_the_corpus(name, use, tmp_path):
    (tmp_path / "corpus").mkdir()
    if name == "ps-revise":  # It opens the source, which is not there.
        use = partial(use, "--max-errors", "1")
    source = save(tmp_path / "corpus" / "in.jsonl", [USES[name].records()[0] | {"source": "tex/a.tex"}])
    assert use(source).records[0]["source"] == str(tmp_path / "corpus" / "tex" / "a.tex")
    assert use("--root", tmp_path, given=source.read_text()).records[0]["source"] == str(tmp_path / "tex" / "a.tex")
    use(source, "-o", tmp_path / "corpus" / "results" / "out.jsonl")
    assert json.loads((tmp_path / "corpus" / "results" / "out.jsonl").read_text())["source"] == "../tex/a.tex"


@posix_only
@each_of(NAMES)
def test_a_terminal_on_stdin_gets_the_usage(name, use):
    controller, terminal = os.openpty()
    process = use.start(stdin=terminal, stderr=subprocess.PIPE)
    assert b"Usage:" in process.communicate(timeout=60)[1]
    os.close(controller)
    os.close(terminal)


@posix_only
@each_of(NAMES)
def test_a_closed_pipe_is_quiet(name, use):
    process = use.start("-q", stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process.stdout.close()
    assert process.communicate(jsonl(use.records).encode(), timeout=60)[1] == b""
    assert process.returncode == 0


@posix_only
@pytest.mark.parametrize("name", [name for name in PER_PAPER if USES[name].streams])
def test_a_record_comes_out_before_the_input_ends_and_ctrl_c_is_quiet(name, use):
    with use.start("-q", stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(jsonl(use.records[:1]).encode())
        process.stdin.flush()
        assert select.select([process.stdout], [], [], 60)[0]
        assert json.loads(process.stdout.readline())["id"] == use.records[0]["id"]
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert process.stderr.read() == b""


def test_what_a_library_prints_stays_off_stdout():
    script = """
import os
from ps_tools.cli.contract import command
from ps_tools.cli.tables.drawing import plain_table

@command("ps-noisy", examples=[])
def main(run):
    print("from Python")
    os.write(1, b"from C")
    run.write([{"id": "a"}], plain_table(["id"]))

main([])
"""
    done = subprocess.run([sys.executable, "-c", script], input="", capture_output=True, text=True)
    assert done.stdout == '{"id": "a"}\n'
    assert "from Python" in done.stderr and "from C" in done.stderr
