# How scripts/lint has clang-tidy read a source: as the compiler does.

.PHONY: tidy-flags
tidy-flags:
	$(info $(LANGUAGE) $(CPPFLAGS))
