# make fuzz       libFuzzer on each parser, under ASan and UBSan: FUZZ_SECONDS each; T=NAME picks one

FUZZ_SECONDS ?= 60
FUZZ_DIR := $(BUILD)/fuzz
FUZZERS := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_OBJECTS := $(patsubst %.c,$(FUZZ_DIR)/%.o,tests/fuzz/fuzz.c \
	$(filter $(foreach module,base profile symbols code plan target arena registry collect store analysis table report export,src/$(module)/%) \
		src/engine/uprobe/$(ISA)/placement.c,$(SOURCES)))

COMPILE_FUZZ = $(CLANG) $(SOURCE_FLAGS) $(WARNINGS) $(SANITIZE) -fsanitize=fuzzer-no-link -Isrc
$(eval $(call track_command,fuzz,$$(CLANG_VERSION) $$(COMPILE_FUZZ)))

$(FUZZ_DIR)/%.o: %.c $(BUILD)/commands/fuzz | $(GENERATED)
	$(call step,CC)
	$(Q)$(COMPILE_FUZZ) -MD -MP -c -o $@ $<

$(FUZZERS:%=$(FUZZ_DIR)/%): $(FUZZ_DIR)/%: $(FUZZ_DIR)/tests/fuzz/%_fuzz.o $(FUZZ_OBJECTS) $(PPROF_CODE).o
	$(call step,LINK)
	$(Q)$(CLANG) $(SANITIZE) -fsanitize=fuzzer -o $@ $^ $(LIBRARIES)

FUZZ_SEEDS := $(addprefix $(FIXTURE_DIR)/,safety/assembly safety/exceptions safety/fibers \
	safety/instructions safety/libthrowing.so safety/longjmp symbols/names symbols/overloads)

.PHONY: fuzz fuzzers
fuzzers: $(FUZZERS:%=$(FUZZ_DIR)/%)

fuzz: $(addprefix $(FUZZ_DIR)/,$(or $(T),$(FUZZERS))) $(FUZZ_SEEDS)
	$(Q)tests/fuzz/run $(FUZZ_DIR) $(FUZZ_SECONDS) '$(or $(T),$(FUZZERS))' $(FUZZ_SEEDS)

-include $(FUZZ_OBJECTS:.o=.d) $(FUZZERS:%=$(FUZZ_DIR)/tests/fuzz/%_fuzz.d)
