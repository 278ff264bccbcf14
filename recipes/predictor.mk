# What iclr.mk and arxiv.mk share: from anonymized papers with decisions to a model and its measured results.
# The file that includes this one sets WORK, PARTS (files of anonymized records) and BALANCE_BY.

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

.PHONY: all
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.PRECIOUS: $(MODEL)/model/card.json

all: $(MODEL)/results.jsonl

# The list of parts, rewritten only when it changes, so that taking a year away also rebuilds.
$(shell mkdir -p $(WORK) && echo '$(PARTS)' | cmp -s - $(WORK)/parts.txt || echo '$(PARTS)' > $(WORK)/parts.txt)

$(VIEWED)/%.rendered.jsonl.gz: $(WORK)/%.anonymized.jsonl.gz
	$(BIN)ps-render $< --view $(notdir $(VIEWED)) --out-dir $(WORK)/files $(GO_ON) $(RENDER_FLAGS) -o $@

$(VIEWED)/audit.jsonl: $(RENDERED) $(WORK)/parts.txt
	$(BIN)ps-audit $(RENDERED) $(AUDIT_FLAGS) -o $@

$(VIEWED)/corpus.jsonl.gz: $(RENDERED) $(VIEWED)/audit.jsonl
	$(BIN)ps-split $(RENDERED) --balance-by $(BALANCE_BY) $(GO_ON) $(SPLIT_FLAGS) -o $@

# A model of an earlier corpus is moved aside, never deleted. An unfinished one resumes.
$(MODEL)/model/card.json: $(VIEWED)/corpus.jsonl.gz
	if [ -f $@ ]; then mv $(@D) $(@D).until-$$(date +%Y%m%d-%H%M%S); fi
	$(LAUNCH) $(BIN)ps-train $< --base $(BASE) --view $(VIEW) --out-dir $(@D) $(TRAIN_FLAGS) --format table

$(VIEWED)/%.papers.jsonl.gz: $(RENDERED) $(VIEWED)/audit.jsonl
	$(BIN)ps-split $(RENDERED) --balance-by $(BALANCE_BY) $(SPLIT_FLAGS) --only $* --natural --quiet -o $@

$(MODEL)/%.scored.jsonl.gz: $(VIEWED)/%.papers.jsonl.gz $(MODEL)/model/card.json
	$(BIN)ps-score $< --model $(MODEL)/model -o $@

$(MODEL)/calibration.json: $(MODEL)/validation.scored.jsonl.gz
	$(BIN)ps-calibrate $< --fit -o $@

$(MODEL)/test.calibrated.jsonl.gz: $(MODEL)/test.scored.jsonl.gz $(MODEL)/calibration.json
	$(BIN)ps-calibrate $< --calibration $(MODEL)/calibration.json -o $@

$(MODEL)/results.jsonl: $(MODEL)/test.calibrated.jsonl.gz
	$(BIN)ps-eval $< -o $@
	@$(BIN)ps-eval $< --format table --quiet
