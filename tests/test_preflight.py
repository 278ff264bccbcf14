"""ps-anonymize --check and --submission, as an author uses them before a deadline."""

import io
import json
import random
import time
import zipfile

import pymupdf
import pytest
import simulated
from latex_papers import needs_tex, source, write
from PIL import Image, PngImagePlugin
from running import EXAMPLE, ROOT, run

import ps_tools as ps
from ps_tools.papers.identity.funding import grant_spans
from ps_tools.papers.preflight.checking import check_record
from ps_tools.papers.preflight.venues import load_venue

HEAD = "# Replay\n\n## Abstract\n\nWe study how a model forgets what it has learned, and how replay keeps it.\n\n## 1 Method\n\n"
APPENDIX = (
    "\n\n## References\n\nA. Placeholder. Our previous work on paths. University of Nowhere, 2020.\n\n## A Details\n\n"
)
# The simulated style has a venue's name, and none of its rules.
OWN_STYLE = ("--waive", "section,review_mode,format")


def kinds(text):
    return [finding["kind"] for finding in check_record({"text": text})["violations"]]


@pytest.mark.parametrize(
    ("kind", "fault", "innocent"),
    [
        (
            "self_citation",
            "In our earlier paper [12] we showed this.",
            "In earlier work, Placeholder [12] showed this.",
        ),
        (
            "self_citation",
            "We introduced it in Placeholder et al. (2020).",
            "Our work differs from Placeholder et al. (2020).",
        ),
        ("institution", "We recruited students at the University of Nowhere.", "We use the Stanford Cars data set."),
        ("cluster", "Models were trained on the Thunderpot cluster.", "Models were trained on a cluster of A100 GPUs."),
        ("ethics", "Our IRB approved it (protocol 2024-0117).", "Our institution's IRB approved it."),
        ("grant", "The robot belongs to ANR-19-CE23-0012.", "We grant 100 steps to each agent."),
        ("path", "The logs are in /home/aquill/runs.", "The logs are in /home/user/runs."),
        (
            "link",
            "All runs are logged at wandb.ai/aquill/replay.",
            "We use https://github.com/example/library for this.",
        ),
        (
            "licence",
            "Ada Quillfeather licensed this photo to us.",
            "The data set has a Creative Commons Attribution licence.",
        ),
        ("unresolved", "It is shown in Table ?? below.", "We rank answers to the query (h, r, ?) by score."),
        ("todo", "TODO: add the proof.", "The agent keeps a to-do list of its goals."),
        ("note", "[MS: is this still true after the new runs?]", "User: what is the capital of France?"),
    ],
)
def test_each_fault_is_found_in_the_body_and_the_appendix_with_no_author_block(kind, fault, innocent):
    assert kinds(HEAD + fault) == kinds(HEAD + "Replay helps." + APPENDIX + fault) == [kind]
    assert kinds(HEAD + innocent + APPENDIX + innocent) == []


def test_the_simulated_faults_that_the_rules_were_written_on_stay_found():
    cases = [json.loads(line) for line in (ROOT / "benchmarks/planted/tuning.jsonl").read_text("utf-8").splitlines()]
    wrong = [case["text"] for case in cases if bool(kinds(HEAD + case["text"])) == (case["kind"] == "innocent")]
    assert len(cases) > 400 and len(wrong) <= 8, wrong


def test_dozens_of_missing_citations_are_one_finding():
    (found,) = check_record({"text": HEAD + " ".join(f"Method {n} is known [?]." for n in range(40))})["violations"]
    assert found["message"].endswith("40 times")


def test_odd_text_takes_no_longer_than_its_length():
    rng, start = random.Random(0), time.process_time()
    pieces = ["our ", "we showed ", "Aa ", "(Smith ", "[", "?", "/home", "grant ", "1", "cluster ", "In ", "a-", ", "]
    kinds(HEAD + "\n\n".join("".join(rng.choices(pieces, k=400)) for _ in range(40)) + "\n\n" + "Aa " * 30_000)
    assert time.process_time() - start < 20


def test_a_finding_is_waived_by_its_id_or_its_kind_and_the_id_outlives_other_edits():
    paper = {"id": "a", "text": HEAD + "TODO: add the proof. The logs are in /home/aquill/runs."}
    todo, path = run("ps-anonymize", "--check", given=[paper], status=3).records[0]["violations"]
    assert (todo["severity"], path["remedy"]) == ("warning", "remove the user's name from the path")
    edited = paper | {"text": paper["text"].replace("TODO", "More comes first.\n\nTODO")}
    shown = run("ps-anonymize", "--check", "--waive", todo["id"], "--format", "table", given=[edited], status=3).stdout
    assert f"--waive {path['id']}" in shown and "1 finding, and 1 waived" in shown
    run("ps-anonymize", "--check", "--waive", f"{todo['id'].upper()},PATH", given=[paper])
    assert "one of authors" in run("ps-anonymize", "--check", "--waive", "paths", given=[paper], status=2).stderr
    assert "belongs to" in run("ps-anonymize", "--venue", "iclr", given=[paper], status=2).stderr


def pdf_of(path, *pages):
    rng = random.Random(0)
    with pymupdf.open() as document:
        for number, headings in enumerate(pages):
            front = "<h1>Forgetting by Degrees</h1><p>Anonymous authors</p>" * (number == 0)
            body = "".join(f"<h2>{heading}</h2><p>{simulated.paragraph(rng, 6)}</p>" for heading in headings)
            document.new_page().insert_htmlbox(
                (90, 72 + 60 * number, 505, 770), front + body, css="p {font-size: 10pt} h2 {font-size: 12pt}"
            )
        document.save(path)
    return path


@pytest.mark.parametrize(
    ("third", "is_over"),
    [
        (["References", "A More"], False),
        (["Ethics Statement", "Reproducibility Statement", "References"], False),
        (["Ethics Statement", "3 Conclusion", "References"], True),
        (["Limitations", "References"], True),
    ],
)
def test_pages_are_counted_as_venues_count_them(tmp_path, third, is_over):
    path = pdf_of(tmp_path / "a.pdf", ["Abstract", "1 Introduction"], ["2 Method"], third, ["B Proofs"])
    (record,) = ps.anonymize(path, check=True, max_pages=2)
    assert [(each["kind"], each["page"]) for each in record["violations"]] == [("length", 3)] * is_over


def test_a_venue_brings_its_rules_with_their_year_and_source_and_a_file_adds_one(tmp_path):
    path = pdf_of(tmp_path / "a.pdf", ["Abstract", "1 Introduction"], ["2 Method"], ["Limitations", "References"])
    found = {
        venue: ps.anonymize(path, check=True, venue=venue, max_pages=2, waive="format")[0]["violations"]
        for venue in ("ACL '25", "icml")
    }
    assert [each["kind"] for each in found["ACL '25"]] == ["review_mode"]
    assert [each["kind"] for each in found["icml"]] == ["section", "review_mode", "length"]
    assert "ICML 2026, the author kit" in found["icml"][0]["message"] and load_venue("ICLR").name == "iclr2027"
    (own := tmp_path / "own.toml").write_text('[vines2027]\npages = 1\nrequired = ["Grape Statement"]\n')
    assert [each["kind"] for each in ps.anonymize(path, check=True, venue=own)[0]["violations"]] == [
        "section",
        "length",
    ]
    own.write_text("[vines2027]\npage = 1\n")
    for venue, cause in ((own, "page"), ("vines2031", "iclr2026"), (tmp_path / "none.toml", "none.toml")):
        with pytest.raises(ps.PsError, match=cause):
            ps.anonymize(path, check=True, venue=venue)


def figure(text="", **metadata):
    with pymupdf.open() as document:
        page = document.new_page(width=200, height=80)
        page.draw_rect((5, 5, 195, 75))
        page.insert_text((10, 40), text, fontsize=7)
        document.set_metadata(metadata)
        return document.tobytes()


@needs_tex
def test_a_latex_finding_has_its_file_and_line_even_where_review_mode_hides_the_authors(tmp_path):
    body = "\n% a comment\nThe rate is high. As Table~\\ref{gone}\nshows, it falls.\nThe logs are in\n\\texttt{/home/aquill/runs} for now.\n"
    body += "\\begin{figure}[h]\\includegraphics{plot}\\caption{A plot.}\\end{figure}"
    files = source(body=body, preamble="\\usepackage{graphicx}") | {
        "plot.pdf": figure("Drawn by Marisol Samplename"),
        "thanks.tex": "",
    }
    files["paper.tex"] = files["paper.tex"].replace("[final]", "").replace("\\section*{Acknowledgments}", "")
    (record,) = run("ps-anonymize", "--check", *OWN_STYLE, write(tmp_path / "paper", files), status=3).records
    assert {each["kind"]: each["place"] for each in record["violations"]} == {
        "unresolved": "sections.tex:4",
        "path": "sections.tex:7",
        "name": None,
    }


@needs_tex
def test_a_submission_is_whole_and_anonymous_and_its_source_compiles_to_it(tmp_path):
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Author", "Quillon Placeholder")
    Image.new("RGB", (20, 20), "navy").save(photo := io.BytesIO(), "PNG", pnginfo=notes)
    body = "% Marisol, check this\nWe follow \\cite{a}. We use \\url{https://github.com/example/library}. Our code is at \\url{https://github.com/qp/x}."
    body += "\\includegraphics{plot}\\includegraphics{photo}"
    files = source(body=body, preamble="\\usepackage{graphicx}") | {
        "plot.pdf": figure(author="Marisol Samplename"),
        "photo.png": photo.getvalue(),
    }
    files["paper.tex"] = (
        files["paper.tex"]
        .replace("\\nofiles", "")
        .replace(
            "\\begin{thebibliography}{9}\\item A Forgotten Citation.\\end{thebibliography}",
            "\\bibliographystyle{plain}\\bibliography{refs}\\appendix\\section{Proofs}The bound is tight. TODO: check the constant.",
        )
    )
    files |= {
        "refs.bib": "@book{a,author={B. Other},title={Vines},year=2020,publisher={P},file={/home/quillon/a.pdf}}",
        "notes.txt": "Marisol",
    }
    folder = write(tmp_path / "paper", files)
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    (record,) = run("ps-anonymize", "--submission", *OWN_STYLE, folder, "--out-dir", tmp_path / "out", status=3).records
    assert sorted(each["kind"] for each in record["violations"]) == ["link", "todo"]
    text = "".join(page.get_text() for page in pymupdf.open(record["submission"]["pdf"]))
    assert all(
        kept in " ".join(text.split())
        for kept in ("We follow [1]", "B. Other. Vines", "The bound is tight", "example/library", "Under review")
    )
    with zipfile.ZipFile(record["submission"]["source"]) as archive:
        everything = b"".join(map(archive.read, archive.namelist())) + text.encode()
        assert "notes.txt" not in archive.namelist() and "paper.bbl" in archive.namelist()
    assert not any(name in everything.lower() for name in (b"quillon", b"marisol", b"benefactor", b"nowhere", b"qp/x"))
    (again,) = ps.anonymize(record["submission"]["source"], submission=True, out_dir=tmp_path / "again")
    assert "".join(page.get_text() for page in pymupdf.open(again["submission"]["pdf"])) == text
    assert before == {path: path.read_bytes() for path in folder.rglob("*.*")}


def test_a_submission_from_a_pdf_keeps_its_references(tmp_path):
    (record,) = run("ps-anonymize", "--submission", EXAMPLE, "--out-dir", tmp_path).records
    made, original = (pymupdf.open(path) for path in (record["submission"]["pdf"], EXAMPLE))
    text = "".join(page.get_text() for page in made)
    assert made.page_count == original.page_count and "References" in text and not made.metadata["author"]
    assert not any(
        gone in text for gone in ("Givenname Surname", "Colleague Placeholder", "Placeholder Labs", "patient-replay")
    )


@needs_tex
def test_what_is_switched_off_is_not_handed_in_and_others_links_are(tmp_path):
    preamble = (
        "\\newif\\ifdraft\\draftfalse\n\\ifdraft\n\\newcommand{\\marisol}[1]{[Marisol: #1]}\n\\else\n"
        "\\newcommand{\\marisol}[1]{}\n\\fi\n\\newcommand{\\lab}{ask Samplename}\n"
    )
    body = (
        "It holds. \\marisol{SECRET {nested}} So $a \\iff b$.\n\\iffalse\nSECRET \\ifx ab SECRET\\fi SECRET\n\\else Kept words.\\fi\n"
        "Our code is at \\url{https://github.com/qp/x}. It runs on \\url{https://github.com/example/library}.\n"
    )
    files = source(body=body, preamble=preamble)
    files["paper.tex"] += "\nSECRET rebuttal"
    (record,) = run(
        "ps-anonymize", "--submission", *OWN_STYLE, write(tmp_path / "paper", files), "--out-dir", tmp_path, status=3
    ).records
    with zipfile.ZipFile(record["submission"]["source"]) as archive:
        tex = b"".join(map(archive.read, archive.namelist())).decode()
    assert "SECRET" not in tex and "arisol" not in tex and "Kept words" in tex and "example/library" in tex
    assert "Samplename" not in tex and [each["kind"] for each in record["violations"]] == ["link"]


@needs_tex
def test_a_link_behind_other_words_and_one_word_of_a_name_are_found(tmp_path):
    body = (
        "The weights are \\href{https://github.com/samplename/x}{here}. We use \\href{https://github.com/example/library}{a library}.\n\n"
        'S\\"{a}mplename labelled the images.\n\nSamplename et al. (2020) labelled others.\n'
    )
    folder = write(tmp_path / "paper", source(body=body, preamble="\\usepackage{hyperref}"))
    (record,) = run("ps-anonymize", "--check", folder, status=3).records
    lines = (folder / "sections.tex").read_text().split("\n")
    found = [each for each in record["violations"] if str(each["place"]).startswith("sections")]
    assert sorted(each["kind"] for each in found) == ["link", "name"]
    assert all("mplename" in lines[int(each["place"].split(":")[1]) - 1] for each in found)


def test_thanks_hide_no_other_fault_in_their_paragraph():
    text = (
        HEAD
        + "The method is simple.\n\nWe thank Ada Quillfeather for the data. It is in Table ?? below. TODO: add numbers.\n"
    )
    assert sorted(kinds(text)) == ["acknowledgments", "todo", "unresolved"]


@pytest.mark.parametrize(
    ("sentence", "goes"),
    [
        ("The pipeline was built by Marisol.", True),
        ("Samplename labelled the images.", True),
        ("The logs are in /home/msamplename/runs today.", True),
        ("All runs used the Vexmoor Kestrel cluster.", True),
        ("It was studied by Samplename (2020) in depth.", False),
        ("We use the Samplename loss and the Vexmoor data set.", False),
    ],
)
def test_one_word_of_a_name_reaches_no_model(sentence, goes):
    paper = {
        "id": "a",
        "authors": ["Marisol Samplename (Vexmoor University)"],
        "text": f"{HEAD}It is simple. {sentence} It works.\n",
    }
    text = ps.render([paper])[0]["text"]
    assert (sentence not in text) == goes and "It is simple." in text


def test_a_grant_that_starts_its_sentence_is_found():
    assert set(grant_spans("Grant 1234567 paid for this.")) == {(6, 13)}
