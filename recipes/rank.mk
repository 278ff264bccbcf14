# The whole protocol: a tournament for each judge and year, fused ratings, and the site with its validity and costs.
#
#   make -f recipes/rank.mk PAPERS=papers.jsonl JUDGES='xiaomi/mimo-v2.5-pro deepseek/deepseek-v4-pro'
#   make -f recipes/rank.mk YEAR='2024 2025 2026' JUDGE_FLAGS='--max-cost 20'
#
# The cap is for each judge and year. More ROUNDS, papers, judges or years pay only for what is new.
# judging.mk has the other settings.

several_years := $(word 2,$(YEAR))
# A year is in the folder that it would have alone, so that nothing is bought twice.
year_prefix := $(if $(WORK),/,-)
WORK ?= work/rank$(if $(several_years),,$(YEAR:%=-%))
JUDGES ?= xiaomi/mimo-v2.5-pro deepseek/deepseek-v4-pro
FUSE_FLAGS ?=
# Such as: --title 'Our workshop'
REPORT_FLAGS ?=

include $(or $(wildcard $(dir $(lastword $(MAKEFILE_LIST)))common.mk),$(shell dirname "$(MAKEFILE_LIST)" | sed 's/^ //; s/[][ ]/\\&/g')/common.mk)

$(if $(strip $(JUDGES)),,$(error Name a judge or more: JUDGES=deepseek/deepseek-v4-pro))
names := $(call unique,$(JUDGES))
# $(call report,RECORDS,FETCHED_PAPERS)
report = for path in $(or $(call inputs,PAPERS),$(2)); do set -- "$$@" --papers "$$path"; done; \
    $(bin)ps-report $(1) "$$@" $(call default,--out-dir,$(call in,site),$(REPORT_FLAGS)) $(REPORT_FLAGS) -o $(call in,site.jsonl)

ifeq ($(several_years),)

include $(call beside,judging.mk)

$(call at,fused.jsonl): $(call at,$(tournaments:=.ratings.jsonl)) $(call stamp,fuse,$(tournaments) $(call effect,$(FUSE_FLAGS)))
	$(bin)ps-fuse $(call in,$(tournaments:=.ratings.jsonl)) $(FUSE_FLAGS) -o $(target)

$(call at,orderings.jsonl): $(call at,fused.jsonl)
	cat $(call in,$(tournaments:=.orderings.jsonl)) > $(target)

all ratings: $(if $(dry),,$(call at,orderings.jsonl))
all: $(if $(dry),,$(call at,site.jsonl))

$(call at,site.jsonl): $(call at,orderings.jsonl) $(call stamp,site,$(call effect,$(REPORT_FLAGS)))
	$(call report,$(call in,fused.jsonl orderings.jsonl),$(call in,fetched.jsonl))

else

years := $(call unique,$(YEAR))
of_years = $(foreach year,$(years),$(call quote,$(work)$(year_prefix)$(year)/$(1)))
.PHONY: $(years)

$(years):
	@$(MAKE) --no-print-directory -f $(call quote,$(recipes)/rank.mk) ratings YEAR=$@ WORK=$(call quote,$(work)$(year_prefix)$@)

all: $(years)
ifeq ($(call is_dry,$(JUDGE_FLAGS)),)
	@mkdir -p $(call quote,$(work))
	$(call report,$(call of_years,fused.jsonl) $(call of_years,orderings.jsonl),$(call of_years,fetched.jsonl))
endif

endif
