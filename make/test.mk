# One cmocka program for each tests/unit/test_*.c, linked against everything but main.
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c)))

$(BUILD)/libbtprof.a: $(filter-out $(BUILD)/user/main.o,$(OBJECTS)) $(UNIT_SUPPORT)
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/tests/unit/test_%: $(BUILD)/tests/unit/test_%.o $(BUILD)/libbtprof.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

.PHONY: unit-tests
unit-tests: $(UNIT_TESTS)

-include $(wildcard $(BUILD)/tests/unit/*.d)
