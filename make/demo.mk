# `make demo` attaches to examples/service.c and leaves the results in $(BUILD)/demo.
.PHONY: demo
demo:
	$(MAKE_IN_PARALLEL) --silent all $(BUILD)/examples/service
	@mkdir -p $(BUILD)/demo
	@$(GIVE_BACK)
	@examples/demo $(BUILD)/btprof $(BUILD)/examples/service $(BUILD)/demo

$(BUILD)/examples/service: examples/service.c
	@mkdir -p $(@D)
	$(CC) $(WARNINGS) $(CFLAGS) -pthread -o $@ $<
