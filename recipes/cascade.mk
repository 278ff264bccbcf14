# A cheap judge on every paper, and an expensive one only on the band where decisions flip:
#
#   make -f recipes/cascade.mk PAPERS=papers.jsonl CHEAP=small/model EXPENSIVE=large/model
#
# After changing a setting, add -B: logged replies cost nothing.

WORK ?= work/cascade$(YEAR:%=-%)
BAND ?= 20:60
EXPENSIVE_ROUNDS ?= 3

include $(dir $(lastword $(MAKEFILE_LIST)))judging.mk

ifeq ($(and $(CHEAP),$(EXPENSIVE)),)
$(error Name both judges: CHEAP=small/model EXPENSIVE=large/model)
endif

$(WORK)/cheap.orderings.jsonl: $(PAPERS)
	$(call judge,$(CHEAP)) --rounds $(ROUNDS)

$(WORK)/expensive.orderings.jsonl: $(WORK)/cheap.ratings.jsonl
	$(call judge,$(EXPENSIVE)) --rounds $(EXPENSIVE_ROUNDS) --band $(BAND) --ratings $<

$(WORK)/fused.jsonl: $(WORK)/cheap.ratings.jsonl $(WORK)/expensive.ratings.jsonl
	$(BIN)ps-fuse $^ --by-precision -o $@
