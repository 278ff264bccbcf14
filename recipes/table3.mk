# The PaperScorer paper's Table 3 for your own models, each compared with the first on the same papers:
#
#   make -f recipes/table3.mk TEST=test.jsonl
#   make -f recipes/table3.mk TEST=test.jsonl VALIDATION=validation.jsonl API_FLAGS='--max-cost 20' \
#       MODELS='iclr-vision-7b builtin-text api:deepseek/deepseek-v4-pro api:google/gemini-3.1-pro@pages'
#
# TEST has decisions, and no model was trained on it; `ps-split --only test` makes a balanced one. A model is what
# ps-score --model takes, with @VIEW for another view than its own. With VALIDATION, each api: model's threshold is
# tuned there, as in the paper. Adding a model scores only that one.

MODELS ?= builtin-text builtin-abstract
WORK ?= work/table3
# For the models on this machine, and for those on a server. A --max-cost holds for each model and each file apart.
SCORE_FLAGS ?=
API_FLAGS ?=
# The share of failed papers that does not stop the recipe. The table gives each model's count.
MAX_ERRORS ?= 0.02
BIN ?= $(dir $(lastword $(MAKEFILE_LIST)))../bin/

$(if $(TEST),,$(error Name the test papers, with their decisions: TEST=test.jsonl))
$(if $(filter --dry-run,$(API_FLAGS)),$(error A dry run makes no table. For the cost: ps-score $(TEST) --model api:NAME --dry-run))

.PHONY: all
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:

# Each is rewritten only when it changes, so that other flags or an older file also score again. Logged replies are free.
remember = $(shell mkdir -p $(WORK) && said='$(subst ','\'',$(TEST) $(2))' && \
    { echo "$$said" | cmp -s - $(WORK)/$(1).txt || echo "$$said" > $(WORK)/$(1).txt; })
$(call remember,local,$(SCORE_FLAGS))
$(call remember,api,$(VALIDATION) $(API_FLAGS))

stem = $(WORK)/$(subst :,_,$(subst /,_,$(1)))
name = $(word 1,$(subst @, ,$(1)))
is_api = $(filter api:%,$(1))
is_tuned = $(and $(VALIDATION),$(call is_api,$(1)))
# A model's own file, so that one trained anew is scored anew.
weights = $(if $(call is_api,$(1)),,$(wildcard $(call name,$(1))/card.json $(filter %.gguf,$(call name,$(1)))))
score = $(BIN)ps-score --model '$(call name,$(1))' $(addprefix --view ,$(word 2,$(subst @, ,$(1)))) \
    $(if $(call is_api,$(1)),--log $(call stem,$(1)).log.jsonl $(API_FLAGS),$(SCORE_FLAGS)) --max-errors $(MAX_ERRORS)

define rules
$(call stem,$(1)).test.jsonl.gz: $(TEST) $(WORK)/$(if $(call is_api,$(1)),api,local).txt $(call weights,$(1)) $(if $(call is_tuned,$(1)),$(call stem,$(1)).calibration.json)
	$(call score,$(1)) $(TEST) $$(addprefix --calibration ,$$(filter %.calibration.json,$$^)) -o $$@

$(call stem,$(1)).calibration.json: $(VALIDATION) $(WORK)/api.txt
	$(call score,$(1)) $(VALIDATION) -o $(call stem,$(1)).validation.jsonl.gz
	$(BIN)ps-calibrate $(call stem,$(1)).validation.jsonl.gz --fit --tune-threshold -o $$@
endef
$(foreach model,$(sort $(MODELS)),$(eval $(call rules,$(model))))

all: $(foreach model,$(MODELS),$(call stem,$(model)).test.jsonl.gz)
	@$(BIN)ps-eval $^ --by model --against $< --quiet -o $(WORK)/table3.jsonl
	@$(BIN)ps-eval $^ --by model --against $< --summary --format table
