# From a checkpoint to a GGUF whose scores have been checked against the original's:
#
#   make -f recipes/laptop.mk MODEL=iclr-text-3b CHECK=validation.jsonl
#
# MODEL is an alias, a hub name or a folder. CHECK is records, or a folder of PDFs. The file reaches OUT only if it
# passes; one that fails stays in OUT/unchecked.
QUANT ?= f16
OUT ?= work/laptop
NAME ?= $(notdir $(MODEL:/=))-$(QUANT).gguf
EXPORT_FLAGS ?=
BIN ?= $(dir $(lastword $(MAKEFILE_LIST)))../bin/

$(if $(and $(MODEL),$(CHECK)),,$(error Name the model and the papers: MODEL=iclr-text-3b CHECK=validation.jsonl))

$(OUT)/$(NAME): $(CHECK) $(wildcard $(MODEL)/*.safetensors)
	rm -f $(OUT)/unchecked/$(NAME)
	$(BIN)ps-export $(MODEL) $(OUT)/unchecked/$(NAME) --quant $(QUANT) --check $(CHECK) $(EXPORT_FLAGS)
	if [ -f $(OUT)/unchecked/mmproj-$(NAME) ]; then mv $(OUT)/unchecked/mmproj-$(NAME) $(OUT); fi
	mv $(OUT)/unchecked/$(NAME) $@
