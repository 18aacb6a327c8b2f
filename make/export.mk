# The code that protobuf-c generates for the pprof export.
GENERATED += $(BUILD)/gen/pprof.pb-c.h
OBJECTS += $(BUILD)/gen/pprof.pb-c.o

$(BUILD)/gen/%.pb-c.c $(BUILD)/gen/%.pb-c.h: user/export/%.proto
	@mkdir -p $(@D)
	protoc --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/gen/%.pb-c.o: $(BUILD)/gen/%.pb-c.c
	$(COMPILE) -c -o $@ $<

# The assembler embeds these (export/embed.h), so the compiler's dependency files miss them.
$(BUILD)/user/export/flame.o $(BUILD)/user/export/html.o: $(wildcard user/export/web/*)

# The export tests read seeded, made-up runs besides real ones.
$(BUILD)/tests/tools/made_up_run: $(BUILD)/tests/tools/made_up_run.o $(BUILD)/libbtprof.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka
unit-tests test-e2e: $(BUILD)/tests/tools/made_up_run
-include $(BUILD)/tests/tools/made_up_run.d
