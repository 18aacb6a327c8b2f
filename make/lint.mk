# `make lint` checks the whole tree; `make lint FILES='user/plan/*.c'` checks only those files.
FILES ?= $(shell git ls-files --cached --others --exclude-standard)
linted = $(filter $(1),$(LINTED))
LINTED = $(eval LINTED := $$(wildcard $$(FILES)))$(LINTED)

.PHONY: lint lint-format lint-includes lint-tidy lint-python lint-shell lint-javascript
lint: lint-format lint-includes lint-tidy lint-python lint-shell lint-javascript

# $(call check,COMMAND,FILES) does nothing when there are no such files.
check = $(if $(2),@echo $(firstword $(1)); $(1) $(2))

lint-format:
	$(call check,clang-format --dry-run --Werror,$(call linted,%.c %.h %.cc))

lint-includes:
	$(call check,awk -f make/includes.awk,$(call linted,user/%.c user/%.h))

# Files are separate targets, so that -j spreads them.
lint-tidy:
	@$(MAKE_IN_PARALLEL) --keep-going tidy/ $(addprefix tidy/,$(call linted,%.c))

TIDY = @echo clang-tidy $*; clang-tidy --quiet $* -- -fno-caret-diagnostics
tidy/%: TIDY_FLAGS = -std=gnu11 $(WARNINGS) $(INCLUDES)
tidy/bpf/%: TIDY_FLAGS = $(BPF_FLAGS)
tidy/tests/programs/%: TIDY_FLAGS = -std=gnu11 -w
tidy/: ; @:
tidy/%: % | $(GENERATED)
	$(TIDY) $(TIDY_FLAGS)

TYPED_PYTHON = $(filter-out tests/conftest.py tests/e2e/% tests/programs/% tests/kernels/%, \
	$(call linted,%.py))
lint-python:
	$(call check,flake8,$(call linted,%.py))
	$(call check,mypy --strict --cache-dir=$(BUILD)/mypy,$(TYPED_PYTHON))

SHELL_SCRIPTS = $(shell grep -slE '^\#!/.*[/ ](ba)?sh$$|^\# shellcheck shell' /dev/null $(LINTED))
lint-shell:
	$(call check,shellcheck,$(SHELL_SCRIPTS))

NODE_BIN = $(TOOLS)/node/node_modules/.bin
lint-javascript: export NODE_PATH = $(TOOLS)/node/node_modules
lint-javascript:
	$(call check,$(NODE_BIN)/eslint --config tests/tools/eslint.config.cjs,$(call linted,%.js))
	$(call check,$(NODE_BIN)/tsc --allowJs --checkJs --noEmit --target es2020,$(call linted,user/%.js))
