"""The stated limits of options and files: all goes well at each, and one more is quickly refused."""
import json
import os
import re
import struct

import pytest

from capped import CappedLab
from chunks import chunk, varint
from harness import GIB, KIB, MIB, Recording

LEAKY = """#include <stdlib.h>
__attribute__((noinline)) void lose(void) { void *volatile block = malloc(100); block = NULL; }
int main(void) { lose(); free(calloc(1, 1)); }"""
RUN = ["run", "-q", "-o", "out.tally"]


@pytest.fixture
def lab(tmp_path):
    return CappedLab(tmp_path)


@pytest.fixture(scope="module")
def leaky(module_lab):
    return module_lab.record(module_lab.build(source=LEAKY), options=["--leaks"]).path


def padded(text, size):
    """With lines of comment."""
    return (text + ("#" * 63 + "\n") * (size // 64 + 1))[:size]


def lines(pattern, count):
    return "".join(pattern.format(number) + "\n" for number in range(count))


@pytest.mark.parametrize("option, limit, beyond, value, cause", [
    ("--wrap", 256, 257, lambda n: ",".join(f"malloc:f{i}" for i in range(n)), "at most 256 functions"),
    ("--log-limit", 64 * KIB, 64 * KIB - 1, str, "at least 64.0 KiB"),
    ("--snapshot-every", 100, 99, "{}ms".format, "at least 100 ms"),
    ("--stack-depth", 60_000, 60_001, str, "at most 60,000"),
    ("--collector-threads", 16, 17, str, "at most 16"),
    ("--max-stacks", 3 * MIB, 3 * MIB + 1, str, "from 1000 to 3145728"),
    ("--max-stacks", 1000, 999, str, "from 1000 to 3145728"),
    ("--max-processes", 16, 15, str, "at least 16"),
])
def test_options_of_run(lab, option, limit, beyond, value, cause):
    assert lab.record("echo", "ran", options=[option, value(limit)]).stdout == "ran\n"
    assert cause in lab.refusal(*RUN, option, value(beyond), "touch", "ran", status=125,
                                memory_bytes=lab.memory_bytes)
    assert not (lab.path / "ran").exists()


@pytest.mark.parametrize("limit, text, cause", [
    (MIB, lambda n: padded("quiet = yes\n", n), "larger than the limit of 1048576 bytes"),
    (128, lambda n: "quiet".ljust(n) + "= yes\n", "a key may have at most 128 bytes"),
    (48, lambda n: f"[{'run':{n}}]\nquiet = yes\n", "name may have at most 48 bytes"),
], ids=["file", "key", "section"])
def test_settings_file(lab, limit, text, cause):
    assert lab.record("true", quiet=False, options=["--config", lab.write("ini", text(limit))]).stderr == ""
    assert cause in lab.refusal(*RUN, "--config", lab.write("ini", text(limit + 1)), "true", status=125)


@pytest.mark.parametrize("limit, text, cause", [
    (16 * MIB, lambda n: padded("leak:lose\n", n), "larger than the limit of 16777216 bytes"),
    (4096, lambda n: "leak:lose".ljust(n, "*"), ":1: a line may have at most 4096 bytes"),
    (4096, lambda n: f"{{\n{'n' * n}\nMemcheck:Leak\n...\nfun:lose\n}}", ":2: a line may have at most"),
    (65536, lambda n: f"{{\nn\nMemcheck:Leak\n...\n{'fun:lose':*<{n}}\n}}", ":5: a line may have at most"),
    (10_000, lambda n: lines("leak:other{}", n - 1) + "leak:lose", "at most 10000 rules"),
], ids=["file", "line", "name", "frame", "rules"])
def test_suppressions(lab, leaky, limit, text, cause):
    report = Recording(lab, leaky).json("--suppressions", lab.write("rules", text(limit)))
    assert report["leaks"]["suppressed"]["bytes"] == 100
    assert cause in lab.refusal("report", leaky, "--suppressions", lab.write("rules", text(limit + 1)))


@pytest.mark.parametrize("option", ["--config", "--suppressions"])
def test_a_file_without_end(lab, option):
    assert "/dev/zero is larger than the limit" in lab.refusal(*RUN, option, "/dev/zero", "true", status=125)


@pytest.mark.parametrize("pattern", [
    "lose|".ljust(4096, "x"), "(" * 2046 + "lose" + ")" * 2046, "lose" + "|x" * 2046, "lose" + "x?" * 2046,
    "lose|x{4000}", "lose|(x{60}){60}", "[{(]{0,9}lose"
], ids=lambda pattern: pattern[:16])
def test_longest_patterns(lab, leaky, pattern):
    assert Recording(lab, leaky).total(options=["--focus", pattern]) == 100


@pytest.mark.parametrize("pattern", [
    "x" * 4097, "x{4097}", "((x{999}){999}){999}", "x{0,999}{,999}{999,}", "x" + "+" * 40,
    "(" * 40 + "x" + ")+" * 40
], ids=lambda pattern: pattern[:16])
def test_patterns_that_are_too_long(lab, leaky, pattern):
    assert "a pattern may have at most 4096 bytes" in lab.refusal("report", leaky, "--ignore", pattern)


def test_back_references(lab, leaky):
    assert "cannot have back references" in lab.refusal("report", leaky, "--focus", r"(|)(\1\1)*")


def test_blocks_in_an_export_for_sp_rtrace(lab):
    def export(count):
        profile = json.loads(lab.heaptally("export", small, "--format", "malt").stdout)
        for stack in profile["stacks"]["stats"]:
            stack["infos"]["alloc"]["count"] = count // 2 + count % 2
        return lab.refusal("export", lab.write("many.json", json.dumps(profile)), "--format", "rtrace",
                           "--metric", "calls", "-o", "/dev/full")

    small = lab.record(lab.build(source=LEAKY)).path
    assert "No space left" in export(100_000_000)
    assert "takes at most 100,000,000" in export(100_000_001)


def tracker(name, resource_count, function_count=1):
    return (f"[module]\nname = {name}\n" + lines(f"[resource]\nname = {name}_{{}}", resource_count) +
            lines(f"[create]\nfunction = void *make_{name}_{{}}(void)\nresource = {name}_0", function_count))


def test_size_of_a_tracker(lab):
    largest = lab.write("a.ini", tracker("a", 16, 256))
    assert "make_a_255" in lab.heaptally("module", largest, "--source").stdout
    assert "at most 16 resources" in lab.refusal("module", lab.write("a.ini", tracker("a", 17, 256)))
    assert "at most 256 functions" in lab.refusal("module", lab.write("a.ini", tracker("a", 16, 257)))


def test_number_of_trackers(lab):
    lab.heaptally("module", lab.write("a.ini", tracker("a", 1)))
    copies = [str(lab.write(f"{number}.so", (lab.path / "a.so").read_bytes())) for number in range(17)]
    assert lab.record("true", options=["--track", ",".join(copies[:16])]).report["complete"]
    assert "at most 16 trackers" in lab.refusal(*RUN, "--track", ",".join(copies), "true", status=125)


def test_too_many_inputs_to_merge(lab):
    assert "at most 65536 profiles" in lab.refusal("merge", "-o", "job", *map(str, range(65_537)))


@pytest.mark.slow
def test_most_inputs_to_merge(lab):
    one = lab.record(lab.build(source=LEAKY)).path.read_bytes()
    names = [lab.write(str(number), one).name for number in range(65_536)]
    lab.heaptally("merge", "-q", "-o", "job", *names, cpu_s=100, timeout=600)
    assert Recording(lab, "job").total("lose") == 65_536 * 100


def massif_file(lab, trees):
    snapshots = (f"snapshot={time}\ntime={time}\nmem_heap_B={tree.split()[1]}\nheap_tree=detailed\n{tree}"
                 for time, tree in enumerate(trees))
    return lab.write("massif.out", "desc: none\ncmd: app\ntime_unit: B\n" + "".join(snapshots))


def test_snapshots_of_massif(lab):
    """The first has so many stacks that no later one can afford to visit them."""
    trees = ["n100000: 100000 all\n" + lines("n0: 1 0x1: f{}", 100_000)]
    trees += ["n1: 7 all\nn0: 7 0x1: main\n"] * 59_999
    assert Recording(lab, massif_file(lab, trees)).folded("unfreed") == {("main",): 7}
    assert "at most 60000 detailed snapshots" in lab.refusal("report", massif_file(lab, trees + trees[-1:]),
                                                             memory_bytes=128 * MIB)


def test_depth_of_massif(lab):
    def tree(depth):
        return ["n1: 7 0x1: down\n" * (depth - 1) + "n0: 7 0x1: down\n"]

    assert Recording(lab, massif_file(lab, tree(10_000))).folded("peak") == {("down",) * 9999: 7}
    assert "at most 10000 deep" in lab.refusal("report", massif_file(lab, tree(10_001)))


def test_too_large_a_profile_of_malt(lab):
    os.truncate(lab.write("malt.json", '{"formatVersion"'), GIB + 1)
    assert "larger than the limit of 1073741824 bytes" in lab.refusal("report", "malt.json")


@pytest.mark.slow
def test_largest_profile_of_malt(lab, leaky):
    text = lab.heaptally("export", leaky, "--format", "malt", text=False).stdout
    path = lab.write("malt.json", text.ljust(GIB))
    result = lab.heaptally("export", path, "--format", "folded", memory_bytes=GIB + 256 * MIB, cpu_s=60)
    path.unlink()
    assert re.search(r";lose 100$", result.stdout, re.MULTILINE)


def test_points_of_malt(lab):
    for points, kept in (4096, 4096), (10**9, 4096):
        lab.heaptally("malt", "-o", f"time:points={points};output:name=out.%3", lab.build(source=LEAKY))
        timelines = json.loads((lab.path / "out.json").read_text())["timeline"]
        assert len(timelines["memoryTimeline"]["values"]) == kept


def with_chunks(lab, path, *chunks):
    whole = path.read_bytes()
    return lab.write("grown.tally", whole[:whole.rindex(b"end".ljust(16, b"\0"))] + b"".join(chunks) +
                     chunk(b"end", b""))


@pytest.mark.parametrize("name, limit, plain, cause", [
    (b"strings", 64 * MIB, lambda n: b"x" * (n - 1) + b"\0", "is damaged"),
    (b"variables", 65_536, lambda n: varint(0) + varint(n), "is malformed"),
], ids=["bytes", "rows"])
def test_size_of_a_chunk(lab, leaky, name, limit, plain, cause):
    assert Recording(lab, with_chunks(lab, leaky, chunk(name, plain(limit)))).report["complete"]
    assert cause in lab.refusal("report", with_chunks(lab, leaky, chunk(name, plain(limit + 1))), status=0)


def test_a_profile_that_unpacks_to_a_terabyte(lab, leaky):
    path = with_chunks(lab, leaky, *[chunk(b"strings", b"x" * (64 * MIB - 1) + b"\0")] * 16_384)
    result = lab.heaptally("export", path, "--format", "folded", memory_bytes=GIB)
    assert "unpacks to over 4096 times the size of the file" in result.stderr
    assert ";lose 100\n" in result.stdout


def test_debug_information_that_inflates_beyond_two_gibibytes(lab):
    program = lab.build("program.c", "-gz", source=LEAKY)
    offset = int(re.search(r"\.debug_info +\w+ +\w+ (\w+)", lab.run("readelf", "-SW", program).stdout)[1], 16)
    with program.open("r+b") as file:
        file.seek(offset + 8)
        file.write(struct.pack("<Q", 2 * GIB + 1))
    recording = lab.record(program)
    assert recording.total("main", "lose") == 100
    said = lab.heaptally("symbolize", recording.path, "--fresh-names").stdout
    assert "inflates to more than 2.0 GiB" in said
