# make              build/snigate and build/snigate-setup
# make SANITIZE=1   the same under ASan and UBSan, in build/sanitize
# make unit         the unit tests' programs
# Parts with rules of their own are in mk/.

VERSION := 0.1.0
SYSTEM ?= $(shell uname -s | tr A-Z a-z)

ifdef SANITIZE
BUILD ?= build/sanitize
CFLAGS ?= -O1 -g -fno-omit-frame-pointer
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
else
BUILD ?= build
CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2
endif

# A packager, whose compiler may be newer, sets WERROR to nothing.
WERROR ?= -Werror
WARNINGS := -Wall -Wextra $(WERROR) -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	-Wwrite-strings -Wpointer-arith -Wundef -Wconversion -Wno-sign-conversion
# libev's macros cast between its watcher types, hence -fno-strict-aliasing.
LANGUAGE := -std=c17 -D_GNU_SOURCE -D_DARWIN_C_SOURCE -DSNIGATE_VERSION='"$(VERSION)"' -Iinclude -fno-strict-aliasing
# c-ares 1.28 deprecates calls whose replacements Debian 12 lacks.
LANGUAGE += -DCARES_NO_DEPRECATED
HARDENING := -fPIE -fstack-protector-strong
LINK_linux := -pie -Wl,-z,relro,-z,now,-z,noexecstack -Wl,--as-needed
LIBS := -lev -lcares -lyaml -ljansson -lidn2 -lpcre2-8
LIBS_linux := -lseccomp

# Apple hides IPV6_PKTINFO unless asked, and its compiler does not look in the folders of Homebrew.
ifeq ($(SYSTEM),darwin)
HOMEBREW_PREFIX ?= $(firstword $(wildcard /opt/homebrew) /usr/local)
LANGUAGE += -D__APPLE_USE_RFC_3542 -isystem $(HOMEBREW_PREFIX)/include
LINK_darwin := -L$(HOMEBREW_PREFIX)/lib
endif

COMPILE = $(CC) $(LANGUAGE) $(CPPFLAGS) $(WARNINGS) $(HARDENING) $(SANITIZERS) $(CFLAGS) -MMD -MP
LINK = $(CC) $(SANITIZERS) $(CFLAGS) $(LINK_$(SYSTEM)) $(LDFLAGS)
LINK_LIBS = $(LIBS) $(LIBS_$(SYSTEM)) $(LDLIBS)

# The platform seam: a layer's linux/ and darwin/ folders implement the same headers.
LAYERS := base wire policy net state gate container sandbox hook cli
SOURCES := $(foreach layer,$(LAYERS),$(wildcard src/$(layer)/*.c src/$(layer)/$(SYSTEM)/*.c))
OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(SOURCES))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/test_*.c))

.PHONY: all unit clean
.DELETE_ON_ERROR:
.SECONDARY:
all: $(BUILD)/snigate

# These may add to OBJECTS, LIBS and all.
include $(sort $(wildcard mk/*.mk))

$(BUILD)/snigate: $(OBJECTS)
	$(LINK) -o $@ $^ $(LINK_LIBS)

$(BUILD)/libsnigate.a: $(filter-out %/cli/main.o,$(OBJECTS))
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

unit: $(UNIT_TESTS)

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/libsnigate.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LINK_LIBS) -lcmocka $(TEST_LIBS)

clean:
	rm -rf build

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
