# make vm   the end-to-end tests marked `vm`, in guests. T=EXPRESSION picks among them, and
#           KERNELS=6.1 boots only that kernel.

KERNELS ?= 6.1 6.12

$(BUILD)/vm/%/vmlinuz: tests/vm/fetch-kernel
	$(call step,FETCH)
	$(Q)$< $* $(@D)

.PHONY: vm
vm: all fixtures $(KERNELS:%=$(BUILD)/vm/%/vmlinuz)
	$(Q)$(AS_ROOT) env LIVEGRIND_BUILD=$(abspath $(BUILD)) KERNELS='$(KERNELS)' \
		tests/vm/run $(if $(T),-k '$(T)')

# make vm-arm64   cross-builds into build/arm64, and runs the end-to-end tests in an arm64 guest.
#                 T picks among them, and ARM64_KERNEL=6.1 boots that kernel.

ARM64 := $(abspath $(BUILD))/arm64
ARM64_KERNEL ?= 6.12
ARM64_TRIPLE := aarch64-linux-gnu

$(ARM64)/root/etc/passwd: tests/vm/fetch-arm64-root
	$(call step,FETCH)
	$(Q)$< $(ARM64)/root

.PHONY: arm64 vm-arm64
arm64: $(ARM64)/root/etc/passwd
	$(Q)GOARCH=arm64 PKG_CONFIG_SYSROOT_DIR=$(ARM64)/root \
		PKG_CONFIG_LIBDIR=$(ARM64)/root/usr/lib/$(ARM64_TRIPLE)/pkgconfig $(MAKE) --no-print-directory \
		BUILD=$(ARM64) CROSS=$(ARM64_TRIPLE) SYSROOT=$(ARM64)/root \
		CC='$(CLANG) --target=$(ARM64_TRIPLE) --sysroot=$(ARM64)/root' \
		FIXTURE_RUSTC='/usr/bin/rustc --target aarch64-unknown-linux-gnu \
			--sysroot $(ARM64)/root/usr -C linker=$(ARM64_TRIPLE)-gcc' \
		$(or $(GOALS),all fixtures $(ARM64)/synthesize $(ARM64)/replay)

vm-arm64: arm64
	$(Q)$(AS_ROOT) env LIVEGRIND_BUILD=$(ARM64) LIVEGRIND_VM_SECONDS=1200 \
		tests/vm/boot $(ARM64_KERNEL)-arm64 LIVEGRIND_TEST_TIMEOUT=240 LIVEGRIND_IN_GUEST=1 \
		LIVEGRIND_BUILD=$(ARM64) PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python3 -m pytest -m 'not host' -v \
		tests/offline tests/live $(if $(T),-k '$(T)')
