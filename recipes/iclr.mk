# Rebuild one or more years of ICLR: fetch, anonymize, render, audit, split, train, calibrate and evaluate.
#
#   make -f recipes/iclr.mk YEAR=2025
#   make -j2 -f recipes/iclr.mk YEAR='2023 2025' BASE=Qwen/Qwen2.5-VL-7B-Instruct VIEW=pages
#
# It needs an OpenReview login, and stops if the audit finds a leak. predictor.mk has the other settings.

$(if $(YEAR),,$(error Name the year: YEAR=2025))
WORK ?= work/iclr
FETCH_FLAGS ?=
BALANCE_BY := year
STEPS := fetched
PARTS := $(YEAR:%=$(WORK)/%.anonymized.jsonl.gz)

include $(dir $(lastword $(MAKEFILE_LIST)))predictor.mk

$(WORK)/%.fetched.jsonl.gz:
	$(BIN)ps-fetch openreview --year $* --out-dir $(WORK)/downloads $(GO_ON) $(FETCH_FLAGS) -o $@

$(WORK)/%.anonymized.jsonl.gz: $(WORK)/%.fetched.jsonl.gz
	$(BIN)ps-anonymize $< --out-dir $(WORK)/files $(GO_ON) $(RENDER_FLAGS) -o $@
