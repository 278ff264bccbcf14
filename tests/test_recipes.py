"""The recipes: what they make again and what they leave alone, whatever the paths are called."""

import csv
import gzip
import json
import os
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
import simulated
from judge_server import completion
from running import ROOT, environment, make, save
from services import LOGIN, OpenReview

import ps_tools as ps
from ps_tools.models.calibration import MIN_PER_CLASS

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs make")

ODD = "Ann's (new) [v2], R&D"
# Stands in for every command where only the recipe's logic is tested: it notes its arguments and makes its outputs.
STAND_IN = r"""#!/bin/sh
name=${0##*/}
(IFS='|'; printf '%s\n' "$name|$*") >> calls
case " $* " in *" --help "* | *" --dry-run "*) exit ;; esac
put() { mkdir -p "$(dirname "$1")" && printf '%s\n' "$2" | case $1 in *.gz) gzip ;; *) cat ;; esac > "$1"; }
[ $name != ps-export ] || put "$2" model
content={}
for word; do
    case $name$before in
        *--year) content="{\"year\": $word}" ;;
        *--ratios) content=$word ;;
        *-o) put "$word" "$content" ;;
        ps-train--out-dir) put "$word/card.json" $$ ;;
    esac
    before=$word
done
"""


def read(path):
    content = path.read_bytes()
    return list(map(json.loads, (gzip.decompress(content) if path.suffix == ".gz" else content).splitlines()))


def snapshot(folder):
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.rglob("*") if path.is_file()}


def long_ago(path):
    os.utime(path, (1e9, 1e9))
    return path


class Checkout:
    """The recipes with stand-ins for the commands. The checkout, the current folder and WORK have awkward names."""

    def __init__(self, folder):
        self.root, self.here = folder / f"{ODD} checkout", folder / ODD
        self.work = self.here / f"{ODD} work"
        shutil.copytree(ROOT / "recipes", self.root / "recipes")
        (self.root / "bin").mkdir()
        (self.root / ".venv").mkdir()
        self.here.mkdir()
        (self.root / "stand-in").write_text(STAND_IN)
        (self.root / "stand-in").chmod(0o755)
        for command in (ROOT / "bin").iterdir():
            (self.root / "bin" / command.name).symlink_to("../stand-in")

    def file(self, name, content="one"):
        path = self.here / f"{ODD} inputs" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
        return long_ago(path)

    def make(self, recipe, *flags, status=0, **settings):
        """The commands that ran, less `ps-`."""
        settings = {"OUT" if recipe == "laptop" else "WORK": self.work} | settings
        command = ["make", "-f", self.root / "recipes" / f"{recipe}.mk", *flags]
        command += [f"{name}={value}" for name, value in settings.items()]
        (self.here / "calls").write_text("")
        self.done = subprocess.run(command, cwd=self.here, env=environment(), capture_output=True, text=True)
        assert self.done.returncode == status and (status or "warning" not in self.done.stderr), self.done.stderr
        self.calls = [line.split("|") for line in (self.here / "calls").read_text().splitlines()]
        return " ".join(call[0].removeprefix("ps-") for call in self.calls)

    def arguments(self, name):
        return [call[1:] for call in self.calls if call[0] == name]


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


@pytest.fixture
def settings(checkout):
    papers = checkout.file("papers.jsonl")
    texts = ("2018-2023-texts", "2024-texts-1", "2024-texts-2", "2024-2025-leaky-texts", "2025-2026-leaky-texts")
    for name in (*texts, "abstracts"):
        checkout.file(f"iclr-{name}.jsonl.gz")
    model = checkout.file(f"{ODD} model/model.safetensors").parent
    return {
        "rank": {"PAPERS": papers, "JUDGES": "a/one b:two"},
        "cascade": {"PAPERS": papers, "CHEAP": "a/one", "EXPENSIVE": "b:two"},
        "iclr": {"PAPERS": papers, "LABELS": checkout.file("labels.csv"), "BASE": model},
        "arxiv": {"MONTHS": "2401 2402", "VENUES": "acl icml"},
        "table3": {"TEST": papers, "VALIDATION": checkout.file("validation.jsonl"), "MODELS": "local api:a/b@text"},
        "laptop": {"MODEL": model, "CHECK": papers},
        "builtin": {"CORPUS": papers.parent},
    }


@pytest.mark.parametrize("recipe", ["rank", "cascade", "iclr", "arxiv", "table3", "laptop", "builtin"])
def test_awkward_paths_arrive_whole_and_nothing_is_done_twice(checkout, settings, recipe):
    assert not checkout.make(recipe, "--dry-run", **settings[recipe])
    assert "ps-" in checkout.done.stdout and not checkout.work.exists()
    assert checkout.make(recipe, "-j2", **settings[recipe])
    paths = [word for call in checkout.calls for word in call if "Ann" in word or "R&D" in word]
    assert paths and all(word.startswith(str(checkout.here)) and word.count(ODD) > 1 for word in paths)
    assert {path.name for path in checkout.here.iterdir()} == {"calls", f"{ODD} inputs", f"{ODD} work"}
    before = snapshot(checkout.work)
    # table3.mk shows its table again.
    assert checkout.make(recipe, **settings[recipe]) == ("eval" if recipe == "table3" else "")
    assert recipe == "table3" or "Nothing to be done" in checkout.done.stdout
    assert snapshot(checkout.work) == before


RESCORE = "score calibrate score calibrate eval eval split calibrate eval eval"
MEASURE = f"split {RESCORE}"


@pytest.mark.parametrize(
    ("recipe", "changes"),
    [
        (
            "rank",
            [
                ({"JUDGES": "b:two"}, "fuse report"),
                ({"JUDGES": "b:two c b:two"}, "judge pl-fit fuse report"),
                ({"FUSE_FLAGS": "--weight c=2"}, "fuse report"),
                ({"REPORT_FLAGS": "--title Ours"}, "report"),
                ({"JUDGE_FLAGS": "--concurrency 2 --rate=9"}, ""),
                ({"JUDGE_FLAGS": "--max-cost 9"}, "judge pl-fit judge pl-fit fuse report"),
                ({"ROUNDS": 5}, "judge pl-fit judge pl-fit fuse report"),
                ({"ROUNDS": 4}, "fuse report"),
                ("papers.jsonl", "judge pl-fit judge pl-fit fuse report"),
            ],
        ),
        (
            "cascade",
            [
                ({"BAND": "10:50"}, "judge pl-fit fuse"),
                ({"EXPENSIVE": "c"}, "judge pl-fit fuse"),
                ({"CHEAP": "d"}, "judge pl-fit judge pl-fit fuse"),
                ("papers.jsonl", "judge pl-fit judge pl-fit fuse"),
            ],
        ),
        (
            "iclr",
            [
                ({"LAUNCH": "nice", "RENDER_FLAGS": "--jobs 2 --cluster 'a b.json'", "TRAIN_FLAGS": "-j2"}, ""),
                ({"AUDIT_FLAGS": "--allow failed"}, "audit"),
                ({"TRAIN_FLAGS": "--lr 1e-5"}, f"train {RESCORE}"),
                ({"TRAIN_FLAGS": ""}, RESCORE),
                ({"SPLIT_FLAGS": "--ratios 2,1,1"}, f"split split split train {MEASURE}"),
                # The stand-ins write the same corpus again, which trains nothing.
                ({"RENDER_FLAGS": "--preview"}, f"render audit split split {MEASURE}"),
                ("labels.csv", f"split split anonymize render audit split split {MEASURE}"),
                (f"{ODD} model/model.safetensors", f"train {RESCORE}"),
            ],
        ),
        (
            "arxiv",
            [
                ({"YES": 1}, ""),
                ({"MONTHS": "2401"}, f"audit split split {MEASURE}"),
                ({"VENUES": "acl"}, f"label anonymize label render audit split split {MEASURE}"),
            ],
        ),
        (
            "table3",
            [
                ({"MODELS": "api:a/b@text local other"}, "score eval eval"),
                ("validation.jsonl", "score calibrate score eval eval"),
                ({"VALIDATION": ""}, "score eval eval"),
                ("papers.jsonl", "score score score eval eval"),
            ],
        ),
        (
            "laptop",
            [
                ({"NAME": "a.gguf"}, "export"),
                ({"QUANT": "q8_0"}, "export"),
                ("papers.jsonl", "export"),
                (f"{ODD} model/model.safetensors", "export"),
            ],
        ),
        ("builtin", [("iclr-abstracts.jsonl.gz", "train train"), ("papers.jsonl", "")]),
    ],
)
def test_a_change_repeats_only_the_steps_that_it_affects(checkout, settings, recipe, changes):
    """A name is that of an input, which gets other content of the same size and time."""
    checkout.make(recipe, **settings[recipe])
    trained = len(checkout.arguments("ps-train"))
    for change, steps in changes:
        if isinstance(change, str):
            checkout.file(change, "two")
        else:
            settings[recipe] |= change
        assert Counter(checkout.make(recipe, **settings[recipe]).split()) == Counter(steps.split()), change
        trained += len(checkout.arguments("ps-train"))
    assert len(list(checkout.work.rglob("card.json"))) == trained


def test_folders_huge_files_patterns_and_files_in_flags_are_watched(checkout):
    folder = checkout.file("pdfs/a.pdf").parent
    huge = checkout.file("huge.jsonl")
    os.truncate(huge, 2**30)
    for name in ("a.jsonl", "b.jsonl"):
        (checkout.here / name).write_text(name)
    for papers, change in [
        (folder, lambda: checkout.file("pdfs/b.pdf")),
        (huge, lambda: long_ago(huge)),
        ("a.jsonl b.jsonl", lambda: (checkout.here / "b.jsonl").write_text("other")),
        ("[a-c].json*", lambda: (checkout.here / "c.jsonl").write_text("new")),
    ]:
        given = {"PAPERS": papers, "JUDGES": "a", "WORK": folder / "work", "FUSE_FLAGS": "--mass-submission b.jsonl"}
        assert checkout.make("rank", **given) and not checkout.make("rank", **given)
        change()
        assert checkout.make("rank", **given) == "judge pl-fit fuse report"
    assert checkout.arguments("ps-judge")[0][:3] == ["a.jsonl", "b.jsonl", "c.jsonl"]
    checkout.make("rank", **given | {"PAPERS": "a.jsonl"})
    (checkout.here / "b.jsonl").write_text("a third")
    assert checkout.make("rank", **given | {"PAPERS": "a.jsonl"}) == "fuse report"


def test_a_pdf_that_a_record_names_is_watched(checkout):
    paper, given = checkout.file("pdfs/é.pdf"), {"PAPERS": checkout.file("corpus.jsonl")}
    checkout.make("iclr", **given)
    fetched = Path(checkout.here, checkout.work, "local.fetched.jsonl.gz")
    made = fetched.stat().st_mtime_ns
    fetched.write_bytes(gzip.compress(json.dumps({"pdf": os.path.relpath(paper, fetched.parent)}).encode()))
    os.utime(fetched, ns=(made, made))
    assert not checkout.make("iclr", **given)
    paper.write_text("an older version")
    long_ago(paper)
    assert checkout.make("iclr", **given).startswith("anonymize render")
    assert not checkout.make("iclr", **given)


def test_a_year_is_fetched_once_even_in_a_folder_with_no_stamps(checkout):
    def fetches(*flags, **given):
        return checkout.make("rank", *flags, JUDGES="a", **given).count("fetch")

    assert fetches(YEAR=2026) == 1
    shutil.rmtree(checkout.work / ".settings")
    assert fetches(YEAR=2026) == fetches("-B", YEAR=2026, FETCH_FLAGS="--reviews") == 0
    assert checkout.make("rank", JUDGES="a", YEAR=2026, SAMPLE=0.5) == "split judge pl-fit fuse report"
    assert fetches(YEAR=2025) == 1 and read(checkout.work / "fetched.jsonl") == [{"year": 2025}]
    assert fetches(YEAR=2026) == 0 and read(checkout.work / "fetched.jsonl") == [{"year": 2026}]


def test_a_model_in_a_folder_with_no_stamps_is_kept(checkout):
    checkout.make("iclr", YEAR=2025)
    shutil.rmtree(checkout.work / ".settings")
    (checkout.work / "linear-text" / "model.key").unlink()
    assert not {"fetch", "anonymize", "render", "train"} & set(checkout.make("iclr", YEAR=2025).split())
    assert not checkout.make("iclr", YEAR=2025)
    assert "train" in checkout.make("iclr", YEAR=2025, TRAIN_FLAGS="--seed 1")


@pytest.mark.parametrize(
    ("recipe", "flags"),
    [
        ("rank", {"JUDGE_FLAGS": "--log my.log --rounds=2 --max-errors 0.5"}),
        ("table3", {"API_FLAGS": "--log my.log --view abstract --max-errors 0.5", "SCORE_FLAGS": "--max-errors 0"}),
        ("laptop", {"EXPORT_FLAGS": "--quant q8_0"}),
        ("arxiv", {"FETCH_FLAGS": "--max-errors 0", "LIST_FLAGS": "--out-dir lists"}),
        (
            "iclr",
            {
                "RENDER_FLAGS": "--out-dir files --max-errors 0.5 --view text",
                "SPLIT_FLAGS": "--balance-by none --min-per-class 1,1,1",
                "TRAIN_FLAGS": "--view abstract --format jsonl",
            },
        ),
    ],
)
def test_the_users_option_takes_the_place_of_the_recipes(checkout, settings, recipe, flags):
    checkout.make(recipe, **settings[recipe], **flags)
    for call in checkout.calls:
        options = [word.partition("=")[0] for word in call if word.startswith("--") and word != "--list"]
        assert len(options) == len(set(options)), call
    assert all(any(typed in " ".join(call) for call in checkout.calls) for typed in flags.values())


def test_anonymizing_gets_only_the_flags_that_it_knows(checkout):
    flags = "--engine mineru --tier=flash --view panel --preview --timeout 9"
    assert checkout.make("iclr", YEAR=2025, VIEW="pages", RENDER_FLAGS=flags).startswith("render fetch anonymize")
    (anonymize,) = checkout.arguments("ps-anonymize")
    assert [word for word in anonymize if word.startswith("--")] == ["--out-dir", "--max-errors", "--timeout"]
    assert "--view=pages" in checkout.arguments("ps-render")[1] and flags in " ".join(
        checkout.arguments("ps-render")[1]
    )
    assert f"10,{MIN_PER_CLASS},1" in checkout.arguments("ps-split")[0]


def test_what_make_cannot_name_is_refused(checkout, settings):
    (checkout.here / "run 2").mkdir()
    for change, message in [
        ({"WORK": "50%"}, "cannot name a file with %"),
        ({"WORK": "a:b"}, "cannot name a file with :"),
        ({"WORK": "run [2]"}, "would take run [2] for run 2"),
        ({"PAPERS": "a & b.jsonl"}, "PAPERS: no such file or folder: a & b.jsonl"),
    ]:
        assert not checkout.make("rank", status=2, **settings["rank"] | change)
        assert message in checkout.done.stderr


def test_ranking_follows_its_papers_and_judges_and_pays_once(server, tmp_path):
    first = save(tmp_path / f"{ODD}.jsonl", simulated.entrants(12))
    older = long_ago(save(tmp_path / "older.jsonl", simulated.entrants(6, "q")))
    work = tmp_path / ODD

    def rank(papers, judges, flags=""):
        given = [f"PAPERS={papers}", f"JUDGES={judges}", f"JUDGE_FLAGS=--base-url {server.url} {flags}"]
        return make("rank.mk", "-j2", "ROUNDS=2", f"WORK={work}", *given).stdout

    def result():
        fused = read(work / "fused.jsonl")
        return len(fused), {judge for rating in fused for judge in rating["judges"]}

    assert json.loads(rank(first, "a/b", "--dry-run"))["calls"] == 4 and not work.exists()
    rank(first, "a/b")
    assert (work / "a_b.log.jsonl").exists() and len(server.requests) == 4
    rank(first, "a:b a/b")
    assert result() == (12, {"a/b", "a:b"}) and len(server.requests) == 8
    rank(first, "a:b")
    assert result() == (12, {"a:b"}) and len(server.requests) == 8
    before = snapshot(work)
    assert json.loads(rank(older, "a:b", "--dry-run"))["calls"] == 2 and snapshot(work) == before
    rank(older, "a:b")
    assert result() == (6, {"a:b"})


def test_years_have_tournaments_of_their_own_and_one_site(server, tmp_path):
    years = {2025: simulated.entrants(12), 2026: simulated.entrants(18, "q")}
    papers = [
        paper | {"year": year, "decision": "accept" if number >= 8 else "reject"}
        for year, own in years.items()
        for number, paper in enumerate(own)
    ]
    given = [f"PAPERS={save(tmp_path / f'{ODD}.jsonl', papers)}", "JUDGES=a b", f"JUDGE_FLAGS=--base-url {server.url}"]
    make("rank.mk", "YEAR=2025", *given, cwd=tmp_path)
    estimates = make("rank.mk", "YEAR=2025 2026", *given, f"{given[-1]} --dry-run", cwd=tmp_path).stdout
    assert [json.loads(line)["calls"] for line in estimates.splitlines()] == [0, 0, 12, 12]
    make("rank.mk", "-j2", "YEAR=2025 2026", *given, cwd=tmp_path)
    assert len(server.requests) == 2 * 4 * (2 + 3)
    for year, own in years.items():
        assert {each["id"] for each in read(tmp_path / f"work/rank-{year}/fused.jsonl")} == {each["id"] for each in own}
    site = tmp_path / "work/rank/site"
    costs = {(row["year"], row["judge"]): float(row["cost"]) for row in ps.read(site / "costs.csv")}
    assert costs == pytest.approx({(2025, "a"): 0.08, (2025, "b"): 0.08, (2026, "a"): 0.12, (2026, "b"): 0.12})
    rows = list(csv.DictReader((site / "validity.csv").read_text("utf-8-sig").splitlines()))
    assert rows and all(float(row["auc"]) > 0.9 for row in rows)


def test_a_cascade_whose_cheap_judge_hits_its_cap_buys_no_band_and_a_moved_band_reuses_batches(server, tmp_path):
    given = [f"PAPERS={save(tmp_path / 'papers.jsonl', simulated.entrants(60))}", "CHEAP=cheap", "EXPENSIVE=dear"]
    flags = f"JUDGE_FLAGS=--base-url {server.url}"
    make("cascade.mk", *given, f"{flags} --max-cost 0.25", cwd=tmp_path, status=2)
    assert {request["model"] for request in server.requests} == {"cheap"}
    make("cascade.mk", *given, flags, cwd=tmp_path)
    assert len(server.requests) == 40 + 12
    make("cascade.mk", *given, flags, "BAND=25:65", cwd=tmp_path)
    assert len(server.requests) <= 40 + 12 + 6


def test_a_dry_run_estimates_the_expensive_judge_once_the_cheap_one_is_done(checkout, settings):
    def estimates(**change):
        before = snapshot(checkout.work)
        ran = checkout.make("cascade", **settings["cascade"] | change, JUDGE_FLAGS="--dry-run")
        assert snapshot(checkout.work) == before
        assert ("no estimate for b:two" in checkout.done.stderr) == (ran == "judge")
        return ran

    assert estimates() == "judge"
    checkout.make("cascade", **settings["cascade"])
    assert estimates(BAND="0:50") == "judge judge"
    assert estimates(ROUNDS=9) == "judge"


@pytest.mark.parametrize("flags", ["RENDER_FLAGS=--engine typo", "TRAIN_FLAGS=--typo"])
def test_a_wrong_flag_stops_the_recipe_before_the_fetch(tmp_path, monkeypatch, flags):
    with OpenReview() as site:
        for name, value in LOGIN.items():
            monkeypatch.setenv(name, value)
        done = make("iclr.mk", "YEAR=2025", f"FETCH_FLAGS=--base-url {site.url}", flags, cwd=tmp_path, status=2)
        assert "typo" in done.stderr and not site.requests


def test_a_local_corpus_is_measured_or_refused_before_rendering(tmp_path):
    # A split that the papers bring must not put training papers into the test.
    records = [
        record | {"title": f"Study {number}", "split": "test"}
        for number, record in enumerate(simulated.corpus(72, ending=simulated.RESEARCH))
    ]
    work = tmp_path / ODD
    given = [f"PAPERS={save(tmp_path / f'{ODD}.jsonl', records)}", f"WORK={work}", "RENDER_FLAGS=--jobs 1"]
    refusal = make("iclr.mk", *given, status=2).stderr
    assert "validation needs at least 10 accepted and 10 rejected" in refusal and "about 400 papers" in refusal
    assert not list(work.glob("*.anonymized.*"))
    make("iclr.mk", "-j2", *given, "SPLIT_FLAGS=" + re.search(r"(--ratios \S+) would do", refusal)[1])
    corpus, tested = read(work / "text/corpus.jsonl.gz"), read(work / "linear-text/test.scored.jsonl.gz")
    assert [record["id"] for record in tested] == [record["id"] for record in corpus if record["split"] == "test"]
    assert 0 < len(tested) < 10 and read(work / "linear-text/results.jsonl")[0]["ece"] is not None


def test_table_3_compares_linear_and_prompted_models_with_the_first(server, tmp_path):
    test, validation = (save(tmp_path / f"{seed}.jsonl", simulated.corpus(24, seed=seed)) for seed in (1, 2))
    server.always = lambda request: (
        200,
        completion(f"\\boxed{{{len(request['messages'][-1]['content']) % 10 + 1},Reject}}"),
    )
    settings = [f"TEST={test}", f"VALIDATION={validation}", f"API_FLAGS=--base-url {server.url}"]
    settings.append("MODELS=builtin-text builtin-abstract api:org/m:free@abstract")
    estimates = make("table3.mk", *settings, f"{settings[2]} --dry-run", cwd=tmp_path).stdout.splitlines()
    assert [json.loads(line)["calls"] for line in estimates] == [24, 24]
    assert not server.requests and not (tmp_path / "work").exists()
    shown = make("table3.mk", *settings, cwd=tmp_path).stdout
    results = [json.loads(line) for line in (tmp_path / "work/table3/table3.jsonl").read_text().splitlines()]
    assert {result["model"]: len(result["against"]) for result in results} == {
        "api:org/m:free:abstract": 1,
        "builtin-abstract": 1,
        "builtin-text": 0,
    }
    assert results[1]["against"][0]["auc_delta"] == pytest.approx(results[1]["auc"] - results[2]["auc"])
    assert shown.count("over builtin-text") == 2 and f"{100 * results[2]['accuracy']:.1f}" in shown
    assert "ps-score" not in make("table3.mk", *settings, cwd=tmp_path).stdout
    asked_before, settings[2] = len(server.requests), f"{settings[2]} --reasoning 'high'"
    assert "--model 'builtin" not in make("table3.mk", *settings, cwd=tmp_path).stdout
    assert len(server.requests) == 2 * asked_before
