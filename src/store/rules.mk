# build/synthesize writes profiles of any size, for the benchmarks and end-to-end tests.

$(BUILD)/synthesize: $(BUILD)/release/tests/bench/synthesize.o \
		$(call get_module_objects,base profile store) $(BUILD)/commands/link
	$(link_program)

e2e e2e-offline bench: $(BUILD)/synthesize

-include $(BUILD)/release/tests/bench/synthesize.d
