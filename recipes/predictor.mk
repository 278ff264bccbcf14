# What iclr.mk and arxiv.mk share: from anonymized papers with decisions to a model and its measured results.
# The file that includes this one sets WORK, PARTS (files of anonymized records), STEPS (the files before those) and BALANCE_BY.

BIN ?= $(dir $(lastword $(MAKEFILE_LIST)))../bin/
# linear, or a model to fine-tune, such as Qwen/Qwen2.5-VL-7B-Instruct with VIEW=pages.
BASE ?= linear
VIEW ?= text
# Such as: torchrun --nproc-per-node 4 --no-python
LAUNCH ?=
# RENDER_FLAGS go to ps-anonymize and ps-render, such as: --cluster tcp://scheduler:8786
RENDER_FLAGS ?=
AUDIT_FLAGS ?=
SPLIT_FLAGS ?=
TRAIN_FLAGS ?=

# No share of failed papers stops the early steps. The audit does, if accepts and rejects fail unequally.
GO_ON := --max-errors 1
VIEWED := $(WORK)/$(if $(filter pages panel,$(VIEW)),$(VIEW),text)
MODEL := $(WORK)/$(notdir $(BASE:/=))-$(VIEW)
RENDERED := $(PARTS:$(WORK)/%.anonymized.jsonl.gz=$(VIEWED)/%.rendered.jsonl.gz)

.PHONY: all kept
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.PRECIOUS: $(MODEL)/model/card.json

all: $(MODEL)/results.jsonl

# Naming a file keeps it, and makes it again when it is deleted. Under .SECONDARY, make would not miss it.
kept: $(foreach step,$(STEPS),$(PARTS:.anonymized.jsonl.gz=.$(step).jsonl.gz)) $(PARTS) $(LISTS)

# The list of parts, rewritten only when it changes, so that taking a year away also rebuilds.
$(shell mkdir -p $(WORK) && echo '$(PARTS)' | cmp -s - $(WORK)/parts.txt || echo '$(PARTS)' > $(WORK)/parts.txt)

$(VIEWED)/%.rendered.jsonl.gz: $(WORK)/%.anonymized.jsonl.gz
	$(BIN)ps-render $< --view $(notdir $(VIEWED)) --out-dir $(WORK)/files $(GO_ON) $(RENDER_FLAGS) -o $@

# The findings outlive a failure, to be read.
$(VIEWED)/audit.passed: $(RENDERED) $(WORK)/parts.txt
	$(BIN)ps-audit $(RENDERED) $(AUDIT_FLAGS) -o $(@D)/audit.jsonl
	@touch $@

# One rule, so that the held-out papers always come from the same split as the training papers.
SPLIT = $(BIN)ps-split $(RENDERED) --balance-by $(BALANCE_BY) $(SPLIT_FLAGS)
$(VIEWED)/corpus.jsonl.gz: $(RENDERED) $(VIEWED)/audit.passed
	@rm -f $@
	$(SPLIT) --only validation --natural --quiet -o $(@D)/validation.papers.jsonl.gz
	$(SPLIT) --only test --natural --quiet -o $(@D)/test.papers.jsonl.gz
	$(SPLIT) $(GO_ON) -o $@

# A model of an earlier corpus is moved aside, never deleted. An unfinished one resumes.
$(MODEL)/model/card.json: $(VIEWED)/corpus.jsonl.gz
	if [ -f $@ ]; then mv $(@D) $(@D).until-$$(date +%Y%m%d-%H%M%S); fi
	$(LAUNCH) $(BIN)ps-train $< --base $(BASE) --view $(VIEW) --out-dir $(@D) $(TRAIN_FLAGS) --format table

$(MODEL)/%.scored.jsonl.gz: $(MODEL)/model/card.json
	$(BIN)ps-score $(VIEWED)/$*.papers.jsonl.gz --model $(MODEL)/model -o $@

$(MODEL)/calibration.json: $(MODEL)/validation.scored.jsonl.gz
	$(BIN)ps-calibrate $< --fit -o $@

$(MODEL)/test.calibrated.jsonl.gz: $(MODEL)/test.scored.jsonl.gz $(MODEL)/calibration.json
	$(BIN)ps-calibrate $< --calibration $(MODEL)/calibration.json -o $@

$(MODEL)/results.jsonl: $(MODEL)/test.calibrated.jsonl.gz
	$(BIN)ps-eval $< -o $@
	@$(BIN)ps-eval $< --format table --quiet
