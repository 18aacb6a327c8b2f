"""Every function of real libraries, against what other tools see in them."""
import re
from collections import Counter
from pathlib import Path

import pytest

from harness import Table, btprof, checked

SQL = """
create table t(a integer primary key, b text, c real);
create index i on t(b);
with recursive n(x) as (select 1 union all select x + 1 from n where x < 100)
insert into t select x, printf('%05d-%s', x * 7919 % 1000, hex(x)), x / 3.0 from n;
select count(*), sum(c), max(b) from t where a > 3 and a < 90 and c > 0;
select b, group_concat(a) from t where b like '001%' group by substr(b, 1, 4) order by 1;
update t set c = c * 2 where a % 3 = 0;
delete from t where a % 5 = 0;
select json_object('a', a, 'r', rank() over (order by c)) from t limit 5;
"""
# Told its architectures, apt forks no helper, whose calls callgrind would not count.
APT = ["/usr/bin/apt-config", "-o", "APT::Architectures::=all", "dump"]


def library_of(program, name):
    return re.search(rf"=> (\S*/{re.escape(name)}\.so\S*)", checked("ldd", program).stdout)[1]


def callgrind_calls(command, library, text):
    """Calls by mangled name."""
    checked("valgrind", "-q", "--tool=callgrind", "--demangle=no", "--separate-recs=1",
            "--compress-strings=no", "--callgrind-out-file=counts", *command, input=text,
            timeout=180)
    calls, fields = Counter(), {}
    for line in Path("counts").read_text().splitlines():
        key, _, value = line.partition("=")
        fields[key] = value
        if key == "calls" and library in fields.pop("cob", fields["ob"]):
            calls[fields["cfn"].split("@")[0]] += int(value.split()[0])
    return calls


def traced_calls_by_address(path, library, table):
    """The table names a function as its source does; copies with one name share a row."""
    addresses = {}
    for line in btprof("list", "--sites", path).stdout.splitlines()[1:]:
        if not line.startswith(" "):
            name = line[:line.index("  " + library)].rstrip()
        elif line.split()[0] == "entry":
            addresses[int(line.split()[1].rpartition(":")[2], 16)] = name
    counts = Counter()
    for row in table.rows:
        counts[row["function"]] += row["calls"] or 0
    return addresses, counts


# An emulated 6.1 takes minutes to remove thousands of probes.
@pytest.mark.either_kernel(half=2)
@pytest.mark.parametrize("command, library, text", [
    (["/usr/bin/sqlite3", ":memory:"], "libsqlite3", SQL),
    (APT, "libapt-pkg", ""),
    (APT, "libstdc++", ""),
], ids=["sqlite3", "apt", "libstdc++"])
def test_counts_equal_callgrinds(command, library, text):
    plain = checked(*command, input=text)
    traced = btprof("-F", "0", "-f", f"{library}:*", "-o", "table.csv", "--", *command, input=text,
                    timeout=180)
    assert traced.stdout.startswith(plain.stdout)

    path = library_of(command[0], library)
    names, counted = traced_calls_by_address(path, library, Table("table.csv"))
    symbols = {name.split("@")[0]: (int(address, 16), int(size, 16)) for address, size, name in
               re.findall(r"^(\w+) (\w+) [TW] (\S+)$", checked("nm", "-DS", path).stdout, re.M)}
    expected = Counter()
    for symbol, calls in callgrind_calls(command, library, text).items():
        if symbol in symbols:
            start, size = symbols[symbol]
            expected[next(names[at] for at in range(start, start + size) if at in names)] += calls
    assert len(expected) > 50
    assert {name: (counted[name], expected[name]) for name in counted + expected
            if counted[name] != expected[name]} == {}


@pytest.mark.kernel_independent
@pytest.mark.parametrize("library", ["libc", "libstdc++", "libgcrypt"])
def test_every_site_is_an_instruction_that_objdump_sees(library):
    path = re.search(rf"=> (\S*/{re.escape(library)}\.so\.\d+)$",
                     checked("ldconfig", "--print-cache").stdout, re.M)[1]
    disassembly = checked("objdump", "-d", "--no-show-raw-insn", path).stdout
    instructions = dict(re.findall(r"^ +(\w+):\t(.*)$", disassembly, re.M))
    sites = re.findall(r":0x(\w+)  (\w+)", btprof("list", "--sites", path).stdout)
    assert len(sites) > 300
    for address, probing in sites:
        assert not re.match(r"lock|notrack|syscall|pushf|rep (?!ret)|v[a-z]", instructions[address])
        if probing == "emulated":
            assert re.match(r"(bnd |addr32 )?(j[a-z]+|call) +[0-9a-f]|push +%|nop$|xchg|pause",
                            instructions[address])
