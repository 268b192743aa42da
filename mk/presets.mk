# Builds the host files in presets/ into the program.

PRESETS := $(sort $(wildcard presets/*.txt))
OBJECTS += $(BUILD)/obj/generated/presets.o

# The folder is a prerequisite too, so that a removed file is noticed.
$(BUILD)/generated/presets.c: $(PRESETS) presets mk/presets.mk
	@mkdir -p $(@D)
	@{ echo '#include "policy/preset.h"'; \
	  echo 'const struct preset presets[] = {'; \
	  for file in $(PRESETS); do \
	    echo "{\"$$(basename "$$file" .txt)\","; sed -e 's/[\\"?]/\\&/g' -e 's/.*/"&\\n"/' "$$file"; echo '},'; \
	  done; \
	  echo '{0}};'; } >$@

$(BUILD)/obj/generated/presets.o: $(BUILD)/generated/presets.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<
