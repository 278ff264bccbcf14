import pkgutil
import re
import shutil
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import pytest
from running import ROOT, environment

import ps_tools as ps
from ps_tools.api.reference import reference as python_reference
from ps_tools.cli.reference import all_commands, reference

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"<!-- tested -->\n```(\w+)\n(.*?)```(?:\n\n```\n(.*?)```)?", re.DOTALL)
TESTED = [
    pytest.param(*found.groups(), id=f"{page.name}-{index}")
    for page in PAGES
    for index, found in enumerate(EXAMPLE.finditer(page.read_text("utf-8")))
]


def test_the_reference_is_current():
    assert (ROOT / "docs" / "commands.md").read_text("utf-8") == reference(), "run `make docs`"
    functions = (ROOT / "docs" / "python-reference.md").read_text("utf-8")
    assert functions == python_reference(), "run `make docs`"
    assert all(f"### {name}\n" in functions for name in ps.__all__)


def test_the_readme_names_every_command_and_page_and_tests_its_commands():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert all(f"`{command.name}`" in readme for command in all_commands())
    assert all(f"({page.relative_to(ROOT).as_posix()})" in readme for page in PAGES[1:])
    for marker, code in re.findall(r"(<!-- tested -->\n)?```sh\n(.*?)```", readme, re.DOTALL):
        assert marker or not re.search(r"^ps-", code, re.MULTILINE)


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


def output_of(language, code, shown, folder):
    """As a terminal shows it."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    if shown is not None and language == "sh" and "--format table" not in code:
        code = code.rstrip() + " --format table"
    command = [sys.executable, "-c", code] if language == "python" else ["bash", "-eo", "pipefail", "-c", code]
    done = subprocess.run(command, cwd=folder, env=environment(COLUMNS="80"), capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.heavy
@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize(("language", "code", "shown"), TESTED)
def test_examples_run(language, code, shown, tmp_path):
    output = output_of(language, code, shown, tmp_path)
    assert shown is None or output.split() == shown.split(), "run `make docs`"


def with_its_output(example):
    if example[3] is None:
        return example[0]
    with tempfile.TemporaryDirectory() as folder:
        lines = output_of(*example.groups(), Path(folder)).splitlines()
    return example[0][: example.start(3) - example.start()] + "".join(f"{line.rstrip()}\n" for line in lines) + "```"


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(EXAMPLE.sub(with_its_output, page.read_text("utf-8")), "utf-8")
