# What rank.mk and cascade.mk share. Logs are kept beside the results, so no reply is ever paid for twice.

BIN ?= $(dir $(lastword $(MAKEFILE_LIST)))../bin/
ROUNDS ?= 4
# Such as: --max-cost 20 --base-url http://localhost:8000/v1
JUDGE_FLAGS ?=
# The share of failed papers and batches that does not stop the recipe.
MAX_ERRORS ?= 0.02

# With YEAR and no PAPERS, the papers are that year's submissions to ICLR, or this share of them.
SAMPLE ?= 0.1
FETCH_FLAGS ?=
$(if $(word 2,$(YEAR)),$(error Each year has tournaments of its own: name one YEAR))
PAPERS ?= $(if $(YEAR),$(WORK)/sample.jsonl)

ifeq ($(PAPERS),)
$(error Name the papers, records with an id, a title and an abstract: PAPERS=papers.jsonl. Or name a year of ICLR: YEAR=2026)
endif

.PHONY: all
.DELETE_ON_ERROR:

all: $(WORK)/fused.jsonl

# Not again under -B: one withdrawal would change the sample, and so most batches. Delete it to fetch anew.
$(WORK)/fetched.jsonl:
	test -f $@ || $(BIN)ps-fetch openreview --year $(YEAR) --no-pdf --out-dir $(WORK)/downloads $(FETCH_FLAGS) -o $@

$(WORK)/sample.jsonl: $(WORK)/fetched.jsonl
	$(BIN)ps-split $< --sample $(SAMPLE) -o $@

# A model's name, made safe for a file's.
slug = $(subst :,_,$(subst /,_,$(1)))

# $(call judge,MODEL): the command that writes the rule's target.
judge = $(BIN)ps-judge $(PAPERS) --judge '$(1)' --log $(WORK)/$(call slug,$(1)).log.jsonl \
    --max-errors $(MAX_ERRORS) $(JUDGE_FLAGS) -o $@

%.ratings.jsonl: %.orderings.jsonl
	$(BIN)ps-pl-fit $< -o $@
