# libiberty's D demangler, with its allocations redirected to the arena in d_demangle.c. A partial
# link confines --wrap to this one object, and as an archive it goes only into programs that use it.
D_DEMANGLER := $(BUILD)/generated/d-demangle.a
GENERATED += $(D_DEMANGLER)
LIBRARIES := $(D_DEMANGLER) $(LIBRARIES)

$(D_DEMANGLER):
	$(call step,LINK)
	$(Q)$(CC) $(filter -L% --sysroot=%,$(LDFLAGS)) -r -nostdlib -o $(@:.a=.o) \
		-Wl,--undefined=dlang_demangle,--wrap=xmalloc,--wrap=xrealloc,--wrap=free -liberty
	$(Q)$(AR) rcs $@ $(@:.a=.o)
