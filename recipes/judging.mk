# What the recipes with judges share. Logs are kept beside the results, so no reply is ever paid for twice.

ROUNDS ?= 4
# Such as: --max-cost 20 --base-url http://localhost:8000/v1. With --dry-run, the recipe only prints the estimates.
JUDGE_FLAGS ?=
# The share of failed papers and batches that does not stop the recipe.
MAX_ERRORS ?= 0.02
dry := $(call is_dry,$(JUDGE_FLAGS))

# With YEAR and PAPERS, only the papers of that `year` are judged. With YEAR alone, the papers are that year's submissions to ICLR, or this share of them.
SAMPLE ?= 0.1
FETCH_FLAGS ?=

.PHONY: estimate ratings
all ratings: $(if $(dry),estimate,$(call at,$(or $(result),fused.jsonl)))

$(if $(word 2,$(YEAR)),$(error Each year has tournaments of its own: name one YEAR))
ifneq ($(PAPERS),)
sample :=
feed :=
papers := $(call inputs,PAPERS)
papers_state := $(papers) $(call state,$(papers))$(YEAR:%= %)
own_year := $(YEAR:%= --year %)
else
$(if $(YEAR),,$(error Name the papers, records with an id, a title and an abstract: PAPERS=papers.jsonl. Or name a year of ICLR: YEAR=2026))
sample := $(call at,sample.jsonl)
papers_state := $(YEAR) $(SAMPLE)
take_sample = $(bin)ps-split $(call in,fetched.jsonl) --sample $(SAMPLE)
# A dry run leaves the sample on disk alone.
papers := $(if $(dry),-,$(call in,sample.jsonl))
feed := $(if $(dry),$(take_sample) --quiet | )
estimate: $(call at,fetched.jsonl)

fetched_year := $(shell sed -n 's/.*"year": *\([0-9]\{4\}\).*/\1/p; 1q' $(call in,fetched.jsonl) 2>/dev/null)
other_year := $(filter-out $(YEAR),$(fetched_year))

# Never again, even under -B: one withdrawal would change the sample, and so most batches. Delete it to fetch anew.
$(call at,fetched.jsonl): $(if $(other_year),FORCE)
	$(if $(other_year),mv -- $(target) $(call in,fetched.$(other_year).jsonl))
	@test -f $(target) || test ! -f $(call in,fetched.$(YEAR).jsonl) || mv -- $(call in,fetched.$(YEAR).jsonl) $(target)
	test -f $(target) || $(bin)ps-fetch openreview $(call default,--year,$(YEAR),$(FETCH_FLAGS)) --no-pdf \
	    $(call default,--out-dir,$(call in,downloads),$(FETCH_FLAGS)) $(FETCH_FLAGS) -o $(target)

$(sample): $(call at,fetched.jsonl) $(call stamp,sample,$(papers_state))
	$(take_sample) -o $(target)
endif

judge_effect := $(call effect,$(JUDGE_FLAGS))
# $(call judge_settings,MODEL): what its orderings depend on.
judge_settings = $(1) $(call model_state,$(1)) $(papers_state) $(MAX_ERRORS) $(judge_effect)

# $(call judge,MODEL,ROUNDS): the command, less its output.
judge = $(feed)$(bin)ps-judge $(papers)$(own_year) --judge $(call quoted,$(1)) $(call default,--rounds,$(2),$(JUDGE_FLAGS)) \
    $(call default,--log,$(call log,$(1)),$(JUDGE_FLAGS)) $(call default,--max-errors,$(MAX_ERRORS),$(JUDGE_FLAGS)) $(JUDGE_FLAGS)

# Unless a recipe has tournaments of its own, each of the judges in `names` sees all papers.
ifndef tournaments
tournaments = $(addsuffix .$(ROUNDS)-rounds,$(call slugs,$(names)))
stamps := $(foreach model,$(names),$(call stamp,$(call slug,$(model)).judge,$(call judge_settings,$(model))))

$(call for_each,$(call slugs,$(names)),%.$(ROUNDS)-rounds.orderings.jsonl,$(call stamp_file,%.judge)): $(sample)
	@$(call keep_replies,$(stem_model))
	$(call judge,$(stem_model),$(ROUNDS)) -o $(target)

estimate:
	@$(foreach model,$(names),$(call judge,$(model),$(ROUNDS)) &&) true
endif

$(call for_each,$(tournaments),%.ratings.jsonl,%.orderings.jsonl):
	$(bin)ps-pl-fit $(stem_source) -o $(target)
