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

SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
PYTEST = BTPROF=$(abspath $(BUILD)/btprof) BTPROF_TOOLS=$(TOOLS) /usr/bin/python3 -m pytest
# Debian has no conda client. Without one the tests that need it are left out, except in CI.
WITHOUT_CONDA = $(if $(CI)$(wildcard $(TOOLS)/viewers/ready),,-m 'not conda')

.PHONY: test test-unit test-sanitized test-e2e
test:
	$(MAKE_IN_PARALLEL) all unit-tests
	$(MAKE) test-unit
	$(MAKE) test-sanitized
	@$(GIVE_BACK)
	$(MAKE) test-e2e

test-unit: $(UNIT_TESTS)
	@status=0; for program in $^; do $$program || status=1; done; exit $$status

test-sanitized:
	$(MAKE_IN_PARALLEL) BUILD=$(BUILD)/sanitized CFLAGS='$(SANITIZE)' unit-tests
	G_SLICE=always-malloc $(MAKE) BUILD=$(BUILD)/sanitized CFLAGS='$(SANITIZE)' test-unit

test-e2e: $(BUILD)/btprof
	$(PYTEST) $(WITHOUT_CONDA) $(PYTEST_FLAGS)
	$(if $(WITHOUT_CONDA),@echo 'NOT RUN: the tests that need conda-forge.' \
		'With micromamba or conda on PATH: make deps test')
