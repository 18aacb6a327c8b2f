# `make bench` runs the benchmarks beside the newest peers that Debian has, which live in a Debian 13
# root of their own. `make bench PARTS='call-cost start-up'` picks parts; PARTS=--list names them.
PEERS ?= $(TOOLS)/debian13
DEBIAN_bench = debootstrap g++ redis-server redis-tools nginx sqlite3 libsqlite3-dev python3 \
	linux-perf apache2-utils $(call unless_on_path,go,golang-go)

.PHONY: bench
bench: $(BUILD)/btprof $(PEERS)/ready $(if $(CONDA),$(TOOLS)/py-spy/ready)
	BTPROF=$(abspath $<) BTPROF_TOOLS=$(TOOLS) BTPROF_PEERS=$(abspath $(PEERS)) \
		/usr/bin/python3 tests/bench $(PARTS)

$(PEERS)/ready:
	PATH="$$PATH:/usr/sbin" debootstrap --variant=minbase --include=bpftrace,libbpf-tools,uftrace \
		trixie $(@D) >/dev/null
	touch $@

$(TOOLS)/py-spy/ready:
	$(call conda_create,py-spy)
