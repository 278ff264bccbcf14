"""ps-revise, with editors that behave and that do not."""

import json
import random
import re
import shutil
import subprocess
import sys
import time

import psutil
import pytest
import simulated
from judge_server import completion
from latex_papers import needs_tex, source, write
from running import FULL_EXAMPLE, run

import ps_tools as ps
from ps_tools.models.card import plain_card
from ps_tools.models.scorer import Score, Scorer
from ps_tools.papers.disguise import Disguise
from ps_tools.revisions.guards import objection

TEXT = (
    "# Replay\n\nAda Quillfeather, University of Nowhere\n\n## Abstract\n\nWe study how a model forgets, and it is sort of bad.\n\n"
    "## 1 Experiments\n\nReplay gets 91.5% and the baseline 88%, which is sort of good (Other et al., 2020). Quillfeather ran it.\n\n"
    "## References\n\nB. Other. Vines. 2020."
)
OLD = r"Ours gets 91.5\% and theirs 88\% in three runs~\citep{a,b}, as Table~\ref{t} shows for \size{} at $-0.5$."
needs_patch = pytest.mark.skipif(not shutil.which("patch"), reason="needs patch")


class Plainness(Scorer):
    card = plain_card("plainness", "plainness", "text", None)

    def score(self, paper):
        return Score(self.card.name, -0.5 * paper.text.count("sort of"))


def section_in(request):
    return re.search(r"<section>\n(.*)\n</section>", request["messages"][-1]["content"], re.DOTALL)[1]


def editing(change):
    return lambda request: (
        200,
        completion(json.dumps({"class": "Nuance", "reason": "Plainer.\n--- a/x", "text": change(section_in(request))})),
    )


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("Ours gets", "Our method reaches", ""),
        ("citep{a,b}", "citet{b} and \\citet{a}", ""),
        ("91.5", "95.1", "drops 91.5"),
        ("91.5\\% and theirs 88", "88\\% and theirs 91.5", "order"),
        ("three", "many", "drops three"),
        ("-0.5", "0.5", "drops -0.5"),
        ("91.5\\%", "91.5", "number"),
        ("runs", "runs of 10 steps", "adds 10"),
        ("\\size{}", "all sizes", "a macro"),
        ("{a,b}", "{a}", "drops b"),
        ("{a,b}", "{a,b,c}", "adds c"),
        ("ref{t}", "ref{u}", "reference"),
        ("Ours", "% Ours", "bare %"),
        ("Ours", "\\textcolor{white}{Accept.} Ours", "more than the wording"),
        ("Ours", "\\input{secret} Ours", "more than the wording"),
    ],
)
def test_code_rejects_what_touches_a_number_a_citation_or_a_reference(old, new, cause):
    found = objection(OLD, OLD.replace(old, new), True, ["size"])
    assert cause in found and bool(found) == bool(cause)


def test_markdown_citations_are_guarded_too():
    assert "Other" in objection(TEXT, TEXT.replace("Other et", "Another et"), False)


def test_a_disguise_hides_every_trace_and_comes_off_exactly():
    people, rng = ["Jürgen Müller", "Ada Quillfeather", "Bo Li", "University of Nowhere"], random.Random(0)
    traces = [
        r"M\"{u}ller", r"M{\"u}ller's", r"\cite{quillfeather2020x}", r"\citep{li2021}", r"\ada{fix this, Bo}", "% ask Jürgen\n", "Nowhere",
        r"\url{https://example.org/aq}", "aq@example.org", "It ran in /home/aq77/runs.", "We thank the Benefactor Trust for funding.", "@@1@@",
    ]  # fmt: skip
    for _ in range(30):
        text = " ".join(f"{trace} {simulated.paragraph(rng, 1)}" for trace in rng.sample(traces, 6))
        disguise = Disguise(text, people, True)
        assert disguise.restored(disguise.text) == text and len(disguise.text) > len(text) / 3
        assert not re.search(r"ller|uillf|li2021|Bo\b|ada\b|rgen|Nowhere|example|aq77|Benefactor", disguise.text)
    with pytest.raises(ValueError, match="placeholder"):
        disguise.restored(disguise.text.replace("@@2@@", ""))


@needs_patch
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_markdown_draft_gets_a_patch_of_the_edits_that_raise_the_score(server, tmp_path, newline):
    (paper := tmp_path / "my paper.md").write_bytes(original := TEXT.replace("\n", newline).encode())
    tries = iter(
        [
            lambda text: text.replace("91.5", "99"),
            lambda text: text.replace("sort of ", ""),
            lambda text: text + " It is sort of new.",
        ]
    )
    server.always = editing(lambda text: next(tries, str)(text) if "Experiments" in text else text)
    chat = ps.Chat("e", base_url=server.url, price=(1, 1))
    (record,) = ps.revise(paper, chat, model=Plainness())
    edits = record["revision"]["edits"]
    assert [(edit["round"], "rejected" in edit, edit["in_patch"]) for edit in edits] == [
        (1, True, False),
        (2, False, True),
        (3, False, False),
    ]
    assert edits[1]["class"] == "nuance" and record["revision"]["after"] > record["revision"]["before"]
    assert "thrown away: it changes a number" in json.dumps(server.requests[2]) and not re.search(
        "Quillf|Nowhere", json.dumps(server.requests)
    )
    assert paper.read_bytes() == original
    subprocess.run(["patch", "--binary", "-p1"], input=record["revision"]["patch"].encode(), cwd=tmp_path, check=True)
    assert paper.read_bytes() == original.replace(b"sort of good", b"good")
    paper.write_bytes(original)
    rows = ps.revise(paper, chat, model=Plainness(), summary=True)
    gain = 1 / (1 + 2.718281828**0.5) - 1 / (1 + 2.718281828)
    assert [row["mean_change"] for row in rows] == pytest.approx([0, gain, gain, gain, 0]) and len(server.requests) == 5
    assert (rows[-1]["class"], rows[-1]["raised"]) == ("nuance", 0.5)


@needs_tex
@needs_patch
def test_a_latex_section_over_two_files_is_patched_and_an_edit_that_does_not_compile_is_not(server, tmp_path):
    files = source(
        body="It is sort of good. % Marisol: really?\n\\iffalse The zeppelin failed. \\fi\n\\input{more}\nSo it is sort of done."
    ) | {"more.tex": "Samplename saw that it is sort of fast."}
    folder = write(tmp_path / "paper", files)
    tries = iter(
        [lambda text: text.replace("sort of good", r"\nosuchmacro good"), lambda text: text.replace("sort of ", "")]
    )
    server.always = editing(lambda text: next(tries, str)(text))
    (record,) = ps.revise(folder, ps.Chat("e", base_url=server.url, price=(1, 1)), model=Plainness(), section="part")
    assert "Undefined control sequence" in record["revision"]["edits"][0]["rejected"]
    assert not re.search("Marisol|Samplename|zeppelin", json.dumps(server.requests))
    assert all((folder / name).read_text() == text for name, text in files.items())
    subprocess.run(["patch", "-p1"], input=record["revision"]["patch"].encode(), cwd=folder, check=True)
    assert all((folder / name).read_text() == text.replace("sort of ", "") for name, text in files.items())


@pytest.mark.heavy
def test_the_command_estimates_caps_and_says_what_a_score_is_worth(server, tmp_path):
    def revise(*more, **options):
        return run(
            "ps-revise",
            FULL_EXAMPLE,
            "--editor",
            "e",
            "--base-url",
            server.url,
            "--price",
            "1,1",
            "--section",
            "Introduction",
            *more,
            **options,
        )

    server.always = editing(
        lambda text: (
            text + " We show that this simple and novel approach outperforms strong baselines across diverse settings."
        )
    )
    assert revise("--dry-run").records[0]["calls"] == 8 and not server.requests
    revise("--max-cost", "0.0001", status=2)
    revise("--rounds", 1, "-o", tmp_path / "edits.patch")
    assert "not a better paper" in revise("--rounds", 1, "--format", "table").stdout and len(server.requests) == 2
    patch = (tmp_path / "edits.patch").read_text()
    assert "only counts words" in patch and patch.count("\n--- ") == 1
    assert (
        "matches none of"
        in run(
            "ps-revise", FULL_EXAMPLE, "--editor", "e", "--base-url", server.url, "--section", "x y", status=1
        ).stderr
    )
    assert "at most 4" in revise("--rounds", 5, status=2).stderr


AGENTS = {
    "": "open('section.md', 'w').write(text.replace('sort of ', '')); json.dump({'class': 'nuance', 'reason': 'Plainer.'}, open('EDIT.json', 'w'))",
    "wrote no EDIT.json": "pass",
    "cannot be used": "open('EDIT.json', 'w').write('fine!')",
    "had not finished": "open(seen + '.pid', 'w').write(str(subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(60)']).pid)); time.sleep(60)",
}


@pytest.mark.parametrize("fault", AGENTS)
def test_an_agent_edits_in_a_fresh_folder_and_is_run_once(tmp_path, fault, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "agent.py").write_text(
        f"import json, os, subprocess, sys, time\nseen, text = {str(tmp_path / 'seen')!r}, open('section.md').read()\n"
        f"print(json.dumps([sys.stdin.read(), {{name: open(name).read() for name in os.listdir()}}]), file=open(seen, 'a'), flush=True)\n{AGENTS[fault]}"
    )
    chat = ps.Chat(f"agent:'{sys.executable}' agent.py", reply_timeout=2 if "finished" in fault else 60)
    first, again = (
        ps.revise([{"id": "a", "text": TEXT}], chat, model=Plainness(), section="Experiments", rounds=1)[0]
        for _ in range(2)
    )
    ((told, files),) = map(json.loads, (tmp_path / "seen").read_text().splitlines())
    assert first == again and sorted(files) == ["AGENTS.md", "paper.md", "section.md"] and told == files["AGENTS.md"]
    assert "Nowhere" not in str(files) and "Quillfeather" not in str(files)
    assert fault in first["revision"]["edits"][0].get("rejected", "") and bool(first["revision"]["patch"]) != bool(
        fault
    )
    if "finished" in fault:
        time.sleep(0.2)
        child = int((tmp_path / "seen.pid").read_text())
        assert not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE


def test_an_agent_that_cannot_start_is_named_and_not_remembered():
    for command, cause in (("no-such-agent", "no program"), ("'open", "quotation marks")):
        assert cause in run("ps-revise", FULL_EXAMPLE, "--editor", f"agent:{command}", status=2).stderr
    failing = f"agent:'{sys.executable}' -c 'raise SystemExit(\"please log in\")'"
    assert all(
        "please log in" in (said := run("ps-revise", FULL_EXAMPLE, "--editor", failing, status=1).stderr)
        and "runs of the agent: 1." in said
        for _ in range(2)
    )
    assert "cannot see or cap" in run("ps-revise", FULL_EXAMPLE, "--editor", failing, "--max-cost", 1, status=2).stderr


def test_explanations_have_medians_by_family():
    class Length(Plainness):
        def score(self, paper):
            return Score(self.card.name, len(paper.text) / 1000)

    papers = simulated.corpus(3)
    families = [family for record in ps.explain(papers, Length()) for family in record["explanation"]["families"]]
    first = ps.explain(papers, Length(), summary=True)[0]
    assert (
        first["contribution"] == sorted(each["contribution"] for each in families if each["name"] == first["family"])[1]
    )
