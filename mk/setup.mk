# The container's helper: static, so that it runs in any image.
#   make build/snigate-setup-arm64   for another architecture, with SETUP_CC_arm64 as its compiler
# A sanitized build cannot be static, and links the system's shared libraries.

SETUP_CC_amd64 ?= x86_64-linux-gnu-gcc
SETUP_CC_arm64 ?= aarch64-linux-gnu-gcc
STATIC_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/snigate
STATIC_FOLDER = $(STATIC_CACHE)/$(shell $(CC) -dumpmachine)

SETUP_OBJECTS := $(patsubst %.c,$(BUILD)/obj/static/%.o,$(wildcard src/setup/*.c))
SETUP_SHARED := $(patsubst %.c,$(BUILD)/obj/static/%.o,$(wildcard src/base/*.c src/base/linux/*.c src/wire/*.c))
SETUP_LINK = $(if $(SANITIZE),-pie,-static-pie -s -L$(STATIC_FOLDER)/lib) -Wl,--gc-sections,-z,relro,-z,now,-z,noexecstack

ifeq ($(SYSTEM),linux)
all: $(BUILD)/snigate-setup
endif

$(BUILD)/snigate-setup: $(SETUP_OBJECTS) $(BUILD)/obj/static/shared.a
	$(CC) $(SANITIZERS) $(CFLAGS) $(SETUP_LINK) $(LDFLAGS) -o $@ $^ -lnftnl -lmnl -lev -lm

# An archive, so that the linker takes only what the helper calls.
$(BUILD)/obj/static/shared.a: $(SETUP_SHARED)
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/obj/static/%.o: %.c | static-libs
	@mkdir -p $(@D)
	$(COMPILE) -isystem $(STATIC_FOLDER)/include -ffunction-sections -fdata-sections -c -o $@ $<

.PHONY: static-libs always
static-libs:
	@$(if $(SANITIZE),,scripts/static-libs $(STATIC_FOLDER) $(CC))

$(BUILD)/snigate-setup-amd64 $(BUILD)/snigate-setup-arm64: $(BUILD)/snigate-setup-%: always
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/$* CC='$(SETUP_CC_$*)' SANITIZE= $(BUILD)/$*/snigate-setup
	@cp -p $(BUILD)/$*/snigate-setup $@
