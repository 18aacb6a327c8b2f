# `make deps GOAL...` installs what those goals need and the machine lacks: Debian packages
# system-wide, npm and conda-forge packages under $(TOOLS).
TOOLS ?= $(abspath $(BUILD)/tools)
CONDA ?= $(notdir $(firstword $(shell for c in micromamba mamba conda; do command -v $$c; done; :)))

# $(call unless_on_path,COMMAND,PACKAGE): toolchains often come from outside Debian.
unless_on_path = $(if $(shell command -v $(1)),,$(2))

DEBIAN_build := gcc libc6-dev clang bpftool pkgconf protobuf-compiler protobuf-c-compiler \
	libbpf-dev libdw-dev libelf-dev libglib2.0-dev libiberty-dev liblzma-dev libncurses-dev \
	libprotobuf-c-dev libdebuginfod-dev libzstd-dev libzycore-dev libzydis-dev zlib1g-dev
DEBIAN_deb := dpkg-dev
DEBIAN_static := libbz2-dev libpcre2-dev
DEBIAN_fuzz := libclang-rt-dev
DEBIAN_test = $(DEBIAN_deb) $(DEBIAN_static) libcmocka-dev python3-pytest g++ lld mold dwz git \
	libgcrypt20 libpython3-dev redis-server redis-tools nginx sqlite3 libsqlite3-dev valgrind \
	heaptrack graphviz poppler-utils tmux wrk linux-perf chromium fonts-dejavu-core prometheus \
	prometheus-node-exporter libjemalloc2 libtcmalloc-minimal4 strace man-db zsh \
	bash-completion sudo procps xz-utils ca-certificates \
	$(call unless_on_path,go,golang-go) $(call unless_on_path,rustc,rustc) \
	$(call unless_on_path,ld.gold,binutils-gold) $(call unless_on_path,runc,runc) \
	$(call unless_on_path,npm,npm)
DEBIAN_lint = clang-format clang-tidy flake8 mypy shellcheck git libcmocka-dev python3-pytest \
	libpython3-dev $(call unless_on_path,npm,npm)

# Packages for one conda-forge environment, whose programs the tests find on PATH.
CONDA_VIEWERS := gprof2dot snakeviz

DEBIAN_WANTED = $(sort $(DEBIAN_build) $(foreach goal,$(MAKECMDGOALS),$(DEBIAN_$(goal))))
DEBIAN_PRESENT = $(shell dpkg-query -W -f '$${db:Status-Status}:$${Package}\n' | \
	sed -n 's/^installed://p')
DEBIAN_MISSING = $(filter-out $(DEBIAN_PRESENT),$(DEBIAN_WANTED))
wanted_by = $(if $(filter $(1),$(MAKECMDGOALS)),$(2))

# The goals after deps must wait for it.
ifneq ($(filter deps,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif

.PHONY: deps debian-packages
deps: debian-packages $(call wanted_by,test lint,$(TOOLS)/node/ready) \
	$(call wanted_by,test,$(if $(CONDA),$(TOOLS)/viewers/ready))

debian-packages:
	@make/install-packages $(DEBIAN_MISSING)

$(TOOLS)/node/ready: tests/tools/package.json tests/tools/package-lock.json
	mkdir -p $(@D) && cp $^ $(@D)
	npm ci --prefix $(@D) --ignore-scripts --no-audit --no-fund
	touch $@

# $(call conda_create,PACKAGES) is the recipe of ENVIRONMENT/ready.
conda_create = rm -rf $(@D) && \
	$(CONDA) create -q -y -p $(@D) --override-channels -c conda-forge $(1) && touch $@

$(TOOLS)/viewers/ready:
	$(call conda_create,$(CONDA_VIEWERS))
