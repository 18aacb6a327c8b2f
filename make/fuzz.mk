# `make fuzz` runs each tests/fuzz/fuzz_NAME.c under libFuzzer, ASan and UBSan for FUZZ_SECONDS;
# `make fuzz-NAME` runs one. Seeds are the files in tests/fuzz/NAME/. The corpus grows, and inputs
# that crash are left, in $(BUILD)/fuzz/NAME/.
FUZZ_SECONDS ?= 60
FUZZERS := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
# clang counts NULL + 0, the end of an empty array, as an overflow.
FUZZ_CFLAGS = $(SANITIZE) -fno-sanitize=pointer-overflow -fsanitize=fuzzer-no-link

.PHONY: fuzz
fuzz: $(FUZZERS:%=fuzz-%)

fuzz-%:
	$(MAKE_IN_PARALLEL) BUILD=$(BUILD)/fuzz CC='$(CLANG)' LTO= \
		CFLAGS='$(FUZZ_CFLAGS)' $(BUILD)/fuzz/tests/fuzz/fuzz_$*
	@mkdir -p $(BUILD)/fuzz/$*/corpus
	G_SLICE=always-malloc $(BUILD)/fuzz/tests/fuzz/fuzz_$* -max_total_time=$(FUZZ_SECONDS) \
		-timeout=10 -verbosity=0 -print_final_stats=1 -artifact_prefix=$(BUILD)/fuzz/$*/ \
		$(FUZZ_FLAGS) $(BUILD)/fuzz/$*/corpus $(wildcard tests/fuzz/$*/)

$(BUILD)/tests/fuzz/fuzz_%: $(BUILD)/tests/fuzz/fuzz_%.o $(BUILD)/libbtprof.a
	$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

-include $(wildcard $(BUILD)/tests/fuzz/*.d)
