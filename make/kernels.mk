# Tests on other kernels and on arm64, in QEMU. The host is Debian 12 on x86-64, whose archive has
# both kernels.
DEBIAN_guests := qemu-system-x86 qemu-system-arm busybox-static cpio xz-utils \
	gcc-aarch64-linux-gnu libc6-dev-arm64-cross python3-pytest g++ sqlite3
DEBIAN_test-kernels = $(DEBIAN_guests) $(DEBIAN_test)

KERNEL_6.1 := amd64 linux-image-cloud-amd64
KERNEL_6.12 := amd64 linux-image-6.12-cloud-amd64
KERNEL_arm64 := arm64 linux-image-cloud-arm64

# The cross build's libraries, and the arm64 guest's root.
ARM64_ROOT = $(TOOLS)/arm64-root
ARM64_PACKAGES = $(filter lib%-dev zlib%-dev,$(DEBIAN_build)) base-passwd bash coreutils dash grep \
	sed util-linux mount procps libc-bin gcc g++ python3-pytest sqlite3

.PHONY: guests arm64 test-kernels
guests: $(foreach name,6.1 6.12 arm64,$(TOOLS)/kernel-$(name)/ready) $(ARM64_ROOT)/ready

$(TOOLS)/kernel-%/ready: tests/kernels/init
	tests/kernels/fetch kernel $(firstword $(KERNEL_$*)) $(@D) $(lastword $(KERNEL_$*))

$(ARM64_ROOT)/ready:
	tests/kernels/fetch root arm64 $(@D) $(ARM64_PACKAGES)

arm64: export PKG_CONFIG_SYSROOT_DIR = $(ARM64_ROOT)
arm64: export PKG_CONFIG_LIBDIR = $(ARM64_ROOT)/usr/lib/aarch64-linux-gnu/pkgconfig
arm64: $(ARM64_ROOT)/ready
	$(MAKE_IN_PARALLEL) BUILD=$(BUILD)/arm64 CC='aarch64-linux-gnu-gcc --sysroot=$(ARM64_ROOT)' all

COMMA := ,
# $(call guest_pytest,GUEST,MARKERS)
guest_pytest = BTPROF_TOOLS=$(TOOLS) tests/kernels/guest $(1) python3 -m pytest -q tests/e2e \
	tests/kernels -m '$(2) and not timing' $(PYTEST_FLAGS)
X86_TESTS = not kernel_independent$(if $(WITHOUT_CONDA), and not conda)

.PHONY: test-kernel-arm64 test-kernel-6.1 test-kernel-6.12
test-kernels: guests
	$(MAKE_IN_PARALLEL) all arm64
	$(MAKE_IN_PARALLEL) --keep-going --output-sync test-kernel-6.1 test-kernel-6.12 test-kernel-arm64

test-kernel-arm64: arm64 guests
	$(call guest_pytest,arm64,arm64 and not conda)

test-kernel-6.1: $(BUILD)/btprof $(BUILD)/tests/tools/made_up_run guests
	$(call guest_pytest,6.1,$(X86_TESTS)) --half 1

test-kernel-6.12: $(BUILD)/btprof $(BUILD)/tests/tools/made_up_run guests
	$(call guest_pytest,6.12$(COMMA)preempt=full,$(X86_TESTS)) --half 2
