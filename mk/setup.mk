# The container's helper: static, so that it runs in any image.
#   make build/snigate-setup-arm64   for another architecture, with SETUP_CC_arm64 as its compiler
# A sanitized build cannot be static, and links the system's shared libraries.

SETUP_CC_amd64 ?= x86_64-linux-gnu-gcc
SETUP_CC_arm64 ?= aarch64-linux-gnu-gcc
STATIC_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/snigate
STATIC_FOLDER = $(STATIC_CACHE)/$(shell $(CC) -dumpmachine)

SETUP_OBJECTS := $(patsubst %.c,$(BUILD)/obj/static/%.o,$(wildcard src/setup/*.c))
SETUP_SHARED := $(patsubst %.c,$(BUILD)/obj/static/%.o,$(wildcard src/base/*.c src/base/linux/*.c src/wire/*.c))
SETUP_LINK = $(if $(SANITIZE),-pie,-static-pie -s -T mk/setup.ld -L$(STATIC_FOLDER)/lib) -Wl,--gc-sections,-z,relro,-z,now,-z,noexecstack

ifeq ($(SYSTEM),linux)
all: $(BUILD)/snigate-setup
endif

$(BUILD)/snigate-setup: $(SETUP_OBJECTS) $(BUILD)/obj/static/shared.a
	$(CC) $(SANITIZERS) $(CFLAGS) $(SETUP_LINK) $(LDFLAGS) -o $@ $^ -lnftnl -lmnl -lev -lm

# An archive, so that the linker takes only what the helper calls.
$(BUILD)/obj/static/shared.a: $(SETUP_SHARED)
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/obj/static/%.o: %.c | $(BUILD)/static-libs.made
	@mkdir -p $(@D)
	$(COMPILE) -isystem $(STATIC_FOLDER)/include -ffunction-sections -fdata-sections -c -o $@ $<

.PHONY: always
# Asked again whenever there is something to compile or link, but not by a `sudo make install`, whose HOME is another.
$(BUILD)/static-libs.made: $(wildcard src/setup/*.c src/base/*.c src/base/linux/*.c src/wire/*.c include/*/*.h)
	@$(if $(SANITIZE),,scripts/static-libs $(STATIC_FOLDER) $(CC))
	@mkdir -p $(@D) && touch $@

# Where both compilers make the same target, the ordinary build serves.
SETUP_IS_NATIVE = $(if $(SANITIZE),,$(filter $(shell $(CC) -dumpmachine),$(shell $(SETUP_CC_$*) -dumpmachine)))
SETUP_BUILD = $(BUILD)$(if $(SETUP_IS_NATIVE),,/$*)

$(BUILD)/snigate-setup-amd64 $(BUILD)/snigate-setup-arm64: $(BUILD)/snigate-setup-%: always
	@$(MAKE) --no-print-directory $(if $(SETUP_IS_NATIVE),,CC='$(SETUP_CC_$*)') BUILD=$(SETUP_BUILD) SANITIZE= \
		$(SETUP_BUILD)/snigate-setup
	cp $(SETUP_BUILD)/snigate-setup $@

SETUP_PARSERS := $(BUILD)/obj/src/setup/settings.o $(BUILD)/obj/src/setup/lookup_message.o
$(BUILD)/unit/test_setup $(BUILD)/targets/setup: $(SETUP_PARSERS)
# The archive has been searched by the time the linker meets these objects.
$(BUILD)/unit/test_setup: TEST_LIBS = $(BUILD)/libsnigate.a
