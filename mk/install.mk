# make install, make uninstall   with PREFIX and DESTDIR
# make deb, make dist            a Debian package and a source tarball, in build/dist
# make docs                      docs/commands.md, from the program's --help
# FEATURE_FROM=FOLDER installs a Feature that was built elsewhere, and its helper: macOS has no other way to get them.

PREFIX ?= /usr/local
BASH_COMPLETIONS ?= $(PREFIX)/share/bash-completion/completions
ZSH_COMPLETIONS ?= $(PREFIX)/share/zsh/site-functions
# The containers' architecture, in Debian's words.
ARCHITECTURE ?= $(shell uname -m | sed -e s/x86_64/amd64/ -e s/aarch64/arm64/)

INSTALLED := $(DESTDIR)$(PREFIX)
INSTALLED_MAN := $(INSTALLED)/share/man
INSTALLED_BASH := $(DESTDIR)$(BASH_COMPLETIONS)/snigate
INSTALLED_ZSH := $(DESTDIR)$(ZSH_COMPLETIONS)/_snigate
DIST := $(BUILD)/dist

# `make` builds the Feature too, so that `sudo make install` has nothing left to build as root.
ifeq ($(SYSTEM)$(FEATURE_FROM),linux)
FEATURE_FROM = $(FEATURE)
all install: $(BUILD)/feature.made
endif

# The Feature's helpers are static and so never sanitized: that build borrows the plain one's.
$(BUILD)/feature.made: $(BUILD)/snigate-setup $(wildcard $(FEATURE_SOURCE)/*)
ifdef SANITIZE
	@$(MAKE) --no-print-directory SANITIZE= BUILD=build build/feature.made
	rm -rf $(BUILD)/feature && cp -R build/feature $(BUILD)
else
	@$(MAKE) --no-print-directory feature
endif
	@touch $@

.PHONY: install uninstall deb dist docs
install: $(BUILD)/snigate
	@command -v lowdown >/dev/null || { echo "make install needs lowdown, for the manual pages" >&2; exit 1; }
	install -d "$(INSTALLED)/share/doc/snigate/docs"
	umask 022 && mkdir -p "$(INSTALLED)/bin" "$(INSTALLED_MAN)/man1" "$(INSTALLED_MAN)/man5" "$(INSTALLED_MAN)/man8" \
		"$(DESTDIR)$(BASH_COMPLETIONS)" "$(DESTDIR)$(ZSH_COMPLETIONS)"
	install -m 755 $(BUILD)/snigate "$(INSTALLED)/bin"
	install -m 644 README.md LICENSE "$(INSTALLED)/share/doc/snigate"
	install -m 644 docs/*.* "$(INSTALLED)/share/doc/snigate/docs"
	packaging/manual docs/commands.md $(VERSION) 'let a container or a command reach the hosts that you name, and nothing else' \
		"$(INSTALLED_MAN)/man1/snigate.1"
	packaging/manual docs/policy.md $(VERSION) 'the hosts that snigate allows' "$(INSTALLED_MAN)/man5/snigate-policy.5"
	packaging/manual docs/helper.md $(VERSION) 'send the traffic of a container through a snigate gate' \
		"$(INSTALLED_MAN)/man8/snigate-setup.8"
	packaging/help/render bash $(BUILD)/snigate >"$(INSTALLED_BASH)"
	packaging/help/render zsh $(BUILD)/snigate >"$(INSTALLED_ZSH)"
	chmod 644 "$(INSTALLED_BASH)" "$(INSTALLED_ZSH)"
ifeq ($(FEATURE_FROM),)
	@echo "installed without the helper, which init and sidecar need; docs/install.md says how to add it" >&2
else
	rm -rf "$(INSTALLED)/lib/snigate"
	install -d "$(INSTALLED)/lib/snigate"
	cp -R "$(FEATURE_FROM)/." "$(INSTALLED)/lib/snigate/feature"
	chmod -R u=rwX,go=rX "$(INSTALLED)/lib/snigate/feature"
	install -m 755 "$(FEATURE_FROM)/bin/snigate-setup-$(ARCHITECTURE)" "$(INSTALLED)/lib/snigate/snigate-setup"
endif

uninstall:
	rm -rf "$(INSTALLED)/lib/snigate" "$(INSTALLED)/share/doc/snigate"
	rm -f "$(INSTALLED)/bin/snigate" "$(INSTALLED_BASH)" "$(INSTALLED_ZSH)" "$(INSTALLED_MAN)/man1/snigate.1" \
		"$(INSTALLED_MAN)/man5/snigate-policy.5" "$(INSTALLED_MAN)/man8/snigate-setup.8"

deb:
	rm -rf $(DIST)/root
	$(MAKE) install DESTDIR=$(DIST)/root PREFIX=/usr ZSH_COMPLETIONS=/usr/share/zsh/vendor-completions
	packaging/debian/pack $(DIST)/root $(VERSION) $(DIST)
	rm -rf $(DIST)/root

# What is committed, so that the tarball of a release is the same wherever it is made.
dist:
	@mkdir -p $(DIST)
	git archive --prefix=snigate-$(VERSION)/ -o $(DIST)/snigate-$(VERSION).tar.gz HEAD

docs: $(BUILD)/snigate
	packaging/help/render markdown $< >$(BUILD)/commands.md
	cp $(BUILD)/commands.md docs
