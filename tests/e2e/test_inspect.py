"""`heaptally inspect` on running processes and on their cores."""
import os
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest

from harness import HEAPTALLY, MIB, need
from inspecting import allow_cores, gcore, inspect, kernel_core, notes, sizes_by_address, waiting, walk
from users import OWNER, STRANGER, as_user, need_root, shared_lab

GROWING = r"""#include <malloc.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    #include <sys/mman.h>
    #include <unistd.h>
    static void *volatile kept[1 << 20];
    static size_t count;
    int main(void) {
        char word[32];
        for (long size, number; printf("ready %d\n", getpid()), fflush(stdout),
                                scanf("%31s %ld %ld", word, &number, &size) == 3;) {
            size_t first = count;
            for (long i = 0; i < number; i++)
                kept[count++] = memset(*word == 'm' ? mmap(0, size, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                                                    : malloc(size), 1, size);
            for (size_t i = first; *word == 'f' && i < count; i++)
                if (i % 16 != 15) free(kept[i]), kept[i] = 0;
            if (*word == 't') malloc_trim(0);
        }
    }"""


@pytest.fixture(scope="module")
def growing(module_lab):
    """Takes lines of `keep`, `fragment`, `map` or `trim`, each with a count and a size."""
    return module_lab.build(source=GROWING)


@pytest.fixture(scope="module")
def churn(module_lab):
    return module_lab.build("inspect/churn.c")


def tell(child, line):
    print(line, file=child.stdin, flush=True)
    assert child.stdout.readline().startswith("ready")


def status(pid, key):
    return next(line.split()[1] for line in Path(f"/proc/{pid}/status").read_text().splitlines()
                if line.startswith(key + ":"))


def anonymous_bytes(pid):
    rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return int(rollup.split("Anonymous:")[1].split()[0]) * 1024


def ledger(inspection):
    return inspection.report["resident"]["at_peak"]


def test_the_ledger_adds_up_to_what_the_kernel_counts(lab, growing):
    with waiting(lab, growing) as child:
        for line in "keep 100000 200", "keep 3 4000000", "map 1 30000000":
            tell(child, line)
        inspection, anonymous = inspect(lab, child.target), anonymous_bytes(child.target)
    parts = ledger(inspection)
    assert parts["total"] - parts["files"] == pytest.approx(anonymous, abs=16384)
    assert parts["unexplained"] == 0
    assert parts["live"] == pytest.approx(32_000_000, abs=50000)
    assert parts["overhead"] == pytest.approx(800_000, abs=20000)
    assert parts["mappings"] == pytest.approx(30_000_000, abs=100000)
    assert inspection.total("blocks of 200 B", metric="peak") == 20_000_000
    assert inspection.stderr.startswith(f"heaptally: stopping process {child.target} for about")
    assert "anonymous mapping at 0x" in inspection.stdout
    assert "unknown" in notes(inspection)["other_allocator"]
    assert inspection.text().count("Sizes are those") == 1 and "The main heap" in inspection.text()


def test_a_fragmented_heap_is_named_with_what_malloc_trim_returns(lab, growing):
    with waiting(lab, growing) as child:
        tell(child, "fragment 16000 4000")
        inspection, before = inspect(lab, child.target), anonymous_bytes(child.target)
        tell(child, "trim 0 0")
        returned = before - anonymous_bytes(child.target)
    assert returned > 40 * MIB and ledger(inspection)["returnable"] == pytest.approx(returned, rel=0.01)
    assert [finding["kind"] for finding in inspection.report["findings"]] == ["pinned"]
    assert "blocks of 4008 B" in inspection.stdout and "Call malloc_trim(0)" in inspection.stdout


def test_lost_blocks_are_found(lab):
    source = r"""#include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>
        void **volatile list;
        static void extend(size_t size) { void **node = calloc(1, size); *node = list; list = node; }
        int main(void) {
            for (int i = 0; i < 1000; i++) extend(200);
            list = 0;
            for (int i = 0; i < 3000; i++) extend(72);
            printf("ready %d\n", getpid());
            return fflush(stdout) + getchar();
        }"""
    with waiting(lab, lab.build(source=source)) as child:
        inspections = inspect(lab, child.target), inspect(lab, gcore(lab, child.target))
    for inspection in inspections:
        assert inspection.folded("lost") == {("blocks of 200 B",): 200000}
        assert "in 1,000 blocks is lost" in inspection.stdout
        assert {"path": "list", "retained": 216000}.items() <= inspection.report["holders"][0].items()


def test_two_inspections_show_what_grew(lab, growing):
    with waiting(lab, growing) as child:
        tell(child, "keep 50000 200")
        lab.heaptally("inspect", "-q", child.target)
        tell(child, "keep 3000 1000")
        lab.heaptally("inspect", "-q", child.target)
    text = lab.heaptally("diff", f"program.{child.target}.tally", f"program.{child.target}.2.tally").stdout
    assert "blocks of 1000 B" in text and "+2.9 MiB" in text and "blocks of 200 B" not in text


def test_every_view_opens_an_inspection(lab, churn):
    with waiting(lab, churn, 2, 5000) as child:
        paths = [inspect(lab, child.target).path, inspect(lab, gcore(lab, child.target)).path]
    for path in paths:
        for format in "folded", "pprof", "callgrind", "speedscope", "csv":
            lab.heaptally("export", path, "--format", format, "-o", "exported")
        assert "no figures" in lab.heaptally("report", path, "--metric", "calls", status=2).stderr
        text = lab.heaptally("report", path).stdout
        for words in "allocations for", "Who allocated", "Lifetimes", "over time":
            assert words not in text
        assert "inspected" in lab.heaptally("check", path, "--max", "peak=1G", status=None).stdout
    lab.heaptally("merge", *paths, "-o", "merged.tally")


def test_a_process_that_is_not_stopped_gives_estimates(lab, churn):
    with waiting(lab, churn, 2, 0, "forever") as child:
        inspection = inspect(lab, child.target, "--no-stop")
    assert inspection.report["estimated"] and inspection.report["inspection"]["stopped_seconds"] == 0
    assert "Warning: The process ran on" in inspection.stdout and "heap_damaged" not in notes(inspection)


def test_the_process_runs_on_when_inspect_is_killed(lab, growing):
    with waiting(lab, growing) as child:
        tell(child, "keep 1000000 100")
        with lab.start(HEAPTALLY, "inspect", child.target) as inspecting:
            while status(child.target, "State") != "t":
                assert inspecting.poll() is None
            inspecting.kill()
        tell(child, "keep 1 1")


def test_a_stopped_process_stays_stopped(lab, growing):
    with waiting(lab, growing) as child:
        child.send_signal(signal.SIGSTOP)
        os.waitpid(child.pid, os.WUNTRACED)
        inspect(lab, child.target)
        while status(child.target, "State") != "T":
            assert status(child.target, "State") != "S"


@pytest.mark.slow
def test_a_long_write_is_not_cut_short(lab):
    script = "import os; print('ready', os.getpid(), flush=True); exit(os.write(2, bytes(10**6)) != 10**6)"
    with waiting(lab, "/usr/bin/python3", "-c", script) as child:
        while "pipe_write" not in Path(f"/proc/{child.pid}/wchan").read_text():
            time.sleep(0.01)
        assert "--despite-transfer" in lab.heaptally("inspect", child.target, status=2).stderr
        child.communicate()
    assert child.returncode == 0


def test_another_allocator_is_named(lab, growing):
    library = next(Path("/usr/lib").glob("*/libjemalloc.so.2"), None) or pytest.skip("needs jemalloc")
    with waiting(lab, growing, env={"LD_PRELOAD": library}) as child:
        tell(child, "keep 100000 500")
        inspection = inspect(lab, child.target)
    assert "jemalloc, whose heap cannot be read" in notes(inspection)["other_allocator"]
    assert ledger(inspection)["mappings"] > 50_000_000 and "anonymous mapping at 0x" in inspection.stdout


def test_pointers_are_not_followed_for_a_negligible_heap(lab, growing):
    with waiting(lab, growing) as child:
        tell(child, "map 1 300000000")
        inspection = inspect(lab, child.target)
    assert "outside the heaps" in notes(inspection)["holders_unscanned"]
    assert "is lost" not in inspection.stdout


@pytest.mark.parametrize("operand, words", [
    ("0", "not a process id"), ("2147483647", "no such process"), ("missing", "No such file"),
    ("/bin/sh", "a program or a library"), ("/etc/passwd", "not a core file"), (".", "not a core file")])
def test_bad_operands_are_refused(lab, operand, words):
    assert words in lab.heaptally("inspect", operand, status=2).stderr
    assert not list(lab.path.iterdir())


def test_the_core_is_never_overwritten(lab):
    core = lab.write("core", "precious")
    lab.heaptally("inspect", "-o", core, core, status=2)
    assert core.read_text() == "precious"


@pytest.mark.parametrize("maker", ["gcore", "kernel"])
def test_a_process_and_its_core_give_the_same_answer(lab, glibc, maker):
    with waiting(lab, lab.build("inspect/churn.c"), 1, 20000, preexec_fn=allow_cores) as child:
        blocks, live = walk(lab, child.target), inspect(lab, child.target)
        core = gcore(lab, child.target) if maker == "gcore" else kernel_core(lab, child)
    dumped = inspect(lab, core)
    assert walk(lab, core) == blocks
    assert dumped.folded("peak") == live.folded("peak")
    assert notes(dumped).keys() - {"core_omits" if maker == "gcore" else None} == {"inspected"}
    assert not dumped.report["findings"]
    assert dumped.report["inspection"]["heap_free"] == live.report["inspection"]["heap_free"]
    assert not dumped.report.get("resident") and "of RAM" not in dumped.stdout


@pytest.mark.parametrize("compressor", ["zstd", "xz", "lz4", "cat"])
def test_a_compressed_core_is_unpacked(lab, churn, compressor):
    need(compressor)
    with waiting(lab, churn, 0, 5000) as child:
        core = gcore(lab, child.target)
    if compressor == "cat":
        unpacked = inspect(lab, "/dev/stdin", input=core.read_bytes(), text=False)
    else:
        unpacked = inspect(lab, lab.write("packed", lab.run(compressor, "-1c", core, text=False).stdout))
    assert unpacked.folded("peak") == inspect(lab, core).folded("peak")


def end_of_segment(core, address):
    """Its offset in the file."""
    with core.open("rb") as file:
        start, count = struct.unpack("<32xQ16xH6x", file.read(64))
        file.seek(start)
        for kind, offset, first, size in struct.iter_unpack("<I4xQQ8xQ16x", file.read(56 * count)):
            if kind == 1 and first <= address < first + size:
                return offset + size


@pytest.mark.parametrize("maker", ["gcore", "kernel"])
def test_a_cut_off_core_gives_what_is_whole(lab, churn, maker):
    with waiting(lab, churn, 1, 20000, "list", preexec_fn=allow_cores) as child:
        core = gcore(lab, child.target) if maker == "gcore" else kernel_core(lab, child)
    held = sizes_by_address(child.lines)
    lowest = min(held)
    main_heap = {address: size for address, size in held.items() if address - lowest < 1 << 30}
    os.truncate(core, end_of_segment(core, lowest))
    assert len(main_heap) > 1000 and main_heap.items() <= walk(lab, core).items()
    os.truncate(core, core.stat().st_size - MIB)
    inspection = inspect(lab, core)
    assert "Warning: The core is cut off" in inspection.stdout and "heap_damaged" not in notes(inspection)
    assert inspection.report["heap"]["peak"] > MIB


def test_a_cores_files_are_matched_by_build_id(lab, churn):
    program = Path(shutil.copy(churn, lab.path))
    with waiting(lab, program, 0, 100) as child:
        core = gcore(lab, child.target)
    moved = lab.write(f"root/{program.relative_to('/')}", program.read_bytes())
    for folder in "usr", "lib", "lib64":
        (lab.path / "root" / folder).symlink_to(f"/{folder}")
    lab.build("inspect/churn.c", "-O1")
    assert str(program) in notes(inspect(lab, core))["core_files"]
    assert "core_files" not in notes(inspect(lab, core, "--sysroot", "root"))
    assert "core_files" not in notes(inspect(lab, core, "--debug-dir", moved.parent))


def test_a_process_in_other_namespaces_is_read_through_its_root(lab, growing):
    unshare = ["unshare", "--user", "--map-root-user", "--mount", "--pid", "--fork", "--kill-child"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces")
    (lab.path / "inner").mkdir()
    script = f"mount -t tmpfs none inner && cp {growing} inner/server && exec inner/server"
    with waiting(lab, *unshare, "sh", "-c", script) as child:
        tell(child, "keep 1000 1000")
        inspection = inspect(lab, Path(f"/proc/{child.pid}/task/{child.pid}/children").read_text().strip())
    assert inspection.report["holders"][0]["path"].startswith("kept")
    assert child.target == 1 and inspection.total("blocks of 1000 B", metric="peak") == 1_000_000


def test_a_user_may_inspect_only_their_own_process(growing):
    need_root()
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if scope.exists() and int(scope.read_text()):
        pytest.skip("needs kernel.yama.ptrace_scope at 0")
    with shared_lab() as lab, waiting(lab, shutil.copy(growing, lab.path), **as_user(OWNER)) as child:
        tell(child, "keep 1000 1000")
        (lab.path / "program").unlink()
        assert "may not read" in lab.heaptally("inspect", child.target, status=2, **as_user(STRANGER)).stderr
        assert "  kept" in inspect(lab, child.target, **as_user(OWNER)).stdout


def test_a_process_whose_first_thread_has_ended(lab):
    source = r"""#include <pthread.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>
        void *volatile kept;
        static void *work(void *first) {
            pthread_join((pthread_t)first, 0);
            kept = malloc(4000);
            printf("ready %d\n", getpid());
            _exit(fflush(stdout) + getchar());
        }
        int main(void) {
            pthread_create(&(pthread_t){ 0 }, 0, work, (void *)pthread_self());
            pthread_exit(0);
        }"""
    with waiting(lab, lab.build(source=source)) as child:
        inspection = inspect(lab, child.target)
    assert inspection.total("blocks of 4008 B", metric="peak") == 4008 and ledger(inspection)["live"] > 4000
    assert "kept" in [holder["path"] for holder in inspection.report["holders"]]
    assert notes(inspection).keys() == {"inspected"}
