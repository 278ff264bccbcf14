import csv
import json
import pkgutil
import re
import shutil
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import pytest
import simulated
from judge_server import JudgeServer, completion
from running import ROOT, environment, save

import ps_tools as ps
from ps_tools.api.reference import reference as python_reference
from ps_tools.cli.reference import all_commands, reference

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(
    r"(?P<needs><!-- needs .*? -->\n)?```(?P<language>sh|python)\n(?P<code>[^`]*?)```(?:\n\n```\n(?P<shown>[^`]*?)```)?"
)
MANUAL = [page for page in PAGES if page.name not in ("commands.md", "python-reference.md")]
CHAT_MODEL = "deepseek/deepseek-v4-pro"


def test_the_reference_is_current():
    assert (ROOT / "docs" / "commands.md").read_text("utf-8") == reference(), "run `make docs`"
    functions = (ROOT / "docs" / "python-reference.md").read_text("utf-8")
    assert functions == python_reference(), "run `make docs`"
    assert all(f"### {name}\n" in functions for name in ps.__all__)


def test_the_readme_names_every_command_and_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert all(f"`{command.name}`" in readme for command in all_commands())
    assert all(f"({page.relative_to(ROOT).as_posix()})" in readme for page in PAGES[1:])


def test_links_between_pages_lead_to_a_heading():
    for page in [*PAGES, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"]:
        for name, anchor in re.findall(r"\]\(([\w./-]+\.md)?(?:#([\w-]+))?\)", page.read_text("utf-8")):
            headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (name or page.name)).read_text("utf-8"))
            assert not anchor or anchor in [
                re.sub(r"[^\w-]", "", each.lower().replace(" ", "-")) for each in headings
            ], page


def python_names(text):
    """Every dotted name that a page shows: in full, in an import, or after a package or a sibling in a table's cell."""
    for module, names in re.findall(r"\bfrom (ps_tools[\w.]*) import (\w+(?:, \w+)*)", text):
        yield from (f"{module}.{name}" for name in names.split(", "))
    for name in re.findall(r"(?<![\w./-])ps(?:_tools)?((?:\.\w+)+)", text):
        yield f"ps_tools{name}"
    for package, cell in re.findall(r"\| In `(ps_tools[\w.]*)`: (.*)\|", text):
        yield from (f"{package}.{name}" for name in re.findall(r"`([\w.]+)`", cell))
    for module, siblings in re.findall(r"`(ps_tools[\w.]*)\.\w+`((?:, `\w+`)+)", text):
        yield from (f"{module}.{name}" for name in re.findall(r"\w+", siblings))
    for table in re.findall(r"\| Job \| Functions \|\n((?:\|.*\n)+)", text):
        yield from (f"ps_tools.{name}" for name in re.findall(r"`(\w+)`", table))


NAMES = sorted({name for page in PAGES for name in python_names(page.read_text("utf-8"))})


def test_names_are_found_in_every_form_that_the_docs_use():
    shown = (
        "Chat score.stream records.reading.Reader sources.arxiv.fetch_category ranking.newcomers.rate_from_orderings"
    )
    assert {f"ps_tools.{name}" for name in shown.split()} <= set(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_every_python_name_in_the_docs_imports(name):
    try:
        pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        # resolve_name hides why a module did not import, and a missing extra is no fault of the docs.
        try:
            import_module(name.rpartition(".")[0])
        except ModuleNotFoundError as error:
            if not error.name.startswith("ps_tools"):
                pytest.skip(f"needs {error.name}")
        raise


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_option_and_recipe_setting_in_a_code_block_exists(page):
    commands = {command.name: command for command in all_commands()}
    recipes = "".join(path.read_text() for path in (ROOT / "recipes").glob("*.mk"))
    for block in BLOCK.finditer(page.read_text("utf-8")):
        for name, words in re.findall(r"(?:^|\| |--no-python )(ps-[a-z-]+) ([^|#\n]*)", block["code"], re.MULTILINE):
            command = getattr(commands[name], "commands", {}).get(words.partition(" ")[0], commands[name])
            known = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
            assert set(re.findall(r"(?<!\S)--[a-z-]+", words)) <= known, name
        for recipe, words in re.findall(r"make -f (\S+)(.*)", block["code"]):
            assert (ROOT / recipe).is_file()
            assert all(re.search(rf"[(,]{name}\b", recipes) for name in re.findall(r" ([A-Z_]+)=", words))


def write_readers_files(folder):
    """Simulate what the manual takes its reader to have."""
    for name in ("examples", "recipes"):
        shutil.copytree(ROOT / name, folder / name)
    (folder / "paper").mkdir()
    shutil.copy(ROOT / "examples" / "paper.tex", folder / "paper")
    for words in ("init", "add .", "-c user.name=A -c user.email=a@example.org commit -m First"):
        subprocess.run(["git", *words.split()], cwd=folder / "paper", check=True, capture_output=True)
    papers = simulated.corpus(120, ending=simulated.RESEARCH)
    save(folder / "corpus.jsonl", [paper | {"title": f"Study {paper['id']}"} for paper in papers])
    with (folder / "last-year.csv").open("w", newline="", encoding="utf-8") as sheet:
        abstracts = [row["Abstract"] for row in csv.DictReader((folder / "examples/submissions.csv").open())]
        rows = [
            (f"old-{n}", f"Study of quality {n % 8 + 2}", abstracts[n % 4], 2024 + n // 20, n % 4 == 0 or n % 3 == 0)
            for n in range(40)
        ]
        csv.writer(sheet).writerows([("id", "title", "abstract", "year", "decision"), *rows])


def forecast(request):
    """Answer a request for a rating, and leave the others to the server."""
    if "rating" not in str(request.get("response_format")) or "Review this" in str(request):
        return None
    rating = int(re.search(r"quality (\d)|$", str(request))[1] or 5)
    return 200, completion(json.dumps({"rating": rating, "decision": "accept" if rating > 5 else "reject"}))


def outputs_of(page, folder):
    """Run the page's blocks in order, as its reader would, and yield each with what a terminal shows."""
    write_readers_files(folder)
    with JudgeServer() as server:
        server.always, server.cost = forecast, 0.0001
        # A block that asked any other server would meet a closed port.
        settings = {
            "JUDGE_FLAGS": f"--base-url {server.url}",
            "HTTPS_PROXY": "http://127.0.0.1:9",
            "NO_PROXY": "127.0.0.1",
        }
        env = environment(COLUMNS="80", XDG_STATE_HOME=str(folder / "state"), **settings)
        for block in BLOCK.finditer(page.read_text("utf-8")):
            if block["needs"] or "git clone" in (code := block["code"]):
                continue
            if block["language"] == "python":
                command = [sys.executable, "-c", code]
            else:
                code = re.sub(rf"(?<!=)({CHAT_MODEL})", rf"\1 --base-url {server.url}", code)
                as_table = block["shown"] is not None and "--format table" not in code
                command = ["bash", "-eo", "pipefail", "-c", code.rstrip() + " --format table" * as_table]
            done = subprocess.run(command, cwd=folder, env=env, capture_output=True, encoding="utf-8")
            assert done.returncode == 0, f"{code}\n{done.stderr}"
            yield block, done.stdout


@pytest.mark.heavy
@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_a_reader_can_follow_the_page(page, tmp_path):
    needed = ["bash", "git", "make", *["latexmk"] * ("paper/" in page.read_text("utf-8"))]
    if missing := [name for name in needed if not shutil.which(name)]:
        pytest.skip(f"needs {', '.join(missing)}")
    for block, output in outputs_of(page, tmp_path):
        assert block["shown"] is None or output.split() == block["shown"].split(), "run `make docs`"


def write_outputs(page):
    text = page.read_text("utf-8")
    with tempfile.TemporaryDirectory() as folder:
        for block, output in reversed(list(outputs_of(page, Path(folder)))):
            if block["shown"] is not None:
                lines = "".join(f"{line.rstrip()}\n" for line in output.splitlines())
                text = text[: block.start("shown")] + lines + text[block.end("shown") :]
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    for page in [Path(name) for name in sys.argv[1:]] or MANUAL:
        write_outputs(page)
