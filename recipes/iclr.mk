# Rebuild one or more years of ICLR: fetch, anonymize, render, audit, split, train, calibrate and evaluate.
#
#   make -f recipes/iclr.mk YEAR=2025
#   make -j2 -f recipes/iclr.mk YEAR='2023 2025' BASE=Qwen/Qwen2.5-VL-7B-Instruct VIEW=pages
#   make -f recipes/iclr.mk PAPERS=corpus.jsonl
#   make -f recipes/iclr.mk PAPERS=pdfs/ LABELS=decisions.csv
#
# A YEAR needs an OpenReview login. The recipe stops if the audit finds a leak. predictor.mk has the other settings.

WORK ?= work/iclr
# For ps-fetch. With PAPERS, for the step that reads them, such as: --map 'id=Paper ID'
FETCH_FLAGS ?=
BALANCE_BY := year

include $(or $(wildcard $(dir $(lastword $(MAKEFILE_LIST)))common.mk),$(shell dirname "$(MAKEFILE_LIST)" | sed 's/^ //; s/[][ ]/\\&/g')/common.mk)

$(if $(YEAR)$(PAPERS),,$(error Name the year: YEAR=2025. Or name papers with decisions: PAPERS=corpus.jsonl))
$(if $(and $(YEAR),$(PAPERS)),$(error Name YEAR or PAPERS, not both))
$(if $(and $(YEAR),$(LABELS)),$(error LABELS belongs to PAPERS))
parts := $(if $(PAPERS),local,$(call unique,$(YEAR)))
papers := $(call inputs,PAPERS)
labels := $(call inputs,LABELS)

include $(call beside,predictor.mk)

ifeq ($(PAPERS),)
$(call for_each,$(parts),%.fetched.jsonl.gz,): $(call trusting_stamp,fetch,$(call effect,$(FETCH_FLAGS)))
	$(bin)ps-fetch openreview --year $(stem) $(call into,downloads,$(FETCH_FLAGS)) -o $(target)
else
# The whole sample is every paper, with its labels.
$(call at,local.fetched.jsonl.gz): $(call stamp,local,$(papers) $(call state,$(papers) $(labels)) $(call effect,$(FETCH_FLAGS)))
	$(bin)ps-split $(papers) $(if $(labels),$(call default,--labels,$(labels),$(FETCH_FLAGS))) \
	    $(call default,--sample,1,$(FETCH_FLAGS)) $(call go_on,$(FETCH_FLAGS)) $(FETCH_FLAGS) -o $(target)

# The stamp above covers the records, and this covers the files that they name.
$(call at,local.anonymized.jsonl.gz): $(if $(call has,local.anonymized.jsonl.gz),$(shell gzip -dcf $(call in,local.fetched.jsonl.gz) | \
    python3 $(call quote,$(recipes)/changed_papers.py) $(call in,local.anonymized.jsonl.gz)))

# Too few papers show before any is rendered.
$(call at,local.anonymized.jsonl.gz): | $(call at,local.enough)
$(call at,local.enough): $(call at,local.fetched.jsonl.gz) $(call stamp,enough,$(split_settings))
	$(split) $(least) $(source) --quiet > /dev/null
	@touch $(target)
endif

$(call for_each,$(parts),%.anonymized.jsonl.gz,%.fetched.jsonl.gz): $(anonymize_stamp)
	$(anonymize) $(stem_source) -o $(target)
