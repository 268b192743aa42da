# make bench-tools   the programs that scripts/bench drives, in build/bench

.PHONY: bench-tools
bench-tools: $(addprefix $(BUILD)/bench/,load origin stopwatch)

BENCH_BASE := $(addprefix $(BUILD)/obj/src/base/,address.o buffer.o hostname.o memory.o reader.o target.o)

$(BUILD)/bench/%: $(BUILD)/obj/bench/%.o $(BUILD)/obj/bench/support.o $(BENCH_BASE)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^
