# Rebuild the two built-in models:
#
#   make -f recipes/builtin.mk CORPUS=path/to/data            train and measure them under WORK
#   make -f recipes/builtin.mk CORPUS=path/to/data install    and copy them into the package
#
# CORPUS holds the three files named below. docs/models.md says what they are.

ROOT := $(dir $(lastword $(MAKEFILE_LIST)))..
BIN ?= $(ROOT)/bin/
WORK ?= work/builtin
TEXTS ?= $(CORPUS)/iclr-2018-2023-texts.jsonl.gz
NEWER_TEXTS ?= $(CORPUS)/iclr-2025-2026-leaky-texts.jsonl.gz
ABSTRACTS ?= $(CORPUS)/iclr-abstracts.jsonl.gz

ifndef CORPUS
$(error Name the folder that holds the corpora: make -f recipes/builtin.mk CORPUS=path/to/data)
endif

.PHONY: all install
.DELETE_ON_ERROR:

all: $(WORK)/text/card.json $(WORK)/abstract/card.json

# Only the rejects of NEWER_TEXTS are read: its accepted papers are camera-ready.
$(WORK)/text/card.json: $(TEXTS) $(NEWER_TEXTS)
	rm -rf $(@D)
	$(BIN)ps-train $(TEXTS) --base linear --view text --name builtin-text --folds year \
	    --drift $(NEWER_TEXTS) --predictions $(WORK)/text-predictions.jsonl --out-dir $(@D) --format table

# Random folds, since one year holds most of the abstracts and is the one that users' papers resemble.
$(WORK)/abstract/card.json: $(ABSTRACTS)
	rm -rf $(@D)
	$(BIN)ps-train $(ABSTRACTS) --base linear --view abstract --name builtin-abstract --folds random \
	    --predictions $(WORK)/abstract-predictions.jsonl --out-dir $(@D) --format table

install: all
	mkdir -p $(ROOT)/ps_tools/models/builtin
	cp -R $(WORK)/text $(WORK)/abstract $(ROOT)/ps_tools/models/builtin/
