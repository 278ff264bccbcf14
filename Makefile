PYTHON ?= python3
VENV := .venv
SCRIPTS := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: setup demo test test-all docs benchmarks

setup: $(VENV)/base.stamp

$(SCRIPTS)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "ps-tools needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/base.stamp: pyproject.toml | $(SCRIPTS)/python
	$(SCRIPTS)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/check.stamp: pyproject.toml | $(SCRIPTS)/python
	$(SCRIPTS)/python -m pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/base.stamp

# The tests are held to one torch, which is a small CPU build where an index offers one.
$(VENV)/dev.stamp: pyproject.toml | $(SCRIPTS)/python
	$(SCRIPTS)/python -m pip install --quiet --editable '.[dev,cluster,fetch,gguf,mineru,search,train]' torch==2.13.0
	touch $@ $(VENV)/base.stamp $(VENV)/check.stamp

demo: setup
	$(SCRIPTS)/ps-render examples/paper.pdf | $(SCRIPTS)/ps-score --calibrate --format table

# Needs no torch, compiler or model. The extras' types count as unknown here, whether or not they are installed.
# Compiled first, or where Python may not write bytecode, every command in the tests would compile the source.
test: $(VENV)/check.stamp
	$(SCRIPTS)/ruff check .
	$(SCRIPTS)/ruff format --check .
	$(SCRIPTS)/lint-imports --no-cache
	$(SCRIPTS)/python -m compileall -q ps_tools
	$(SCRIPTS)/mypy --config-file tests/mypy-quick.ini & types=$$!; \
	$(SCRIPTS)/pytest --quick --numprocesses auto; tests=$$?; wait $$types && exit $$tests

# Adds the extras, with their real types, and the tests that make test leaves out.
test-all: test $(VENV)/dev.stamp
	$(SCRIPTS)/python tests/downloads.py
	$(SCRIPTS)/mypy & types=$$!; \
	$(SCRIPTS)/pytest -m heavy --numprocesses auto; tests=$$?; wait $$types && exit $$tests

docs: $(VENV)/check.stamp
	$(SCRIPTS)/python -m ps_tools.cli.reference > docs/commands.md
	$(SCRIPTS)/python -m ps_tools.api.reference > docs/python-reference.md
	$(SCRIPTS)/python tests/test_docs.py

# DATA is the folder of real papers that docs/results.md describes.
benchmarks: $(VENV)/dev.stamp
	$(if $(DATA),,$(error Name the data folder: make benchmarks DATA=path/to/data))
	$(SCRIPTS)/python -m pip install --quiet pymupdf4llm==1.28.2 uv
	$(SCRIPTS)/python benchmarks/install.py
	$(SCRIPTS)/python benchmarks/anonymization.py $(DATA)
	$(SCRIPTS)/python benchmarks/first_pages.py $(DATA)
	$(SCRIPTS)/python benchmarks/unseen_papers.py work/simulated --aside --seeds 8
	$(SCRIPTS)/python benchmarks/preflight.py $(DATA) --aside
	$(SCRIPTS)/python benchmarks/formats.py $(DATA)
	$(SCRIPTS)/python benchmarks/latex.py $(DATA)
	$(SCRIPTS)/python benchmarks/sources.py
	$(SCRIPTS)/python benchmarks/model_checks.py $(DATA)
	$(SCRIPTS)/python benchmarks/model_candidates.py $(DATA)
	$(SCRIPTS)/python benchmarks/edit_noise.py $(DATA)
	$(SCRIPTS)/python benchmarks/speed.py $(DATA)
	$(SCRIPTS)/python benchmarks/sheets.py $(DATA)
	$(SCRIPTS)/python benchmarks/conference.py $(DATA)
	$(SCRIPTS)/python benchmarks/pages.py $(DATA)
	$(SCRIPTS)/python benchmarks/ranking_quality.py $(DATA)
	$(SCRIPTS)/python benchmarks/ranking_savings.py
	$(SCRIPTS)/python benchmarks/ranking_speed.py
	$(SCRIPTS)/python benchmarks/leaderboard.py $(DATA)
	$(SCRIPTS)/python benchmarks/search.py $(DATA)
