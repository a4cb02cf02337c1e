"""perf.data opens as a profile, with the stacks that perf itself finds."""
import json
import re
import struct

import pytest

from harness import HEAPTALLY, Recording, Stacks, need
from perf_files import (BRANCH_STACK, CALLCHAIN, REGS_USER, ROUND, STACK_USER, command_line, deferred_chain,
                        deferred_sample, execution, fork, ids, mapping, naming, need_perf, own_cache,
                        perf_record, pipe_start, record, sample, text, words)

CLOCK = "-e cpu-clock:u -F 2000"
FAULTS = "-e page-faults:u -c 1 -m 8M"
MIB = 1 << 20

THREADS = """#include <algorithm>
#include <map>
#include <string>
#include <thread>
#include <vector>
int main() {
    auto work = [] { std::map<std::string, int> seen;
                     for (int i = 0; i < 150000; i++) seen[std::to_string(i * 7919 % 5003)]++; };
    std::thread one(work), two(work);
    one.join(), two.join();
}"""
RUST = """fn main() {
    let mut seen = std::collections::BTreeMap::new();
    for i in 0..400_000u64 { *seen.entry((i * 7919 % 5003).to_string()).or_insert(0) += 1; }
    println!("{}", seen.len());
}"""


@pytest.fixture
def work(lab):
    return lab.build("perf_work.c")


def limits(recording):
    return {note["kind"]: note["text"] for note in recording.report["not_seen"]}


def perf_script(lab, *options):
    return lab.run("perf", "script", "-i", "perf.data", *options, env=own_cache(lab)).stdout


def perf_sample_count(lab):
    return len(perf_script(lab, "-F", "tid", "-G").split())


def whole_stacks_of_perf_script(lab):
    """Its addresses go into a heap profile, so that they get the same names and lines as ours."""
    # Old versions print each frame's offset in its file as the address. New ones have a field for it.
    has_offsets = "dsoff" in lab.run("perf", "script", "-h", status=None).stderr
    script = perf_script(lab, "-F", "ip,sym,dso" + ",dsoff" * has_offsets, "--no-inline")
    bases, lines = {}, []
    for block in script.split("\n\n"):
        found = re.findall(r"^\s*([0-9a-f]+) (.*) \((.*?)(?:\+0x([0-9a-f]+))?\)$", block, re.MULTILINE)
        # A caller's address is one before where the return goes, but new versions except a signal's return.
        frames = [(int(offset or address, 16) - (name == "__restore_rt" and has_offsets), name, path)
                  for address, name, path, offset in found]
        if (any(re.match("__libc_start_|(__GI)?_*clone3?$", name) for _, name, _ in frames[-2:])
                and all(path.startswith("/") and "perf-vdso" not in path for _, _, path in frames)):
            addresses = [bases.setdefault(path, (len(bases) + 1) << 32) + offset + 1
                         for offset, _, path in frames]
            lines.append(f"1: 1 [1: 1] @ {' '.join(map(hex, addresses))}\n")
    maps = "".join(f"{base:x}-{base + (1 << 32):x} r-xp 0 00:00 0 {path}\n" for path, base in bases.items())
    path = lab.write("script.heap", f"heap profile: 1: 1 [1: 1] @ heapprofile\n{''.join(lines)}"
                                    f"MAPPED_LIBRARIES:\n{maps}")
    return from_main(Recording(lab, path).folded("bytes", "--lines"))


def from_main(stacks):
    """Leaves out the frames of libc's start, among which perf often stops."""
    return Stacks("".join(re.sub(r".*__libc_start_[^;]*;", "", f"{';'.join(stack)} {count}\n")
                          for stack, count in stacks.items()))


@pytest.mark.parametrize("kind", ["c", "threads", "rust", "pipeline"])
def test_stacks_are_those_of_perf_script(lab, kind):
    if kind == "c":
        command = [lab.build("perf_work.c"), "spin", 3]
    elif kind == "threads":
        command = [lab.build("threads.cpp", source=THREADS)]
    elif kind == "rust":
        need("rustc")
        lab.run("rustc", "-O", "-g", lab.write("count.rs", RUST))
        command = ["./count"]
    else:
        command = ["sh", "-c", "seq 200000 | sort -r | gzip | wc -c"]
    recording = perf_record(lab, f"{CLOCK} --call-graph dwarf,16384", *command)
    ours, theirs = from_main(recording.folded("samples", "--lines")), whole_stacks_of_perf_script(lab)
    assert recording.total("[truncated]", metric="samples") < 0.05 * ours.total()
    assert ours.total() == perf_sample_count(lab)
    assert theirs.total() > ours.total() / 4
    assert sum(min(count, ours.get(stack, 0)) for stack, count in theirs.items()) >= 0.99 * theirs.total()


@pytest.mark.parametrize("options", ["--call-graph dwarf", "--call-graph dwarf -z", "--call-graph fp",
                                     "--call-graph fp,defer"])
def test_page_faults_are_the_memory_that_each_stack_touched(lab, options):
    work = lab.build("perf_work.c", "-O0" if "fp" in options else "-O2")
    recording = perf_record(lab, f"{FAULTS} {options.replace('dwarf', 'dwarf,1024')}", work)
    assert 8 * MIB <= recording.total("main", "touch_large", metric="touched") < 8.1 * MIB
    assert 2 * MIB <= recording.total("main", "touch_small", metric="touched") < 2.1 * MIB
    parent, child = recording.report["processes"]
    assert child["parent"] == parent["pid"] and 2 * MIB < child["heap"]["touched"] < parent["heap"]["touched"]
    assert re.search(r"MiB of memory touched, in [\d,]+ page faults\n.*Who first touched the memory"
                     ".*touch_large", recording.text("--show", "summary"), re.DOTALL)


def test_huge_pages_count_in_full_where_perf_recorded_their_size(lab):
    source = """#include <string.h>
    #include <sys/mman.h>
    int main(void) { char *pages = mmap(0, 16 << 20, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
                     madvise(pages, 16 << 20, MADV_HUGEPAGE); memset(pages, 1, 16 << 20); }"""
    options = "-e minor-faults:u -c 1 -d --data-page-size -m 8M --call-graph dwarf,512"
    recording = perf_record(lab, options, lab.build("huge.c", source=source))
    assert 16 * MIB <= recording.total("main", metric="touched") < 16.1 * MIB


def test_pipe_from_perf(lab, work):
    need_perf(lab)
    line = (f"perf record -q --no-bpf-event {CLOCK} -z --call-graph dwarf -o - {work} spin 0 | "
            f"{HEAPTALLY} export - --format folded")
    stacks = Stacks(lab.run("sh", "-c", line, env=own_cache(lab)).stdout)
    assert stacks.total("_start", "main", "descend", "spin") > 0.8 * stacks.total()
    assert stacks.total("main", "descend", "on_signal", "spin", "inlined")


def test_events_are_resources_and_heap_figures_are_absent(lab, work):
    recording = perf_record(lab, "-e cpu-clock/period=500000/u -e page-faults/period=1/u -g", work, "spin", 0)
    clock, faults = recording.report["resources"]
    assert clock["samples"] + faults["samples"] == perf_sample_count(lab)
    assert recording.report["heap"] == {"samples": clock["samples"], "period": 500000 * clock["samples"]}
    assert set(recording.json("--resource", faults["name"])["heap"]) == {"samples", "period", "touched"}
    assert faults["name"] in recording.text("--show", "summary")
    assert not re.search("peak|alloc|unfreed", recording.text().replace("is no peak", ""), re.IGNORECASE)
    for option, message in ("--metric=peak", "it has samples, period"), ("--from=1ms", "no history"):
        assert message in lab.heaptally("report", "perf.data", option, status=None).stderr
    assert "does not have" in lab.heaptally("export", "perf.data", "-f", "massif", status=None).stderr
    header = lab.heaptally("export", "perf.data", "-f", "csv").stdout.splitlines()[0]
    assert "samples" in header and "peak" not in header
    diff = json.loads(lab.heaptally("diff", "perf.data", "perf.data", "--json").stdout)
    assert diff["metric"] == "samples"
    assert "cannot be checked" in lab.heaptally("check", "perf.data", "--max", "peak=1G", status=None).stderr
    assert "blocks" not in recording.report
    has_arguments = re.search("cmdline : .* record ", perf_script(lab, "--header-only"))
    assert recording.report["command"] == (f"{work} spin 0" if has_arguments else work.name)


def test_advised_size_holds_the_stacks_that_were_cut(lab, work):
    short = perf_record(lab, f"{CLOCK} --call-graph dwarf", work, "spin", 20)
    cut, size = re.search(r"cut short ([\d,]+) of .* dwarf,(\d+)' would have held them all",
                          limits(short)["stack_copy"]).groups()
    assert short.total("descend", metric="samples") - 2 <= int(cut.replace(",", "")) <= short.total(
        "[truncated]", metric="samples")
    assert 20 * 1024 < int(size) < 48 * 1024
    whole = perf_record(lab, f"{CLOCK} --call-graph dwarf,{size}", work, "spin", 20, name="whole.data")
    assert "stack_copy" not in limits(whole) and whole.total("_start", "main", "spin", metric="samples")


def test_stacks_beyond_any_copy_are_said_to_be(lab, work):
    recording = perf_record(lab, f"{CLOCK} --call-graph dwarf", work, "spin", 100)
    assert "more than perf can copy" in limits(recording)["stack_copy"]


def test_replaced_program_is_found_in_perfs_cache_and_never_misread(lab, work):
    perf_record(lab, f"{CLOCK} --call-graph dwarf", work, "spin", 0)
    work.unlink()
    lab.build("perf_work.c", "-O0")
    export = ["export", "perf.data", "--format", "folded"]
    assert Stacks(lab.heaptally(*export, env=own_cache(lab)).stdout).total("main", "spin", "inlined")
    no_cache = {"PERF_BUILDID_DIR": lab.path / "none"}
    assert "spin" not in lab.heaptally(*export, env=no_cache).stdout
    assert "another build" in " ".join(lab.heaptally("report", "perf.data", env=no_cache).stdout.split())


def test_kernel_frames_have_perfs_names(lab, work):
    recording = perf_record(lab, "-e cpu-clock -F 5000 --call-graph dwarf", work)
    script = perf_script(lab, "-F", "ip,sym,dso", "--no-inline")
    names = set(re.findall(r" (\w+) \(\[kernel", script))
    if not names:
        pytest.skip("the kernel forbids samples of itself, or hides its symbols")
    stacks = recording.folded("samples")
    assert len(names & {name for stack in stacks for name in stack}) >= 0.9 * len(names)
    assert any(stack[-1] in names for stack in stacks.through("main", "touch_large"))


def test_cut_off_file_opens_with_a_warning(lab, work):
    whole = perf_record(lab, f"{CLOCK} --call-graph dwarf", work, "spin", 0)
    contents = whole.path.read_bytes()
    part = Recording(lab, lab.write("part.data", contents[:len(contents) // 2]))
    assert "cut off" in limits(part)["damaged"]
    assert 0 < part.total("main", "spin", metric="samples") < whole.total(metric="samples")


def made(lab, *records, start=pipe_start()):
    return Recording(lab, lab.write("made.data", start + b"".join(records)))


def test_mappings_follow_time_and_not_the_order_in_the_file(lab):
    recording = made(lab, sample(3, 0x1010), ROUND, mapping(2, 0x1000, 0x3000, "/no/first"),
                     mapping(5, 0x2000, 0x1000, "/no/second"), sample(4, 0x2010), fork(4, 8, 7), ROUND,
                     sample(6, 0x2020, 0x3031), sample(6, 0x2040, pid=8), execution(7, "other"),
                     sample(8, 0x1050))
    assert recording.folded("samples") == {
        ("first+0x10",): 1, ("first+0x1010",): 1, ("first+0x2030", "second+0x20"): 1, ("first+0x1040",): 1,
        ("[truncated]", "0x1050"): 1}


@pytest.mark.parametrize("arguments, first_name, command", [
    ("record -g ./job 5", "perf-exec", "./job 5"), ("record -a", "sh", "perf record -a"),
    ("", "perf-exec", "job"), ("", "sh", "perf record")])
def test_command_is_what_the_recording_tells_of_it(lab, arguments, first_name, command):
    recording = made(lab, command_line("/usr/bin/perf", *arguments.split()), naming(0, first_name),
                     execution(1, "job"), sample(2, 0x10))
    assert recording.report["command"] == command


def test_deferred_chains_join_the_samples_of_their_thread_and_cookie(lab):
    recording = made(lab, mapping(1, 0x1000, 0x1000, "/no/a"), fork(2, 8, 7),
                     deferred_sample(3, 0x1010, 1), deferred_sample(4, 0x1020, 1, pid=8),
                     deferred_sample(5, 0x1010, 1), deferred_chain(6, 1, 0x1020, 0x1201, pid=8),
                     deferred_chain(7, 1, 0x1010, 0x1101), deferred_sample(8, 0x1010, 1),
                     deferred_sample(9, 0x1030, 2), deferred_chain(10, 3, 0x1040, 0x1401),
                     deferred_sample(11, 0x1050, 4))
    assert recording.folded("samples") == {("a+0x100", "a+0x10"): 3, ("a+0x200", "a+0x20"): 1,
                                           ("[truncated]", "a+0x30"): 1, ("[truncated]", "a+0x50"): 1}
    assert "callers of 2 samples" in limits(recording)["deferred_stacks"]


@pytest.mark.parametrize("depth, is_cut", [(509, False), (510, True)])
def test_deferred_chains_have_a_limit_of_their_own(lab, depth, is_cut):
    recording = made(lab, mapping(1, 0x1000, 0x1000, "/no/a"), deferred_sample(2, 0x1010, 1),
                     deferred_chain(3, 1, *[0x1010] * depth))
    assert recording.total("[truncated]", metric="samples") == is_cut


def test_lbr_call_stacks(lab):
    calls = words(2, 0x1100, 0x1000, 0, 0x1200, 0x10f0, 0)
    recording = made(lab, mapping(1, 0x1000, 0x1000, "/no/a"), sample(2, 0x1010, 0x1999, more=calls),
                     start=pipe_start(CALLCHAIN | BRANCH_STACK, branches=1 << 11))
    assert recording.folded("period") == {("a+0x200", "a+0x100", "a+0x10"): 10}


@pytest.mark.parametrize("arch, bits", [("x86_64", (6, 7, 8)), ("aarch64", (29, 31, 32))])
def test_code_without_tables_is_followed_by_frame_pointers_on_either_processor(lab, arch, bits):
    mask = sum(1 << bit for bit in bits)
    copy = words(2, 0x9000, 0x9000, 0x1010) + words(32, 0x9010, 0x1101, 0, 0x1201, 32)
    recording = made(lab, record(80, words(6) + struct.pack("<I", 8) + text(arch)),
                     mapping(1, 0x1000, 0x1000, "/no/a"), sample(2, 0x1010, more=copy),
                     start=pipe_start(CALLCHAIN | REGS_USER | STACK_USER, registers=mask))
    assert recording.folded("samples") == {("[truncated]", "a+0x200", "a+0x100", "a+0x10"): 1}


def test_lost_chunks_are_reported(lab):
    recording = made(lab, sample(1, 0x10), *[record(2, words(1, 1200) + ids(7) + words(2))] * 2)
    assert "lost 2,400 records in 2 chunks" in limits(recording)["lost_chunks"]
    assert not recording.report["complete"]


@pytest.mark.parametrize("contents, message", [
    (b"2ELIFREP" + bytes(96), "big-endian"), (b"PERFFILE" + bytes(96), "first version"),
    (b"PERFILE2" + words(104), "cut off"), (pipe_start(), "no samples"),
    (b"PERFILE2" + words(104, 144, 104, 65 * MIB, *[0] * 8), "at most 64"),
    (pipe_start() + pipe_start()[16:] * 4096, "at most 4096 events"),
    (pipe_start() + record(81, b"not zstd"), "compressed record is damaged"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_unusable_file_gets_its_cause(lab, contents, message):
    result = lab.heaptally("report", lab.write("bad.data", contents), status=None)
    assert result.returncode and message in result.stderr


@pytest.mark.unsanitized("it caps memory")
def test_memory_follows_stacks_and_not_samples(lab):
    """The file is twice as large as the memory that is allowed."""
    rounds = [sample(2 + number, *range(0x1010, 0x1020)) * 1000 + ROUND for number in range(300)]
    recording = made(lab, mapping(1, 0x1000, 0x1000, "/no/a"), *rounds)
    result = lab.run("prlimit", f"--data={24 * MIB}", HEAPTALLY, "export", recording.path, "-f", "folded")
    assert Stacks(result.stdout).total() == 300000


def test_record_that_comes_after_the_limit_of_sorting_is_reported(lab):
    large = sample(5, 0x10, more=bytes(60000))
    for count, is_late in (1500, False), (1800, True):
        recording = made(lab, large * count, mapping(1, 0, 0x1000, "/no/a"))
        piped = lab.run("sh", "-c", f"cat {recording.path} | {HEAPTALLY} report - --json").stdout
        assert ("late_records" in piped) == is_late
        # From a file, they do not wait in memory.
        assert recording.folded("samples") == {("a+0x10",): count} and "late_records" not in limits(recording)


@pytest.mark.parametrize("kind", ["perf", "heaptrack", "ours", "empty"])
def test_named_pipe(lab, kind):
    lab.write("saved", {"perf": lambda: pipe_start() + sample(1, 0x10),
                        "heaptrack": lambda: "v 10400 3\ns 4 main\ni 10 0 1\nt 1 0\na 20 1\n+ 0\n",
                        "ours": lambda: lab.record("ls").path.read_bytes(), "empty": bytes}[kind]())
    line = f"mkfifo pipe; cat saved > pipe & {HEAPTALLY} report pipe --json"
    result = lab.run("sh", "-c", line, status=None)
    if kind == "empty":
        assert result.returncode and "nothing came through the pipe" in result.stderr
    else:
        assert json.loads(result.stdout)["heap"] == Recording(lab, lab.path / "saved").report["heap"]


def test_diff_compares_periods_where_the_rates_differ(lab):
    lab.write("fast", pipe_start() + b"".join(sample(time, 0x10) for time in range(1, 11)))
    lab.write("slow", pipe_start() + sample(1, 0x10).replace(words(1, 10), words(1, 100)))
    result = lab.heaptally("diff", "slow", "fast")
    assert "different rates" in result.stderr and "No function's figure for 'period' changed" in result.stdout
    assert "Grew (samples)" in lab.heaptally("diff", "slow", "fast", "--metric", "samples").stdout
