# make fuzz   a libFuzzer program in build/fuzz/targets for each tests/fuzz/*.c; scripts/fuzz runs them

FUZZ_CC ?= clang
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard tests/fuzz/*.c)))

.PHONY: fuzz
fuzz:
	$(MAKE) SANITIZE=1 BUILD=build/fuzz CC='$(FUZZ_CC)' \
		SANITIZERS='-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all' \
		$(addprefix build/fuzz/targets/,$(FUZZ_TARGETS))

# libFuzzer's entry point is declared in no header.
$(BUILD)/obj/tests/fuzz/%.o: WARNINGS += -Wno-missing-prototypes

# A target that needs more adds objects as prerequisites, or sets TEST_LIBS.
$(BUILD)/targets/%: $(BUILD)/obj/tests/fuzz/%.o $(BUILD)/libsnigate.a
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LINK_LIBS) $(TEST_LIBS)
