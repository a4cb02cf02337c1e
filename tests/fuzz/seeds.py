"""Makes the first inputs of each target with the ordinary build. inputs/NAME holds those written by hand."""
import functools
import gzip
import json
import lzma
import os
import random
import re
import shutil
import struct
from pathlib import Path

import perf_files
import small_heap
from chunks import chunks_of
from harness import BUILD, HEAPTALLY, PROGRAMS, ROOT, open_files

HERE = Path(__file__).resolve().parent
EVERY_TRACKER = "--track=memory,file,thread,mapping,stack,pagemap"


@functools.cache
def subject(lab, *flags):
    return lab.build("subject.c", "-D_GNU_SOURCE", *flags, source=(HERE / "subject.c").read_text(),
                     output=f"subject{subject.cache_info().currsize}")


@functools.cache
def recorded(lab, *options):
    return lab.record(subject(lab), options=options).path


def exported(lab, format):
    return lab.heaptally("export", recorded(lab), "--format", format, text=False).stdout


def counting(lab):
    return subject(lab, *lab.heaptally("access-flags").stdout.split())


def profile(lab):
    paths = [recorded(lab, "--leaks", EVERY_TRACKER), recorded(lab, "--sample=64", "--time-unit=calls"),
             recorded(lab, "--pages"), lab.record(counting(lab), options=["--access"]).path]
    lab.heaptally("run", "-o", "ranked.tally", subject(lab), env={"PMI_RANK": 3})
    paths += lab.path.glob("ranked*")
    for number, path in enumerate(paths):
        for command in range(12):
            yield path.read_bytes() + bytes([command])
            yield path.read_bytes() + bytes([command + 16 + 32 * ((number + command) % 8)])


def log(lab):
    path = recorded(lab, "--log", "--log-free-stacks", EVERY_TRACKER).with_suffix(".tlog")
    yield b"".join(struct.pack("<BH", [b"rows", b"events", b"full", b"end"].index(name), len(plain)) + plain
                   for name, plain in chunks_of(path))


def rings_of(lab, program, *options):
    """The image and the words of each ring of a real run, which they outlive."""
    with lab.start(HEAPTALLY, "run", "-q", "-o", "rings.tally", *options, program, "wait") as run:
        run.stdout.read(1)
        children = Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()
        memory = next(link for child in children for link, target in open_files(child).items()
                      if "memfd:heaptally" in target).open("rb")
        run.communicate()
    with memory:
        grain = 1 << 16
        memory.seek(os.lseek(memory.fileno(), grain, os.SEEK_DATA))
        while (ring := memory.read(grain)).strip(b"\0"):
            yield ring[140], ring[256:256 + (len(ring[256:].rstrip(b"\0")) + 39) // 8 * 8]


def ring(lab):
    for bits, program, *options in [(9, subject(lab), "--leaks", EVERY_TRACKER + ",globals,shmsysv"),
                                    (2, counting(lab), "--access"), (4, subject(lab), "--sample=64")]:
        rings = list(rings_of(lab, program, *options))
        for more_bits, has_pids in (0, True), (16, False), (128 + 32, True):
            yield struct.pack("<Q", bits + more_bits) + b"".join(
                bytes([image * has_pids, image]) + b"RING!!" + words for image, words in rings)


def cfi(lab):
    for flags in (), ("-O0",), ("-mstackrealign", "-fexceptions"):
        program = subject(lab, *flags)
        lab.run("objcopy", "-O", "binary", "-j", ".eh_frame_hdr", program, "index")
        lab.run("objcopy", "-O", "binary", "-j", ".eh_frame_hdr", "-j", ".eh_frame", program, "tables")
        yield struct.pack("<H", (lab.path / "index").stat().st_size) + (lab.path / "tables").read_bytes()


def rtrace(lab):
    (lab.path / "traces").mkdir()
    tools = BUILD / "compat/bin"
    lab.run(tools / "sp-rtrace", "-m", "-s", "-A", "-b", "3", "-e", "memory:file", "-o", "traces", "-x",
            subject(lab))
    for trace in sorted((lab.path / "traces").glob("*.rtrace")):
        yield trace.read_bytes()
        for options in [], ["-l", "-c", "-r"]:
            yield lab.run(tools / "sp-rtrace-postproc", "-i", trace, *options).stdout


def massif(lab):
    yield exported(lab, "massif")


def pprof(lab):
    yield gzip.decompress(exported(lab, "pprof"))


def perf_data(lab):
    """Real recordings join the one that is made by hand where perf is installed and allowed."""
    yield (perf_files.pipe_start() + perf_files.mapping(1, 0x1000, 0x1000, "/no/a") + perf_files.fork(2, 8, 7)
           + perf_files.sample(3, 0x1010, 0x1021, pid=8) + perf_files.ROUND + perf_files.execution(4, "b"))
    for options in "--call-graph dwarf,256", "-g -z -e minor-faults:u -d":
        line = f"perf record -q -N --no-bpf-event -e page-faults:u -c 16 {options} -o"
        both = f"{line} seed.data true && {line} - true >seed.pipe"
        if lab.run("sh", "-c", both, status=None).returncode == 0:
            yield from ((lab.path / name).read_bytes() for name in ("seed.data", "seed.pipe"))


def malt(lab):
    def shortened(value):
        if isinstance(value, dict):
            return {key: shortened(member) for key, member in value.items()}
        is_long = isinstance(value, list) and value and not isinstance(value[0], str)
        return [shortened(item) for item in value[:4]] if is_long else value

    for style in "false", "true":
        options = f"output:stack-tree={style};output:name=seed.%3;filter:childs=false"
        lab.heaptally("malt", "-o", options, subject(lab))
        yield json.dumps(shortened(json.loads((lab.path / "seed.json").read_text())), separators=",:")


def module(lab):
    yield (ROOT / "examples/sqlite3_stmt.ini").read_bytes()


def settings(lab):
    lab.heaptally("malt", "--dumpconfig", subject(lab))
    yield next(lab.path.glob("malt-*.ini")).read_bytes()


def elf(lab):
    for flags in ("-c",), ("-gdwarf-4",), ("-gz", "-fno-inline"):
        yield subject(lab, *flags).read_bytes()


def heap(lab):
    for has_fast_bins in True, False:
        whole = b"".join(small_heap.memory(has_fast_bins).values())
        yield whole
        yield bytes(0x1000) + whole[0x1000:-1]


def core(lab):
    for has_fast_bins in True, False:
        whole = small_heap.core(small_heap.memory(has_fast_bins))
        yield whole
        yield lzma.compress(whole)


def objects(lab):
    """Also builds the programs that the target starts."""
    folder = BUILD / "fuzz-subjects"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()

    def small(name):
        return re.sub("100_?000", "100", (PROGRAMS / "holders" / name).read_text())

    lab.build("containers.cpp", "-std=c++17", "-O0", source=small("containers.cpp"),
              output=folder / "containers")
    if shutil.which("rustc"):
        source = lab.write("collections.rs", small("collections.rs"))
        lab.run("rustc", "--edition=2021", "-g", source, "--out-dir", folder)
    if shutil.which("Rscript"):
        # Without its usual packages, R has few enough objects to be read many times a second.
        lab.write(folder / "r", """#!/usr/bin/env -S Rscript --default-packages=NULL
            things <- list(as.environment(list(a = 1:9)), function(x) x, factor(letters), y ~ x, 1:99 / 2)
            invisible(reg.finalizer(things[[1]], identity))
            wait <- function(kept) { cat("ready\\n"); flush(stdout()); readLines("stdin") }
            wait(things)
            """).chmod(0o755)
    lab.write(folder / "python", """#!/usr/bin/python3 -S
import sys
class Plain:
    def __init__(self): self.items, self.table = [1.5, "x" * 9], {1: (2, {3})}
class Slots: __slots__ = ("kept",)
things = [Plain() for _ in range(200)], Slots(), bytearray(900), (each for each in "ab")
def wait(kept): print("ready", flush=True); sys.stdin.read()
wait(lambda: things)
""").chmod(0o755)
    for number in range(8 * len(list(folder.iterdir()))):
        yield bytes([number]) + random.Random(number).randbytes(14 * 12 * number)
