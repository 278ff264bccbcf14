# A conference's submissions in, one workbook out: your own rows, with the desk check, the chance and any rank.
#
#   make -f recipes/chair.mk PAPERS=subs.xlsx PDFS=pdfs VENUE=iclr2027
#   make -f recipes/chair.mk PAPERS=subs.xlsx PDFS=pdfs VENUE=iclr2027 SCORES='Mean score' JUDGES=deepseek/deepseek-v4-pro
#
# The result is WORK/submissions.xlsx. Nothing is sent anywhere unless JUDGES are named. A second run checks only the
# PDFs that have changed, and pays only for new batches. judging.mk has the judges' settings.

WORK ?= work/chair
WORKBOOK ?= submissions.xlsx
# The folder of the PDFs. A row names its file in a column, or has ID.pdf there.
PDFS ?=
VENUE ?=
JUDGES ?=
# Columns of the export that count as judges, with commas between them.
SCORES ?=
# For every command that reads the export, such as: --map pdf=Files
READ_FLAGS ?=
# Such as: --max-pages 8 --waive link
CHECK_FLAGS ?=
# Such as: --base-rate 25%
SCORE_FLAGS ?=
FUSE_FLAGS ?=
# A row that a judge cannot be shown only gets no rank.
MAX_ERRORS ?= 0.5

include $(or $(wildcard $(dir $(lastword $(MAKEFILE_LIST)))common.mk),$(shell dirname "$(MAKEFILE_LIST)" | sed 's/^ //; s/[][ ]/\\&/g')/common.mk)

$(if $(PAPERS),,$(error Name the export of the submissions: PAPERS=subs.xlsx))
export_files := $(call inputs,PAPERS)
pdfs := $(call inputs,PDFS)
comma := ,
columns := $(if $(SCORES),--score $(subst $(comma),' --score ',$(subst $(comma)$(space),$(comma),$(call quoted,$(SCORES)))))
names := $(call unique,$(JUDGES))
result := $(WORKBOOK)

ifeq ($(names),)
all: $(call at,$(result))
else
override JUDGE_FLAGS += $(if $(pdfs),--root $(pdfs)) $(READ_FLAGS)
include $(call beside,judging.mk)
endif

ratings = $(tournaments:=.ratings.jsonl)
scored := $(if $(names)$(SCORES),scored.jsonl,$(result))

# Without PDFS, the export's own column says where the files are, and only the check can tell whether they have changed.
check_stamp := $(call stamp,check,$(export_files) $(pdfs) $(call state,$(export_files) $(pdfs)) $(VENUE) \
    $(call model_state,$(VENUE)) $(call effect,$(READ_FLAGS) $(CHECK_FLAGS)))

# A paper that fails keeps its row, and findings are no failure of the recipe.
$(call at,checked.jsonl): $(check_stamp) $(if $(pdfs),,FORCE)
	@rm -f $(target)
	$(bin)ps-anonymize --check $(export_files) $(if $(pdfs),--root $(pdfs)) $(if $(VENUE),--venue $(call path,$(VENUE))) \
	    --keep-text --cache $(call in,cache) --max-errors 1 $(READ_FLAGS) $(CHECK_FLAGS) -o $(target) || test $$? = 3

$(call at,$(scored)): $(call at,checked.jsonl) $(call stamp,score,$(scored) $(call effect,$(SCORE_FLAGS)))
	@rm -f $(call in,scored.jsonl)
	$(bin)ps-score $(source) $(if $(filter --calibrate,$(SCORE_FLAGS)),,--calibrate) --max-errors 1 $(SCORE_FLAGS) -o $(target)

ifneq ($(scored),$(result))
$(call at,$(result)): $(call at,scored.jsonl $(ratings)) $(call stamp,rank,$(ratings) $(SCORES) $(call effect,$(FUSE_FLAGS)))
	$(bin)ps-fuse $(or $(call in,$(ratings)),/dev/null) --papers $(source) $(columns) --max-errors 1 $(FUSE_FLAGS) -o $(target)
endif
