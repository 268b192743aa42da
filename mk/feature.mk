# make feature   the devcontainer Feature, in build/feature/snigate, and its tarball
# It carries the helper for each architecture that has a compiler here; FEATURE_ARCHITECTURES demands others.

FEATURE_SOURCE := devcontainer-feature/src/snigate
FEATURE := $(BUILD)/feature/snigate
FEATURE_TARBALL := $(BUILD)/feature/devcontainer-feature-snigate.tgz
FEATURE_ARCHITECTURES ?= $(foreach name,amd64 arm64,$(if $(shell command -v $(lastword $(SETUP_CC_$(name)))),$(name)))

.PHONY: feature
feature:
	@test -n "$(strip $(FEATURE_ARCHITECTURES))" || { echo "make feature needs a compiler for Linux: set SETUP_CC_amd64 or SETUP_CC_arm64" >&2; exit 1; }
	@$(MAKE) --no-print-directory $(FEATURE_ARCHITECTURES:%=$(BUILD)/snigate-setup-%)
	rm -rf $(FEATURE)
	mkdir -p $(FEATURE)/bin
	cp $(FEATURE_SOURCE)/* LICENSE $(FEATURE)
	cp $(FEATURE_ARCHITECTURES:%=$(BUILD)/snigate-setup-%) $(FEATURE)/bin
	tar -C $(FEATURE) --owner=0 --group=0 -czf $(FEATURE_TARBALL) .
	@echo "$(FEATURE) has the helper for: $(strip $(FEATURE_ARCHITECTURES))"
