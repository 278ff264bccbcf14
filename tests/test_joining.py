"""What several files say of a paper is merged once, and what is typed in two ways is read as one."""

import random
import unicodedata
from itertools import permutations

import openpyxl
import pytest
import simulated
from running import ROOT, run, save

import ps_tools as ps
from ps_tools.models.card import builtin_cards
from ps_tools.records.inputs import read_joined
from ps_tools.records.people import names_of

CASES = ROOT / "tests" / "cases"
ABSTRACT = "We show that tides can be learned from few samples."


def test_the_order_and_the_number_of_files_do_not_matter(tmp_path):
    rng = random.Random(0)
    spellings = {
        "decision": ["accept", "Accept (Poster)", "pending", "1"],
        "year": [2024, "ICLR 2024", "24"],
        "rating": [6.666, "6,67"],
        "venue": ["ICLR2024", "iclr 2024", "International Conference on Learning Representations 2024"],
        "title": ["Tide nets for harbours", "TIDE NETS FOR HARBOURS."],
        "authors": [["A One"], ["B Two", "A One"]],
    }
    said = [{"id": f"p{n}", name: value} for n in range(3) for name, values in spellings.items() for value in values]
    facts = ("decision", "year", "rating", "title", "venue")
    expected = read_joined(said, facts).by_id
    assert expected["p0"]["decision"] == "Accept (Poster)" and expected["p0"]["authors"] == ["A One", "B Two"]
    for trial in range(20):
        rng.shuffle(said)
        count = rng.randint(1, 5)
        files = [save(tmp_path / f"{trial}-{n}.jsonl", said[n::count]) for n in range(count)]
        assert list(read_joined(files, facts).by_id.items()) == list(expected.items())


def test_a_second_file_does_not_erase_the_names_of_the_first(tmp_path):
    ratings = [rating | {"id": f"{n:03}"} for n, rating in enumerate(simulated.ratings(12))]
    authors = [{"id": f"{n:03}", "authors": ["Quillon Placeholder" if n < 10 else "A One"]} for n in range(12)]
    (tmp_path / "decisions.csv").write_text("id,decision\n" + "".join(f"{n},reject\n" for n in range(12)))
    fused = run("ps-fuse", given=ratings).records
    for first, second in permutations([save(tmp_path / "subs.jsonl", authors), tmp_path / "decisions.csv"]):
        adjusted = run("ps-fuse", "--mass-submission", first, "--mass-submission", second, given=ratings).records
        expected = {f"{n:03}": -5.0 if n < 10 else 0.0 for n in range(12)}
        assert {each["id"]: each["percentile_delta"] for each in adjusted} == expected
        ps.write_report(fused, tmp_path / "site", papers=[first, second])
        rows = ps.read(tmp_path / "site" / "leaderboard.csv")
        assert {row["id"]: float(row["percentile_delta"]) for row in rows} == expected


@pytest.mark.parametrize(
    "other", [{"decision": "reject"}, {"decision": "Withdrawn"}, {"year": 2023}, {"rating": 3}, {"venue": "ICML"}]
)
def test_a_conflict_is_the_same_error_in_every_command(tmp_path, other):
    first = save(tmp_path / "a.jsonl", [{"id": "p1", "decision": "Oral", "year": 2024, "rating": 8, "venue": "ICLR"}])
    second = save(tmp_path / "b.jsonl", [{"id": "p1 "} | other])
    for command, flag in (("ps-eval", "--labels"), ("ps-split", "--labels"), ("ps-report", "--papers")):
        more = ["--out-dir", tmp_path / "site"] if command == "ps-report" else []
        said = run(command, flag, first, flag, second, *more, given=simulated.scored(20), status=2).stderr
        assert "the id p1 has two different" in said and "a.jsonl:1" in said and "b.jsonl:1" in said


@pytest.mark.parametrize(
    "columns",
    [
        {"Author First Name": "Ilse", "Author Last Name": "Varnholm"},
        {"Author 2 Surname": "Varnholm", "Author 1 Surname": "One", "Author 2 Given Name": "Ilse"},
        {"firstName": "Ann; Ilse", "lastName": "One; Varnholm"},
        {"Submitter": "Ilse Varnholm"},
        {"title": "Tides", "Name": "Ilse Varnholm"},
        {"Student Name": "Ilse Varnholm"},
        {"PI": "Ilse Varnholm"},
        {"Submitted by": "Varnholm, Ilse"},
        {"CONTACT": "Ilse Varnholm <iv@example.org>"},
        {"Presenter(s)": "Ilse Varnholm"},
        {"Name of the presenting author": "Ilse Varnholm"},
        {"Contact E-mail": "ilse.varnholm@example.org"},
        {"author_ids": ["~Ilse_Varnholm1"]},
        {"authors": [{"given_name": "Ilse", "family_name": "Varnholm", "country": "Norway"}]},
        {"authors": {"value": ["Ilse Varnholm"]}},
    ],
)
def test_people_come_from_every_column_that_holds_them(columns):
    (record,) = ps.render({"abstract": f"{ABSTRACT} The data were gathered by Ilse Varnholm."} | columns)
    assert record["abstract"] == ABSTRACT


def test_other_columns_hold_no_people():
    headers = ["Author Response", "Number of Authors", "Author Country", "Track Name", "Name", "Student Paper", "Last"]
    assert names_of(dict.fromkeys(headers, "Tide Nets")) == []


def test_a_sheet_with_a_row_for_each_author_gives_each_row_all_of_them(tmp_path):
    rows = [f"7,{ABSTRACT} Ilse Varnholm gathered them.,{name}\n" for name in ("Ann One", "Ilse Varnholm")]
    (tmp_path / "a.csv").write_text("id,abstract,author\n" + "".join(rows))
    first, second = ps.render(tmp_path / "a.csv")
    assert first["abstract"] == second["abstract"] == ABSTRACT and "comes twice" in second["warnings"][0]


def test_people_are_known_from_other_records_files_and_worksheets(tmp_path):
    paper, person = (
        {"id": "7", "abstract": f"{ABSTRACT} Ilse Varnholm gathered them."},
        {"id": "7", "author": "Ilse Varnholm"},
    )
    book = openpyxl.Workbook()
    for row in (["#", "title", "abstract"], [7, "Tides", paper["abstract"]]):
        book.active.append(row)
    authors = book.create_sheet("Authors")
    for row in (["submission #", "first name", "last name"], [7, "Ilse", "Varnholm"]):
        authors.append(row)
    book.save(tmp_path / "export.xlsx")
    files = [save(tmp_path / "a.jsonl", [paper]), save(tmp_path / "b.jsonl", [person])]
    for given in ([paper, person], files, save(tmp_path / "c.jsonl", [paper, person]), tmp_path / "export.xlsx"):
        assert ps.anonymize(given)[0]["abstract"] == ABSTRACT


def test_a_field_of_study_in_an_affiliation_is_no_name():
    given = {"title": "Machine Learning for Orchards", "abstract": f"{ABSTRACT} Boats came from Pondworks Marine."}
    (record,) = ps.render(given | {"Affiliation": "Machine Learning, Pondworks Marine"})
    assert record["title"] == given["title"] and "Pondworks" not in record["abstract"]


def test_two_titles_for_one_id_are_a_conflict():
    titles = ("Sparse Kernels for Orchard Yields", "Dense Networks for Orchard Yields")
    with pytest.raises(ps.PsError, match="the id 7 has two different titles"):
        read_joined([{"id": 7, "title": title} for title in titles], ["title"])


def test_a_sites_download_does_not_flatter_the_model(tmp_path):
    scored = [each | {"in_training": True} for each in simulated.scored(120)]
    ps.write_report(scored, tmp_path)
    with pytest.raises(ps.PsError, match="new to the model"):
        ps.evaluate(tmp_path / "scores.csv", score="chance", labels=scored)


def test_accents_spaces_and_short_years_are_read_as_their_plain_forms():
    plain = {"id": "é", "title": "Schrödinger Bridges à la Café", "abstract": ABSTRACT, "year": 2019}
    typed = {name: unicodedata.normalize("NFD", plain[name]) for name in ("id", "title")}
    one, other, unread = ps.score(
        [plain, plain | typed | {"id": f" {typed['id']} ", "year": 19}, plain | {"year": "next"}]
    )
    assert [other[name] for name in ("id", "log_odds", "year_used")] == ["é", one["log_odds"], 2019]
    assert "comes twice" in str(other["warnings"]) and "'next' is no `year`" in str(unread["warnings"])
    assert len(ps.fit_ratings([{"ranking": ["a", "b"]}, {"ranking": ["b ", " a"]}], method="laplace")) == 2


def test_a_formulas_error_is_an_empty_cell_and_an_ordering_is_told_its_separator(tmp_path):
    (tmp_path / "a.csv").write_text("id,score,decision,rating\na,1,accept,#DIV/0!\nb,0,reject,3\nc,0,reject,#WERT!\n")
    assert run("ps-eval", tmp_path / "a.csv").records[0]["n"] == 3
    (tmp_path / "b.csv").write_text("ranking\na > b > c\n")
    assert "put `;` between" in run("ps-pl-fit", tmp_path / "b.csv", status=2).stderr


def test_far_formatting_huge_durations_and_other_encodings():
    assert len(run("ps-score", CASES / "formatted-far-blank.xlsx").records) == 2
    assert "row 2 is formatted as a date" in run("ps-score", CASES / "duration-huge.xlsx", status=2).stderr
    for name, encoding in (("gbk.csv", "Windows-1252"), ("utf16.csv", "UTF-16"), ("utf16.jsonl", "UTF-16")):
        assert run("ps-score", CASES / name).stderr.count(f"is not UTF-8, and is read as {encoding}") == 1
    assert "UTF-8" not in run("ps-score", ROOT / "examples" / "submissions.csv").stderr


def test_no_choice_of_fields_flatters_a_model_or_changes_its_calibration(tmp_path):
    card = builtin_cards()[0]
    trained = ps.calibrate([each | card.identity | {"in_training": True} for each in simulated.scored(40)])
    rng = random.Random(0)
    for trial in range(30):
        score = rng.choice(["log_odds", "p_calibrated"])
        fields = ["id", "decision", score, *rng.sample(["model", "model_fingerprint", "base_rate", "year"], 2)]
        trained.save(path := tmp_path / f"{trial}{rng.choice(['.jsonl', '.csv', '.xlsx'])}", fields=fields)
        with pytest.raises(ps.PsError, match="new to the model"):
            ps.evaluate(path, score=score)
        if score == "log_odds" and "model" in fields:
            assert ps.calibrate(path)[0]["p_calibrated"] == pytest.approx(trained[0]["p_calibrated"])
        elif score == "log_odds":
            with pytest.raises(ps.PsError, match="an unnamed model"):
                ps.calibrate(path)
