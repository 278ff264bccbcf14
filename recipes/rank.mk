# From papers to fused ratings, with one tournament for each judge:
#
#   make -f recipes/rank.mk PAPERS=papers.jsonl JUDGES='xiaomi/mimo-v2.5-pro deepseek/deepseek-v4-pro'
#   make -f recipes/rank.mk YEAR=2026 JUDGE_FLAGS='--max-cost 20'
#
# More ROUNDS or another judge pay only for what is new. After raising --max-cost, add -B.

WORK ?= work/rank$(YEAR:%=-%)
JUDGES ?= xiaomi/mimo-v2.5-pro deepseek/deepseek-v4-pro
FUSE_FLAGS ?=

include $(dir $(lastword $(MAKEFILE_LIST)))judging.mk

stem = $(WORK)/$(call slug,$(1)).$(ROUNDS)-rounds

define tournament
$(call stem,$(1)).orderings.jsonl: $(PAPERS)
	$$(call judge,$(1)) --rounds $(ROUNDS)
endef
$(foreach model,$(JUDGES),$(eval $(call tournament,$(model))))

$(WORK)/fused.jsonl: $(foreach model,$(JUDGES),$(call stem,$(model)).ratings.jsonl)
	$(BIN)ps-fuse $^ $(FUSE_FLAGS) -o $@
