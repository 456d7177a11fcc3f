# make install, make uninstall   in PREFIX, under DESTDIR
# make dist                      a source archive of the last commit
# make deb                       a package of this tree, after scripts/install-packages build deb

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
VERSION := $(shell sed -n 's/^.define LG_VERSION "\(.*\)"/\1/p' src/cli/cli.h)
RELEASE := livegrind-$(VERSION)

BASH_COMPLETION = $(DESTDIR)$(DATADIR)/bash-completion/completions/livegrind
ZSH_COMPLETION_DIR ?= $(DATADIR)/zsh/site-functions
MANUAL_DIR = $(DESTDIR)$(DATADIR)/man/man1
DOC_DIR = $(DESTDIR)$(DATADIR)/doc/livegrind

.PHONY: install uninstall dist deb

$(BUILD)/man/livegrind.1: $(BUILD)/livegrind packaging/write-manual packaging/livegrind.h2m
	$(call step,MAN)
	$(Q)packaging/write-manual $< $(@D)

install: $(BUILD)/livegrind $(BUILD)/man/livegrind.1
	install -D -m 755 -t '$(DESTDIR)$(BINDIR)' $<
	install -D -m 644 -t '$(MANUAL_DIR)' $(BUILD)/man/*.1
	install -D -m 644 packaging/livegrind.bash '$(BASH_COMPLETION)'
	install -D -m 644 packaging/livegrind.zsh '$(DESTDIR)$(ZSH_COMPLETION_DIR)/_livegrind'
	install -D -m 644 -t '$(DOC_DIR)' LICENSE $(wildcard README.md CHANGELOG.md)
	install -D -m 644 -t '$(DOC_DIR)/docs' docs/*.md
	install -D -m 644 -t '$(DOC_DIR)/docs/images' docs/images/*

uninstall:
	rm -f '$(DESTDIR)$(BINDIR)/livegrind' '$(BASH_COMPLETION)' '$(DESTDIR)$(ZSH_COMPLETION_DIR)/_livegrind'
	rm -f '$(MANUAL_DIR)'/livegrind.1 '$(MANUAL_DIR)'/livegrind-*.1
	rm -rf '$(DOC_DIR)'

dist:
	@mkdir -p $(BUILD)
	git archive --prefix=$(RELEASE)/ -o $(BUILD)/$(RELEASE).tar.gz HEAD

deb:
	packaging/build-deb $(VERSION) $(BUILD)
