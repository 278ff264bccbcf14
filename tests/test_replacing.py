"""Replacing a file or a site loses nothing."""

import datetime
import json
import os
import random
import re
import shutil
import subprocess
import sys

import openpyxl
import pytest
import simulated
from running import ROOT, environment, jsonl, run, save

import ps_tools as ps
from ps_tools.records.writing import save_records

SUBMISSIONS = ROOT / "examples" / "submissions.csv"
PAPER = {"id": "a", "title": "Tides", "abstract": "We show that tides can be learned."}


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl", ".json.gz"])
def test_the_file_that_a_pipe_began_at_survives_every_slip_and_its_repetition(tmp_path, suffix):
    ps.read(SUBMISSIONS).save(path := tmp_path / f"m{suffix}")
    scored = run("ps-score", path).records
    versions = []
    for given, options in [(scored[:3], []), (scored[:2], []), (scored[:2], ["--fields", "id,p_calibrated"])]:
        versions.append(path.read_bytes())
        said = run("ps-calibrate", "-o", path, *options, given=given).stderr
        assert said.count("is kept as") == 1
        assert "kept" not in run("ps-calibrate", "-o", path, *options, given=given).stderr
    assert [(tmp_path / f"m{suffix}{end}").read_bytes() for end in ("~", ".~2~", ".~3~")] == versions
    assert len(list(tmp_path.iterdir())) == 4


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl"])
def test_adding_to_a_file_and_scoring_it_again_need_no_backup(tmp_path, suffix):
    path = tmp_path / f"m{suffix}"
    ps.read([PAPER, PAPER | {"id": "b", "title": "Moons"}]).save(path)
    run("ps-score", path, "-o", path)
    for rate in (0.2, 0.3):
        run("ps-score", path, "--base-rate", rate, "--sort", "-id", "-o", path)
    assert [each.name for each in tmp_path.iterdir()] == [path.name]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("linked.jsonl", json.dumps(PAPER | {"abstract": PAPER["abstract"] + " See https://example.org/a."})),
        ("broken.jsonl", json.dumps(PAPER) + "\n{oops"),
        ("paid.jsonl", json.dumps(PAPER | {"model": "paid", "predicted_rating": 7})),
        ("titled.csv", "Our venue\nid,abstract\n1,We show tides.\n"),
    ],
)
def test_what_scoring_does_not_carry_over_is_kept(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    run("ps-score", name, "-o", f"./{name}", cwd=tmp_path, status=None)
    assert (tmp_path / f"{name}~").read_text() == content


def test_a_note_typed_over_a_score_is_kept_and_a_mended_row_needs_no_backup(tmp_path):
    (given := tmp_path / "in.csv").write_text(f"id,abstract\n1,{simulated.ABSTRACT}\n2,\n")
    run("ps-score", given, "-o", path := tmp_path / "out.csv", status=1)
    given.write_text(f"id,abstract\n1,{simulated.ABSTRACT}\n2,{simulated.ABSTRACT}\n")
    assert "kept as" not in run("ps-score", given, "-o", path).stderr
    path.write_text(re.sub(",accept,|,reject,", ",ask Ann first,", path.read_text("utf-8")), "utf-8")
    run("ps-score", given, "-o", path)
    assert "ask Ann first" in (tmp_path / "out.csv~").read_text("utf-8")


def test_orderings_survive_their_ratings(tmp_path):
    path = save(tmp_path / "o.jsonl", simulated.orderings(12, 3)[1])
    path.chmod(0o600)
    before = path.read_bytes()
    run("ps-fuse", "-o", path, given=run("ps-pl-fit", path).stdout)
    assert (tmp_path / "o.jsonl~").read_bytes() == before
    assert (tmp_path / "o.jsonl~").stat().st_mode == path.stat().st_mode


@pytest.mark.parametrize("state", ["visible", "hidden"])
def test_a_worksheet_that_was_added_to_our_own_workbook_survives(tmp_path, state):
    run("ps-score", SUBMISSIONS, "-o", path := tmp_path / "b.xlsx")
    book = openpyxl.load_workbook(path)
    book.create_sheet("Reviewers").append(["Quillon Placeholder"])
    book["Reviewers"].sheet_state = state
    book.save(path)
    before = path.read_bytes()
    run("ps-calibrate", "-o", path, given=run("ps-score", path).stdout)
    assert (tmp_path / "b.xlsx~").read_bytes() == before


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".xlsx"])
def test_a_backup_is_made_exactly_when_something_would_be_lost(tmp_path, suffix):
    rng = random.Random(0)
    for trial in range(40):
        key = rng.choice(["id", "title"])
        old = [{key: f"p{n}", "year": 2020 + n, "note": rng.choice("xyz")} for n in range(4)]
        new = [record | {"more": 1} for record in rng.sample(old, 4)]
        victim = rng.choice(new)
        change = rng.choice(["none", "row", "field", "value"])
        if change == "row":
            new.remove(victim)
        elif change == "field":
            del victim["note"]
        elif change == "value":
            victim["note"] = "other"
        save_records(old, path := tmp_path / f"{trial}{suffix}")
        save_records(new, path)
        assert path.with_name(f"{path.name}~").exists() == (change != "none")


def test_own_cells_keep_their_links_and_number_formats_through_a_pipe(tmp_path):
    book = openpyxl.Workbook()
    book.active.append([])
    book.active.append([None, "id", "abstract", "Forum", "Share", "Due", "Fee", "Code"])
    book.active.append([None, 7, PAPER["abstract"], "open", 0.25, datetime.date(2026, 1, 31), 12.5, "=no formula"])
    book.active["H3"].data_type = "s"
    book.active["D3"].hyperlink = "https://example.org/forum?id=7&x=1#top"
    formats = {"B3": "000", "E3": "0%", "F3": "d mmm yyyy", "G3": '#,##0.00 "€"'}
    for place, code in formats.items():
        book.active[place].number_format = code
    book.save(tmp_path / "in.xlsx")
    run("ps-calibrate", "-o", tmp_path / "once.xlsx", given=run("ps-score", tmp_path / "in.xlsx").stdout)
    run("ps-score", tmp_path / "once.xlsx", "-o", tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    link = sheet["D2"].hyperlink
    assert (sheet["D2"].value, link.target, link.location) == ("open", "https://example.org/forum?id=7&x=1", "top")
    assert {place: sheet[place.replace("3", "2")].number_format for place in formats} == formats
    assert (sheet["E2"].value, sheet["H2"].data_type) == (0.25, "s")


def test_a_link_that_a_formula_makes_is_kept(tmp_path):
    from xlsxwriter import Workbook

    with Workbook(tmp_path / "in.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "Forum"])
        sheet.write(1, 0, "a")
        sheet.write_formula(1, 1, '=HYPERLINK("https://example.org/a","open")', None, "open")
    ps.read(tmp_path / "in.xlsx").save(tmp_path / "out.xlsx")
    cell = openpyxl.load_workbook(tmp_path / "out.xlsx").active["B2"]
    assert (cell.value, cell.hyperlink.target) == ("open", "https://example.org/a")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")  # noqa: PTH110
def test_a_full_disk_under_a_workbook_is_a_message(tmp_path):
    (tmp_path / "a.xlsx").symlink_to("/dev/full")
    assert "No space" in run("ps-score", "-o", tmp_path / "a.xlsx", given=[PAPER], status=2).stderr


# Dies at the nth change to a file, as under SIGKILL.
DYING = """
import os, sys
from pathlib import Path
from ps_tools.report.publishing import publish
left = int(sys.argv[3])
def die(event, _):
    global left
    if event in ("open", "os.remove", "os.rename", "os.link", "os.mkdir", "os.rmdir") and (left := left - 1) < 0:
        os._exit(9)
sys.addaudithook(die)
publish(Path(sys.argv[1]), Path(sys.argv[2]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs folders that can be exchanged")
def test_a_site_is_the_old_one_or_the_new_one_wherever_the_run_dies(tmp_path):
    from ps_tools.report.publishing import publish

    for version, names in (("old", ["index.html", "a.csv", "d/1.js"]), ("new", ["index.html", "b.csv", "d/1.js"])):
        (tmp_path / version / "d").mkdir(parents=True)
        for name in names:
            (tmp_path / version / name).write_text(version)
    site, seen = tmp_path / "site", []
    for step in range(0, 1000, 3):
        shutil.rmtree(site, ignore_errors=True)
        publish(tmp_path / "old", site)
        (site / "CNAME").write_text("mine")
        done = subprocess.run([sys.executable, "-c", DYING, tmp_path / "new", site, str(step)], env=environment())
        files = files_in(site)
        assert files.pop("CNAME") == b"mine" and files.pop(".ps-report")
        seen.append([files_in(tmp_path / "old"), files_in(tmp_path / "new")].index(files))
        if done.returncode == 0:
            break
    assert seen == sorted(seen) and seen[0] == 0 and seen[-1] == 1


@pytest.mark.heavy
def test_a_site_in_the_working_folder_is_replaced_in_place(tmp_path):
    for given in (simulated.ratings(3), simulated.scored(3)):
        folder = tmp_path.stat().st_ino
        run("ps-report", "--out-dir", ".", given=jsonl(given), cwd=tmp_path)
    assert tmp_path.stat().st_ino == folder and not (tmp_path / "leaderboard.csv").exists()
