# Rebuild the two built-in models:
#
#   make -f recipes/builtin.mk CORPUS=path/to/data            train and measure them under WORK
#   make -f recipes/builtin.mk CORPUS=path/to/data install    and copy them into the package
#
# CORPUS holds the files named below. docs/results.md says what they are.

WORK ?= work/builtin
FOLDS ?= random
TEXTS ?= $(CORPUS)/iclr-2018-2023-texts.jsonl.gz
TEXTS_2024_1 ?= $(CORPUS)/iclr-2024-texts-1.jsonl.gz
TEXTS_2024_2 ?= $(CORPUS)/iclr-2024-texts-2.jsonl.gz
NEWER_TEXTS ?= $(CORPUS)/iclr-2024-2025-leaky-texts.jsonl.gz
NEWEST_TEXTS ?= $(CORPUS)/iclr-2025-2026-leaky-texts.jsonl.gz
ABSTRACTS ?= $(CORPUS)/iclr-abstracts.jsonl.gz

include $(or $(wildcard $(dir $(lastword $(MAKEFILE_LIST)))common.mk),$(shell dirname "$(MAKEFILE_LIST)" | sed 's/^ //; s/[][ ]/\\&/g')/common.mk)

$(if $(CORPUS),,$(error Name the folder that holds the corpora: make -f recipes/builtin.mk CORPUS=path/to/data))
ROOT := $(recipes)/..
texts := $(call inputs,TEXTS) $(call inputs,TEXTS_2024_1) $(call inputs,TEXTS_2024_2)
newer_texts := $(call inputs,NEWER_TEXTS)
newest_texts := $(call inputs,NEWEST_TEXTS)
abstracts := $(call inputs,ABSTRACTS)
move_aside = if [ -d $(call in,$(1)) ]; then mv -- $(call in,$(1)) $(call in,$(1)).until-$$(date +%Y%m%d-%H%M%S)-$$$$; fi

# The abstracts of 2017-2020 are from after the decisions. Their links to code are removed before a model sees them.
common := --base linear --base-rate 0.31 --allow github_in_abstract --format table

.PHONY: install

all: $(call at,text/card.json abstract/card.json)

# The accepts among the newer texts are later versions, so only their ratings are learned from.
$(call at,text/card.json): $(call stamp,text,$(FOLDS) $(call state,$(texts) $(newer_texts) $(newest_texts) $(abstracts)))
	@$(call move_aside,text)
	$(bin)ps-train $(texts) $(common) --view text --name builtin-text --folds $(FOLDS) \
	    --leaky $(newer_texts) --leaky $(newest_texts) --abstracts $(abstracts) \
	    --predictions $(call in,text-predictions.jsonl) --out-dir $(call in,text)

# Random folds, since one year holds most of the abstracts and is the one that users' papers resemble.
$(call at,abstract/card.json): $(call stamp,abstract,$(call state,$(abstracts)))
	@$(call move_aside,abstract)
	$(bin)ps-train $(abstracts) $(common) --view abstract --name builtin-abstract --folds random \
	    --predictions $(call in,abstract-predictions.jsonl) --out-dir $(call in,abstract)

install: all
	mkdir -p $(call quote,$(ROOT)/ps_tools/models/builtin)
	cp -R $(call in,text abstract) $(call quote,$(ROOT)/ps_tools/models/builtin/)
