# make            build/livegrind
# make unit       CUnit tests under ASan and UBSan (T=WORD runs the suites with WORD in their name)
# make e2e        end-to-end tests on the running kernel (needs root; make e2e-offline does not)
# make lint       formatting, clang-tidy, shellcheck and flake8
# make bench      speed beside the peers (needs root)
# make fuzz       libFuzzer on the parsers
# make install    into PREFIX (/usr/local), under DESTDIR; make deb and make dist for packages
# make compile_commands.json   for clangd and other tools
# V=1 shows the commands.

BUILD ?= build
CLANG ?= clang-22
# Ubuntu's bpftool on PATH is a wrapper that fails unless the running kernel has its own package.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool) \
	$(shell PATH="$$PATH:/usr/sbin:/sbin" command -v bpftool) bpftool)
PKG_CONFIG ?= pkg-config
PYTHON ?= /usr/bin/python3
CFLAGS ?= -O2 -g

ifneq ($(filter-out clean dist uninstall,$(or $(MAKECMDGOALS),all)),)
TOOLCHAIN_ERROR := $(shell CC='$(CC)' CLANG='$(CLANG)' scripts/check-toolchain cc clang 2>&1)
$(if $(TOOLCHAIN_ERROR),$(error $(TOOLCHAIN_ERROR)))
endif

# The compiler's target picks the sources in directories named x86 or arm64.
ISA := $(if $(filter aarch64%,$(shell $(CC) -dumpmachine)),arm64,x86)
OTHER_ISA := $(filter-out $(ISA),x86 arm64)
VMLINUX ?= vmlinux/$(ISA:x86=x86_64)

PACKAGES := libbpf libelf libdw liblzma libzstd sqlite3 ncursesw zlib libprotobuf-c
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes \
	-Wformat=2 -Wundef -Wvla -Wwrite-strings $(if $(WERROR),-Werror)
SOURCE_FLAGS := -std=gnu23 -D_GNU_SOURCE -Iinclude -isystem $(BUILD)/generated \
	$(patsubst -I%,-isystem %,$(filter -I%,$(shell $(PKG_CONFIG) --cflags $(PACKAGES))))
LIBRARIES := $(shell $(PKG_CONFIG) --libs $(PACKAGES)) $(if $(filter x86,$(ISA)),-lZydis,-lcapstone) -liberty -lm -pthread
BPF_FLAGS := -std=gnu23 -target bpf -mcpu=v3 -ffreestanding -nostdlibinc -idirafter /usr/include -D__TARGET_ARCH_$(ISA) -Iinclude -Isrc -isystem $(VMLINUX)
# libbpf's BPF_CORE_READ declares its result with the field's type, const included.
BPF_WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wno-default-const-init-unsafe $(if $(WERROR),-Werror)
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all

SOURCES := $(sort $(shell find src -name '*.c' -not -path '*/$(OTHER_ISA)[/_]*'))
BPF_SOURCES := $(wildcard bpf/*.bpf.c)
UNIT_SOURCES := $(wildcard tests/unit/*.c tests/unit/*/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/release/%.o)
UNIT_OBJECTS := $(patsubst %.c,$(BUILD)/sanitized/%.o,\
	$(filter-out src/cli/%,$(SOURCES)) $(UNIT_SOURCES))
BPF_OBJECTS := $(BPF_SOURCES:%.c=$(BUILD)/%.o)
GENERATED := $(if $(BPF_SOURCES),$(BUILD)/generated/programs.skel.h)

Q := $(if $(V),,@)
step = @mkdir -p $(@D) $(if $(V),,&& printf '  %-5s %s\n' $(1) $@)

COMPILE_RELEASE = $(CC) $(SOURCE_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS)
COMPILE_SANITIZED = $(CC) $(SOURCE_FLAGS) $(WARNINGS) $(SANITIZE) -Isrc -Itests/unit
COMPILE_BPF = $(CLANG) $(BPF_FLAGS) -O2 -g $(BPF_WARNINGS)
LINK_RELEASE = $(CC) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed,--build-id

# $(call get_module_objects,MODULE...)
get_module_objects = $(filter $(foreach module,$(1),$(BUILD)/release/src/$(module)/%),$(OBJECTS))

define link_program
$(call step,LINK)
$(Q)$(LINK_RELEASE) -o $@ $(filter %.o,$^) $(LIBRARIES)
endef

# $(eval $(call track_command,NAME,TEXT)) defines the file $(BUILD)/commands/NAME, which is
# rewritten when TEXT changes, so that its dependents are rebuilt. Write $$ for $ in TEXT. -Werror is
# ignored, since it does not affect the output.
define track_command
$(1)_COMMAND := $$(strip $$(filter-out -Werror,$(2)))
ifneq ($$(file <$(BUILD)/commands/$(1)),$$($(1)_COMMAND))
$(BUILD)/commands/$(1): FORCE
endif
$(BUILD)/commands/$(1):
	@mkdir -p $$(@D) && printf '%s' '$$(subst ','\'',$$($(1)_COMMAND))' >$$@
endef
get_compiler_version = $(shell $(1) --version 2>/dev/null | head -n 1)
CC_VERSION := $(call get_compiler_version,$(CC))
CLANG_VERSION := $(call get_compiler_version,$(CLANG))

.PHONY: all unit e2e bench clean FORCE
.DELETE_ON_ERROR:

all: $(BUILD)/includes-checked $(BUILD)/livegrind

include $(wildcard src/*/rules.mk packaging/rules.mk tests/rules.mk)

$(eval $(call track_command,release,$$(CC_VERSION) $$(COMPILE_RELEASE)))
$(eval $(call track_command,sanitized,$$(CC_VERSION) $$(COMPILE_SANITIZED)))
$(eval $(call track_command,bpf,$$(CLANG_VERSION) $$(COMPILE_BPF)))
$(eval $(call track_command,link,$$(LINK_RELEASE) $$(LIBRARIES) $$(SOURCES)))

MODULE_FILES := $(sort $(shell find bpf include src -name '*.[ch]'))
$(eval $(call track_command,includes,$$(MODULE_FILES)))

$(BUILD)/includes-checked: $(MODULE_FILES) src/modules.txt scripts/check-includes.awk \
		$(BUILD)/commands/includes
	$(call step,CHECK)
	$(Q)scripts/check-includes $(MODULE_FILES)
	@touch $@

$(BUILD)/livegrind: $(OBJECTS) $(BUILD)/commands/link
	$(link_program)

$(BUILD)/release/%.o: %.c $(BUILD)/commands/release | $(GENERATED)
	$(call step,CC)
	$(Q)$(COMPILE_RELEASE) -MD -MP -c -o $@ $<

$(BUILD)/bpf/%.o: bpf/%.c $(BUILD)/commands/bpf
	$(call step,BPF)
	$(Q)$(COMPILE_BPF) -MD -MP -c -o $@ $<

# The skeleton names the types of the programs' constants, but does not define them.
$(BUILD)/generated/programs.skel.h: $(BPF_OBJECTS)
	$(call step,SKEL)
	$(Q)$(BPFTOOL) gen object $(BUILD)/bpf/programs.o $^
	$(Q)echo '#include "abi/records.h"' > $@
	$(Q)echo '/* NOLINTBEGIN: the analyzer cannot see that libbpf frees a skeleton. */' >> $@
	$(Q)echo '// NOLINTBEGIN' >> $@
	$(Q)$(BPFTOOL) gen skeleton $(BUILD)/bpf/programs.o name programs >> $@
	$(Q)echo '// NOLINTEND' >> $@
	$(Q)echo '/* NOLINTEND */' >> $@

$(BUILD)/sanitized/%.o: %.c $(BUILD)/commands/sanitized | $(GENERATED)
	$(call step,CC)
	$(Q)$(COMPILE_SANITIZED) -MD -MP -c -o $@ $<

$(BUILD)/unit: $(UNIT_OBJECTS) $(BUILD)/commands/link
	$(call step,LINK)
	$(Q)$(CC) $(SANITIZE) -o $@ $(UNIT_OBJECTS) $(LIBRARIES) -lcunit -ljansson

unit: $(BUILD)/unit
	$(Q)$< $(T)

# $(call format_compile_commands,COMMAND,SOURCES) returns JSON objects, each after a comma.
quote_json = "$(subst ",\",$(subst \,\\,$(1)))"
format_compile_commands = $(foreach source,$(2),$(NEWLINE),{"directory": $(call quote_json,$(CURDIR)),\
	"file": "$(source)", "command": $(call quote_json,$(1) -c $(source))})
define NEWLINE


endef

compile_commands.json: FORCE | $(GENERATED)
	$(file >$@,[$(call format_compile_commands,$(COMPILE_RELEASE),$(SOURCES) $(wildcard tests/bench/*.c))\
		$(call format_compile_commands,$(COMPILE_SANITIZED),$(UNIT_SOURCES) $(wildcard tests/fuzz/*.c))\
		$(call format_compile_commands,$(COMPILE_BPF),$(BPF_SOURCES))])
	$(Q)sed -i '2s/^,//' $@

clean:
	rm -rf $(BUILD) compile_commands.json

-include $(OBJECTS:.o=.d) $(UNIT_OBJECTS:.o=.d) $(BPF_OBJECTS:.o=.d)
