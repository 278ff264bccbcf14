# What every recipe shares: paths that may hold spaces, and steps that run again when their settings or inputs change.
#
# A recipe sets WORK and then includes this file. make splits MAKEFILE_LIST at spaces, so that line has a second way
# to find it. The user's inputs are never prerequisites, since an older file would pass for an unchanged one.

.PHONY: all FORCE
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SUFFIXES:

nothing :=
space := $(nothing) $(nothing)
hash := \#
parentheses := ( )
same = $(and $(findstring x$(1),x$(2)),$(findstring x$(2),x$(1)))
unique = $(if $(1),$(firstword $(1)) $(call unique,$(filter-out $(firstword $(1)),$(1))))
# $(call among,CHARACTERS,TEXT): those that the text holds.
among = $(strip $(foreach character,$(1),$(findstring $(character),$(2))))

# Paths for the shell.

shell_characters := ' " ` $$ & | ; < > * ? [ ] { } ~ ! \ $(hash) $(parentheses)
quoted = '$(subst ','\'',$(1))'
quote = $(if $(findstring $(space),$(1))$(call among,$(shell_characters),$(1)),$(call quoted,$(1)),$(1))
# Not every shell expands the tilde in PAPERS=~/papers.jsonl.
home = $(if $(filter ~/%,$(firstword $(1))),$(subst |~/,$(HOME)/,|$(1)),$(1))
path = $(call quote,$(call home,$(1)))
exists = $(if $(1),$(shell test -e $(call path,$(1)) && echo yes))
pattern = $(subst *,'*',$(subst ?,'?',$(subst [,'[',$(subst ],']',$(subst -,'-',$(call quoted,$(call home,$(1))))))))
patterns = $(foreach word,$(1),$(call $(if $(call among,* ? [,$(word)),pattern,path),$(word)))
existing = $(if $(shell ls -d -- $(2) >/dev/null 2>&1 || echo no),$(error $(1): no such file or folder: $($(1))),$(2))
# $(call inputs,VARIABLE): its value as one path if that exists, or else as several paths or patterns.
inputs = $(if $($(1)),$(call existing,$(1),$(call $(if $(call exists,$($(1))),path,patterns),$($(1)))))

recipes := $(shell list=$(call quoted,$(MAKEFILE_LIST)); \
    until [ -f "$$list" ] || [ "$$list" = "$${list$(hash)* }" ]; do list=$${list$(hash)* }; done; dirname "$$list")
# The checkout's commands, unless it is not set up and others are installed.
BIN ?= $(if $(call exists,$(recipes)/../.venv)$(shell command -v ps-score >/dev/null || echo none),$(recipes)/../bin/)
# A BIN that is no folder is a command's first words, such as 'uv run '.
bin := $(if $(filter %/,$(lastword $(BIN))),$(call path,$(BIN)),$(BIN))

# Paths for make.

make_characters := % : ; = | * ? \ $$ $(hash)
escape = $(subst $(space),\$(space),$(1))
check_name = $(if $(call among,$(make_characters),$(1)),\
    $(error make cannot name a file with $(call among,$(make_characters),$(1)) in it: $(1). Choose another name, or link to it))

work := $(call home,$(WORK))
$(if $(work),$(call check_name,$(work)),$(error Name a folder for the results))
# make takes brackets literally only as long as they match nothing.
$(if $(and $(findstring ],$(work)),$(filter-out $(work),$(wildcard $(call escape,$(work))))),\
    $(error make would take $(work) for $(wildcard $(call escape,$(work))). Choose another name))

# Files under WORK: `at` names them in a rule's first line, and `in` names them in its commands.
at = $(foreach name,$(1),$(call escape,$(work))/$(name))
in = $(foreach name,$(1),$(call quote,$(work)/$(name)))
has = $(call exists,$(work)/$(1))
target = $(call quote,$@)
source = $(call quote,$<)
beside = $(subst [,\[,$(call escape,$(recipes)))/$(1)

# $(call for_each,STEMS,TARGET,PREREQUISITES): the targets of a static pattern rule, whose own form breaks at a space
# in WORK. The rule's commands have $(stem) for $*, and $(stem_source) for $<.
for_each = $(foreach stem,$(1),$(eval $(stem_rule))$(call with_stem,$(2)))
with_stem = $(call at,$(subst %,$(stem),$(1)))
define stem_rule
$$(call with_stem,$$(2)): $$(call with_stem,$$(3))
$$(call with_stem,$$(2)): stem := $$(stem)
$$(call with_stem,$$(2)): stem_source := $$(call in,$$(subst %,$$(stem),$$(firstword $$(3))))
endef

# Flags.

# $(call default,OPTION,VALUE,FLAGS): the option, unless the user's flags hold it. No command takes one twice.
default = $(if $(filter $(1) $(1)=%,$(3)),,$(1) $(2))
is_dry = $(filter --dry-run,$(1))
# A recipe sets this in a dry run, which writes no stamp.
dry :=

# Stamps. Each is a file under WORK/.settings that says what a step's result was made with.

# $(call state,PATHS): a checksum of these files and folders, which are quoted for the shell.
state = $(if $(1),$(shell sh $(call quote,$(recipes)/describe.sh) files $(1)))
# $(call model_state,NAME): the same for a model that is a file or a folder, and nothing for a name.
model_state = $(if $(call exists,$(1)),$(call state,$(call path,$(1))))
# $(call effect,FLAGS): the flags that can change a result, and the state of the files that they name.
effect = $(if $(strip $(1)),$(shell sh $(call quote,$(recipes)/describe.sh) flags $(1)))

stamp_file = .settings/$(1).txt
define stamp_rule
$$(call at,$$(call stamp_file,$$(1))): text := $$(strip $$(2))
$$(call at,$$(call stamp_file,$$(1))): $$(if $$(call is_stamped,$$(1),$$(2)),,FORCE)
	@$$(if $$(dry),,$$(write_stamp)$(if $(3), && touch -t 200001010000 $$(target)))
endef
is_stamped = $(call same,$(strip $(2)),$(shell cat $(call in,$(call stamp_file,$(1))) 2>/dev/null))
write_stamp = mkdir -p $(call in,.settings) && printf '%s\n' $(call quoted,$(text)) > $(target)

# $(call stamp,NAME,TEXT): a prerequisite that is written anew only when its text differs.
stamp = $(eval $(stamp_rule))$(call at,$(call stamp_file,$(1)))
# The same for slow work, as a rule's last prerequisite. A result that has no stamp yet is kept: its first is backdated.
trusting_stamp = $(if $(call has,$(call stamp_file,$(1))),$(call stamp,$(1),$(2)),| $(call stamp,$(1),$(2),backdated))

# Models that are paid for. The recipe lists its models in `names`.

checksum = $(firstword $(shell printf %s $(call quoted,$(1)) | cksum))
plain_slug = $(call check_name,$(subst :,_,$(1)))$(subst :,_,$(subst /,_,$(1)))
own_slug = $(call plain_slug,$(1)).$(call checksum,$(1))
collides = $(strip $(foreach other,$(filter-out $(1),$(names)),$(call same,$(call plain_slug,$(other)),$(call plain_slug,$(1)))))
# A model's name as a file's. Names such as a/b and a:b get a checksum too, and keep it once they have a log.
find_slug = $(call $(if $(call collides,$(1))$(call has,$(call own_slug,$(1)).log.jsonl),own_slug,plain_slug),$(1))
# Looked up once for each name, since that takes a shell.
slug = $(foreach key,slug.$(subst :,^,$(1)),$(if $($(key)),,$(eval $$(key) := $$(call find_slug,$$(1))))$($(key)))
slugs = $(foreach model,$(1),$(call slug,$(model)))
stem_model = $(strip $(foreach model,$(names),$(if $(call same,$(stem),$(call slug,$(model))),$(model))))

plain_log = $(call in,$(call plain_slug,$(1)).log.jsonl)
own_log = $(call in,$(call slug,$(1)).log.jsonl)
log = $(call $(if $(and $(dry),$(if $(call has,$(call slug,$(1)).log.jsonl),,new)),plain_log,own_log),$(1))
# What a model was paid for under the plain name goes with it.
keep_replies = $(if $(dry)$(call same,$(call own_log,$(1)),$(call plain_log,$(1))),,\
    test -f $(call own_log,$(1)) || test ! -f $(call plain_log,$(1)) || cp -p $(call plain_log,$(1)) $(call own_log,$(1)))
