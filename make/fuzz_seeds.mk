# The ELF fuzzer starts from small libraries made of the test programs.
ELF_SEEDS := $(addprefix $(BUILD)/fuzz/elf/corpus/,symbols.c.so arguments.c.so namespaces.cc.so)

fuzz-elf: $(ELF_SEEDS)

$(ELF_SEEDS): $(BUILD)/fuzz/elf/corpus/%.so: tests/programs/%
	@mkdir -p $(@D)
	$(CC) -O2 -g -shared -fPIC -nostdlib -Wl,-z,noseparate-code,-z,max-page-size=64 -o $@ $<
