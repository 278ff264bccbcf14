# Rebuild months of arXiv: fetch the sources, label, compile anonymously, render, audit, split, train, calibrate, evaluate.
#
#   make -f recipes/arxiv.mk MONTHS=2024-01..2024-12          # prints the cost, and stops
#   make -j2 -f recipes/arxiv.mk MONTHS=2024-01..2024-12 YES=1
#
# The download is billed to your AWS account. predictor.mk has the other settings.

$(if $(MONTHS),,$(error Name the months: MONTHS=2024-01..2024-12))
WORK ?= work/arxiv
# A paper that is rejected at one venue may be accepted at any other, so more lists give fewer false rejects.
VENUES ?= aaai acl aistats coling colm corl cvpr eccv emnlp iccv iclr icml ijcai naacl neurips wacv
FETCH_FLAGS ?=
LIST_FLAGS ?=
BALANCE_BY := venue
STEPS := fetched labelled compiled
PARTS := $(MONTHS:%=$(WORK)/%.anonymized.jsonl.gz)
LISTS := $(VENUES:%=$(WORK)/lists/%.jsonl.gz)

include $(dir $(lastword $(MAKEFILE_LIST)))predictor.mk

$(WORK)/lists/%.jsonl.gz:
	$(BIN)ps-fetch paperlist --venue $* --out-dir $(WORK)/downloads $(LIST_FLAGS) -o $@

$(WORK)/%.fetched.jsonl.gz:
	$(BIN)ps-fetch arxiv-bulk --months $* --out-dir $(WORK)/downloads $(if $(filter-out 0 no,$(YES)),--yes) $(GO_ON) $(FETCH_FLAGS) -o $@

# Before compiling, since most of arXiv has no venue's template.
$(WORK)/%.labelled.jsonl.gz: $(WORK)/%.fetched.jsonl.gz $(LISTS)
	$(BIN)ps-label $< $(LISTS:%=--list %) $(GO_ON) -o $@

$(WORK)/%.compiled.jsonl.gz: $(WORK)/%.labelled.jsonl.gz
	$(BIN)ps-anonymize $< --out-dir $(WORK)/files $(GO_ON) $(RENDER_FLAGS) -o $@

# Again, now that the pages are counted. Papers that did not compile go on to the audit.
$(WORK)/%.anonymized.jsonl.gz: $(WORK)/%.compiled.jsonl.gz $(LISTS)
	$(BIN)ps-label $< $(LISTS:%=--list %) $(GO_ON) -o $@
