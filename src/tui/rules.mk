# build/replay drives the live screen without tracing, for the benchmarks and end-to-end tests.

$(BUILD)/replay: $(BUILD)/release/tests/bench/replay.o \
		$(call get_module_objects,base profile target store analysis table report tui) $(BUILD)/commands/link
	$(link_program)

e2e e2e-offline bench: $(BUILD)/replay

-include $(BUILD)/release/tests/bench/replay.d
