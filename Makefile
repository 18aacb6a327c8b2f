# Plain `make` builds build/btprof. The other targets are in make/.
VERSION := 0.2.0
BUILD ?= build
CLANG ?= clang
BPFTOOL ?= $(shell PATH="$$PATH:/usr/sbin" command -v bpftool || echo bpftool)
PKG_CONFIG ?= pkg-config
ARCH ?= $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
MAKE_IN_PARALLEL = +$(MAKE) $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
# After `sudo make`, a plain `make` must still be able to write to $(BUILD).
GIVE_BACK = $(if $(SUDO_UID),chown -hR $(SUDO_UID):$(SUDO_GID) $(BUILD))
MAKEFLAGS += --no-print-directory

PACKAGES := glib-2.0 libbpf libelf libdw libzstd zlib liblzma libprotobuf-c ncursesw
# A newer compiler's new warning fails CI, but not a user's build.
WERROR := $(if $(CI),-Werror)
WARNINGS := -Wall -Wextra -Wshadow -Wno-unused-parameter -Wno-missing-field-initializers $(WERROR)
CFLAGS ?= -O2 -g
LTO ?= -flto=auto
override LDFLAGS += $(LTO)
INCLUDES = -D_GNU_SOURCE -DBTPROF_VERSION='"$(VERSION)"' -Iuser -Iinclude -isystem $(BUILD)/gen \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --silence-errors --cflags $(PACKAGES)))
COMPILE = $(CC) -std=gnu11 -pthread $(WARNINGS) $(INCLUDES) $(CPPFLAGS) $(CFLAGS) -MD -MP
LIBS = $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -lZydis -liberty -lm -pthread
BPF_FLAGS = -target bpf -mcpu=v3 -O2 -g -Wall $(WERROR) -ffreestanding -DBTPROF_ARCH_$(ARCH) \
	-Ibpf -Iinclude -Ivmlinux

SOURCES := $(wildcard user/*.c user/*/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
# What every traced call passes through is optimized as one unit.
HOT_SOURCES := $(addprefix user/record/,call_hits.c pairing.c lanes.c budget.c) \
	$(addprefix user/profile/,collector.c histogram.c)
SKELETONS := $(patsubst bpf/%.bpf.c,$(BUILD)/gen/%.skel.h,$(wildcard bpf/*.bpf.c))
GENERATED := $(SKELETONS)

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY:
all: $(BUILD)/btprof

include make/deps.mk $(filter-out make/deps.mk,$(sort $(wildcard make/*.mk)))

# `btprof doctor` traces btprof's own main, so that symbol has to survive strip.
$(BUILD)/btprof: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--export-dynamic-symbol=main -o $@ $^ $(LIBS)

$(BUILD)/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(COMPILE) $(if $(filter $<,$(HOT_SOURCES)),$(LTO)) -c -o $@ $<

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -MD -MP -MT $@ -MF $(@:.o=.d) -c -o $@.full $<
	$(BPFTOOL) gen object $@ $@.full

$(BUILD)/gen/%.skel.h: $(BUILD)/bpf/%.bpf.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen skeleton $< name $*_bpf > $@

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d) $(wildcard $(BUILD)/bpf/*.d)
