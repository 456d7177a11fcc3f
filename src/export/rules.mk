PROTOC ?= protoc
PPROF_CODE := $(BUILD)/generated/pprof.pb-c
GENERATED += $(PPROF_CODE).h
OBJECTS += $(PPROF_CODE).o
UNIT_OBJECTS += $(PPROF_CODE).o

$(PPROF_CODE).c $(PPROF_CODE).h &: src/export/pprof.proto
	$(call step,PROTO)
	$(Q)$(PROTOC) --proto_path=$(<D) --c_out=$(@D) $<

$(PPROF_CODE).o: $(PPROF_CODE).c $(BUILD)/commands/release
	$(call step,CC)
	$(Q)$(CC) $(SOURCE_FLAGS) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

# speedscope's own viewer, which the end-to-end tests open an export in.
$(BUILD)/speedscope/package.json:
	$(call step,NPM)
	$(Q)scripts/check-toolchain node
	$(Q)cd $(@D) && archive=$$(npm pack --loglevel=error speedscope@1.25.0) && \
		tar -xzmf "$$archive" --strip-components=1

e2e e2e-offline: $(BUILD)/speedscope/package.json
