OBJECTS += $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard src/container/*.c))
