# make fixtures   the programs that the end-to-end tests and benchmarks trace
# make e2e        T=EXPRESSION runs the tests that pytest's -k selects
# make e2e-offline   the same for tests/offline only, without root
# make bench      T=NAME runs one benchmark
# make lint       checks only what has changed, on every core
# make format     applies clang-format to the C and C++ files
# make check-cycles   fails if the object files of a module call each other in a cycle
# make check-spdx     fails if a C, shell or new Python file, fixtures aside, has no SPDX line

include tests/fixtures/rules.mk

# sudo resets PATH, through which the tests find GCC 16.
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo env PATH="$$PATH:/usr/sbin:/sbin")
TEST_PYTHON = $(AS_ROOT) env LIVEGRIND_BUILD=$(abspath $(BUILD)) \
	$(foreach name,$(filter LIVEGRIND_%,$(.VARIABLES)),$(name)='$($(name))') $(PYTHON) -B

unit: $(addprefix $(FIXTURE_DIR)/,real/sqlite \
	$(addprefix safety/,backtrace fibers-by-hand exceptions-stripped goroutines))

include tests/fuzz/rules.mk tests/vm/rules.mk

e2e: all fixtures
	$(Q)$(TEST_PYTHON) -m pytest tests/offline tests/live $(if $(T),-k '$(T)')

.PHONY: e2e-offline
e2e-offline: AS_ROOT :=
e2e-offline: all fixtures
	$(Q)$(TEST_PYTHON) -m pytest tests/offline $(if $(T),-k '$(T)')

bench: all fixtures
	$(Q)$(TEST_PYTHON) tests/bench/run.py $(T)

CLANG_FORMAT ?= clang-format-22
CLANG_TIDY ?= clang-tidy-22

LINT_DIR := $(BUILD)/lint
# Every directory of the source tree, without the build's.
LINT_ROOTS := .ci $(filter-out build $(firstword $(subst /, ,$(patsubst $(CURDIR)/%,%,$(abspath $(BUILD))))),\
	$(patsubst %/,%,$(filter %/,$(wildcard */))))
LINT_CODE := $(shell find $(wildcard include src bpf tests) -name '*.[ch]' -o -name '*.cpp')
LINT_SHELL := $(shell grep -rlE '^.(!.*| shellcheck shell=)\b(ba)?sh$$' .ci packaging scripts tests)
LINT_PYTHON := $(shell grep -rlE '^.!.*python' scripts; find src scripts -name '*.py')
LINT_FLAKE8 := $(filter-out $(shell grep '^[a-z]' tests/flake8-exempt.txt),\
	$(sort $(wildcard *.py) $(shell find $(LINT_ROOTS) -name '*.py'; grep -rlE '^.!.*python' $(LINT_ROOTS))))
FORMAT_STAMPS := $(LINT_CODE:%=$(LINT_DIR)/%.format)
TIDY_STAMPS := $(patsubst %,$(LINT_DIR)/%.tidy,$(filter-out %.h,$(LINT_CODE)))

# By default the analyzer explores each function ten times as long, which would be half of CI.
ANALYZER_LIMIT := -Xclang -analyzer-config -Xclang max-nodes=20000
TIDY_FLAGS = $(SOURCE_FLAGS) -Isrc -Itests/unit
$(LINT_DIR)/src/plan/arm64_% $(LINT_DIR)/src/code/arm64/% $(LINT_DIR)/src/engine/uprobe/arm64/%: TIDY_FLAGS += -D__TARGET_ARCH_arm64
$(LINT_DIR)/bpf/%: TIDY_FLAGS = $(BPF_FLAGS)
$(LINT_DIR)/tests/fixtures/%.c.tidy: TIDY_FLAGS = -std=gnu23 $(FIXTURE_SOURCE_FLAGS)
$(LINT_DIR)/tests/fixtures/parallel/%.c.tidy: TIDY_FLAGS += -fopenmp -isystem /usr/include/$(shell $(CC) -print-multiarch)/mpich
$(LINT_DIR)/tests/fixtures/%.cpp.tidy: TIDY_FLAGS = -std=gnu++23 $(FIXTURE_SOURCE_FLAGS)

.PHONY: format lint lint-files
format:
	$(Q)$(CLANG_FORMAT) -i $(LINT_CODE)

lint:
	$(Q)$(MAKE) --no-print-directory --keep-going --output-sync -j$(or $(JOBS),$(shell nproc)) lint-files

lint-files: check-spdx check-cycles $(FORMAT_STAMPS) $(TIDY_STAMPS) $(LINT_DIR)/shell $(if $(LINT_PYTHON),$(LINT_DIR)/python) \
		$(LINT_FLAKE8:%=$(LINT_DIR)/%.flake8)
	@echo 'lint: $(words $(LINT_CODE) $(LINT_SHELL) $(sort $(LINT_PYTHON) $(LINT_FLAKE8))) files are clean'

ACYCLIC_MODULES := base profile registry engine collect feature capture store

.PHONY: check-cycles check-spdx
check-cycles: $(call get_module_objects,$(ACYCLIC_MODULES))
	$(Q)status=0; $(foreach module,$(ACYCLIC_MODULES),$(if $(call get_module_objects,$(module)),\
		scripts/check-call-cycles $(call get_module_objects,$(module)) || status=1;)) exit $$status

check-spdx:
	$(Q)scripts/check-spdx $(filter-out tests/fixtures/%,$(LINT_CODE) $(LINT_SHELL) $(LINT_FLAKE8))

$(LINT_DIR)/%.format: % .clang-format
	@mkdir -p $(@D)
	$(Q)$(CLANG_FORMAT) --dry-run --Werror $<
	@touch $@

$(LINT_DIR)/%.tidy: % .clang-tidy | $(GENERATED)
	$(call step,TIDY)
	$(Q)$(CLANG) $(TIDY_FLAGS) -MM -MP -MT $@ -MF $@.d $<
	$(Q)$(CLANG_TIDY) --quiet $< -- $(TIDY_FLAGS) -fno-caret-diagnostics $(ANALYZER_LIMIT)
	@touch $@

$(LINT_DIR)/shell: $(LINT_SHELL)
	$(call step,SHELL)
	$(Q)shellcheck $^
	@touch $@

$(LINT_DIR)/python: $(LINT_PYTHON)
	$(call step,MYPY)
	$(Q)mypy --strict --scripts-are-modules --cache-dir $(LINT_DIR)/mypy $^
	@touch $@

$(LINT_DIR)/%.flake8: % .flake8
	$(call step,FLAKE)
	$(Q)$(PYTHON) -m flake8 $<
	@touch $@

$(filter $(LINT_DIR)/bpf/%,$(TIDY_STAMPS)): bpf/.clang-tidy

-include $(TIDY_STAMPS:=.d)
