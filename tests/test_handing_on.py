"""What is made to be handed on holds no identity: a name is planted everywhere, and every byte is searched."""

import csv
import gzip
import shutil
import zipfile

import pytest
import simulated
from running import run, save

import ps_tools as ps
from ps_tools.papers.aliases import may_identify
from ps_tools.records.fields import KNOWN_FIELDS

NAME = "Ilse Varnholm"
CLEAN = "We show that tides can be learned from few samples. The method is simple to state and performs well."
ROW = {
    "Paper ID": "7",
    "Title": f"Tide Nets, by {NAME}",
    "Abstract": f"{CLEAN} The data were gathered by {NAME}.",
    "TL;DR": f"{NAME} shows it.",
    "Author First Name": "Ilse",
    "Author Last Name": "Varnholm",
    "Contact Email": "ilse@varnholm.example.org",
    "Files": "Varnholm_Ilse_final.pdf",
    "Notes on Varnholm": f"Ask {NAME}",
    "link": "https://varnholm.example.org/tides",
    "Decision": "Reject (Varnholm)",
    "Rating": "4.5",
    "Year": "2024",
    "Venue": "Varnholm Workshop",
}


def all_bytes(*paths):
    """Every file's name and content, unpacked."""
    for path in (each for top in paths for each in [top, *top.rglob("*")] if each.is_file()):
        yield path.name.encode()
        if zipfile.is_zipfile(path):
            archive = zipfile.ZipFile(path)
            yield from map(archive.read, archive.namelist())
        else:
            yield gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def leaks(*paths, names=("varnholm", "ilse")):
    text = b"\n".join(all_bytes(*paths)).lower()
    return [text[max(0, at - 60) : at + 40] for name in names if (at := text.find(name.encode())) >= 0]


@pytest.fixture
def sheet(tmp_path):
    with (tmp_path / "Varnholm.csv").open("w", newline="") as file:
        rows = csv.DictWriter(file, ROW)
        rows.writeheader()
        rows.writerows([ROW, ROW | {"Paper ID": "8", "Decision": "Oral"}, ROW | {"Paper ID": "9", "Abstract": ""}])
    return tmp_path / "Varnholm.csv"


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl", ".json.gz"])
def test_an_anonymized_sheet_keeps_its_facts_and_no_cell(sheet, tmp_path, suffix):
    run("ps-anonymize", sheet, "-o", out := tmp_path / f"anon{suffix}", status=1)
    assert not leaks(out)
    first, second, failed = ps.read(out)
    assert [first[name] for name in ("id", "abstract", "rating", "year")] == ["7", CLEAN, 4.5, 2024]
    assert second["decision"] == "Oral" and failed["error"]
    assert ps.evaluate(ps.score(out))[0]["n"] == 2
    assert ps.score(out)[0]["log_odds"] == ps.score(sheet)[0]["log_odds"]


def test_no_field_of_a_record_carries_a_name_through(tmp_path):
    base = {"id": "a", "authors": [NAME], "abstract": CLEAN}
    fields = [*(KNOWN_FIELDS - {"authors"}), "sheet_row", "mine", NAME]
    given = [base | {field: value} for field in fields for value in (f"By {NAME}", [NAME], {NAME: NAME})]
    run("ps-anonymize", "-o", tmp_path / "out.jsonl", "--max-errors", 1, given=given)
    assert not leaks(tmp_path / "out.jsonl")


@pytest.fixture
def folder(tmp_path):
    """A paper named after its author, one that does not say who wrote it, one that cannot be read, and a plain one."""
    (subs := tmp_path / "subs").mkdir()
    simulated.write_paper(subs / "placeholder_final.pdf")
    simulated.write_paper(subs / "Varnholm_Ilse_final.pdf", authors=False, seed=1)
    (subs / "Ilse Varnholm v2.pdf").write_text("no PDF")
    shutil.copy(subs / "placeholder_final.pdf", subs / "orchard-17.pdf")
    return tmp_path


def test_a_telling_file_name_is_no_id_of_what_is_anonymized(folder):
    done = run("ps-anonymize", "subs", "--out-dir", "out", "-o", "out/all.jsonl", cwd=folder, status=1)
    assert not leaks(folder / "out", names=("varnholm", "ilse ", "placeholder"))
    ids = [record["id"] for record in ps.read(folder / "out" / "all.jsonl")]
    assert len(set(ids)) == 4 and "subs/orchard-17" in ids
    assert f"subs/placeholder_final may name someone, and is written as {ids[-1]}" in done.stderr


def test_a_venues_abstract_loses_the_people_whom_only_the_paper_lists(folder):
    given = {
        "id": "7",
        "pdf": str(folder / "subs" / "orchard-17.pdf"),
        "abstract": f"{CLEAN} Quillon Placeholder did it.",
    }
    assert ps.anonymize(given, out_dir=folder / "out")[0]["abstract"] == CLEAN


@pytest.mark.parametrize(
    ("name", "people"),
    [("mueller", ["Jo Müller"]), ("王伟", ["Jo Müller"]), ("Brown_final", []), ("Kim_ICLR24", ["Jo Kim"])],
)
def test_a_name_in_a_files_name_is_found_however_it_is_spelled(name, people):
    assert may_identify(f"subs/{name}", people, is_file=True)


def test_ratings_are_handed_on_as_numbers_alone():
    given = [{"abstract": CLEAN, "ratings": ratings} for ratings in ([6, 8], [{"reviewer": NAME, "score": 6}])]
    assert [record.get("ratings") for record in ps.anonymize(given)] == [[6, 8], None]


def test_ids_that_name_nobody_stay():
    ids = ["Hygxb2CqKm", "rJY0-Kcll", "hep-th/9901001", "2401.00001", "ICLR2024-17", "tidenets", "papers/p37", "Zurich"]
    ids += ["-Gk_IPJWvk", "03RLpj-tc_", "NeurIPS_2026_0042", "MICCAI_123"]
    assert [each["id"] for each in ps.anonymize([{"id": name, "abstract": CLEAN} for name in ids])] == ids


def test_a_site_shows_no_telling_file_name(folder):
    scored = run("ps-score", "subs", cwd=folder, status=1).stdout
    (site,) = run("ps-report", "--out-dir", folder / "site", given=scored).records
    assert not leaks(folder / "site", names=("varnholm", "placeholder"))
    assert len(site["aliases"]) == 3 and "orchard-17" in (folder / "site" / "index.html").read_text("utf-8")


@pytest.mark.parametrize("order", [1, -1])
def test_a_site_knows_a_papers_people_from_all_its_files(tmp_path, order):
    ids = ["7", "varnholm2024"]
    texts = [{"id": name, "title": ROW["Title"], "abstract": ROW["Abstract"], "link": ROW["link"]} for name in ids]
    files = [
        save(tmp_path / "a.jsonl", texts),
        save(tmp_path / "b.jsonl", [{"id": name, "Presenter": NAME} for name in ids]),
    ]
    ratings = [{"id": name, "theta": n, "sigma": 1, "title": ROW["Title"]} for n, name in enumerate(ids)]
    scores = [text | {"log_odds": 0.1, "warnings": [f"ask {NAME}"], "draft": NAME} for text in texts]
    given = save(tmp_path / "Varnholm.jsonl", [{"ranking": ids, "titles": {"7": ROW["Title"]}}, *ratings, *scores])
    ps.write_report(given, tmp_path / "site", papers=files[::order])
    assert not leaks(tmp_path / "site")
    assert b"tides can be learned" in b"".join(all_bytes(tmp_path / "site"))


@pytest.mark.parametrize(
    "command",
    [
        ["ps-judge", "--judge", "j"],
        ["ps-score", "--model", "api:j"],
        ["ps-review", "--reviewer", "j"],
        ["ps-audit", "--memory", "j"],
    ],
    ids=lambda command: command[0],
)
def test_no_request_holds_a_name(sheet, server, command):
    run(*command, sheet, "--base-url", server.url, status=None)
    assert server.requests and not any(name in str(server.requests).lower() for name in ("varnholm", "ilse"))


def test_people_who_are_known_only_from_the_labels_reach_no_request(tmp_path, server):
    papers = [{"id": str(n), "title": f"Tide Nets {n}", "abstract": ROW["Abstract"]} for n in range(2)]
    labels = save(tmp_path / "l.jsonl", [{"id": str(n), "decision": n, "Submitter": NAME} for n in range(2)])
    run("ps-audit", "--memory", "j", "--labels", labels, "--base-url", server.url, given=papers, status=None)
    assert "tides can be learned" in str(server.requests) and "Varnholm" not in str(server.requests)


def test_a_page_that_quotes_drafts_says_first_that_it_is_private(tmp_path):
    drafts = [
        paper | {"draft_of": "tides", "draft_number": n, "draft_message": "Tighten"}
        for n, paper in enumerate(simulated.corpus(2))
    ]
    ps.write_report(ps.score(drafts), tmp_path)
    page = (tmp_path / "index.html").read_text("utf-8")
    assert page.index("This page is private") < page.index("<h1") < page.index("Tighten")
