"""`heaptally massif`, and Massif's files as input."""
import re

import pytest

from harness import Recording, need

PEAK = 303_000


@pytest.fixture(scope="module")
def known(module_lab):
    return module_lab.build("compat/known.c")


def peak_of(path):
    """The heap, its overhead and the stacks."""
    found = re.search(r"heap_B=(\d+)\n.*=(\d+)\n.*=(\d+)\nheap_tree=peak", path.read_text())
    return tuple(map(int, found.groups()))


def test_a_file_per_process_and_one_for_the_tree(lab, known):
    need("ms_print")
    lab.heaptally("massif", "--trace-children=yes", "--stacks=yes", "--massif-out-file=%q{NAME}.%p",
                  "sh", "-c", f"{known}; {known}; exit 4", env={"NAME": "x"}, status=4)
    files = sorted(lab.path.iterdir())
    assert len(files) == 4 and files[-1].name == "x.tree"
    children = [peak_of(path) for path in files if f"cmd: {known}\n" in path.read_text()]
    assert [child[:2] for child in children] == [(PEAK, 3 * 16 + 8)] * 2
    assert all(child[2] for child in children)
    assert peak_of(files[-1])[0] > PEAK
    for path in files:
        assert "(peak)" in lab.run("ms_print", path).stdout


def test_pages_as_heap(lab, known):
    need("ms_print")
    lab.heaptally("massif", "--trace-children=yes", "--peak-inaccuracy=0.5", "--pages-as-heap=yes",
                  "--stacks=yes", "--massif-out-file=x.%p", "sh", "-c", f"{known}; true")
    files = list(lab.path.iterdir())
    assert len(files) == 3
    for path in files:
        assert peak_of(path)[0] > PEAK and peak_of(path)[0] % 4096 == 0
        assert "page allocation syscalls" in lab.run("ms_print", path).stdout


def test_functions_and_depth(lab, known):
    lab.heaptally("massif", "--alloc-fn=make_block(unsigned long)", "--ignore-fn=leak", "--depth=1",
                  "--time-unit=B", "--max-snapshots=10", "--massif-out-file=out", known)
    text = (lab.path / "out").read_text()
    assert peak_of(lab.path / "out")[0] == 300_000
    assert "n0: 300000 0x0: main" in text and "make_block (" not in text and "time_unit: B" in text
    assert text.count("snapshot=") <= 10


@pytest.mark.parametrize("option, message", [
    ("--stack=yes", "did you mean --stacks?"),
    ("--depth=0", "from 1 to 200"),
    ("--massif-out-file=%q{NO_SUCH_NAME}", "NO_SUCH_NAME is not set"),
    ("--massif-out-file=no/folder/x", "no/folder"),
])
def test_bad_options(lab, option, message):
    assert message in lab.heaptally("massif", option, "true", status=1).stderr


def test_report_reads_what_valgrind_writes(lab, known):
    need("valgrind")
    lab.run("valgrind", "--tool=massif", "--threshold=0", "--massif-out-file=out", known)
    text = (lab.path / "out").read_text()
    for path in (lab.path / "out", lab.write("saved", "\ufeff" + text.replace("\n", "\r\n")),
                 lab.write("old", text.replace("\n", "\r"))):
        recording = Recording(lab, path)
        assert recording.folded("peak") == {("main", "make_block"): 300_000, ("main", "leak"): 3000}
        assert "make_block" in recording.text()
    lab.heaptally("diff", "out", lab.record(known).path)
    lab.write("bad", text.replace("\nn2:", "\nx2:"))
    assert re.search(r"bad: line \d+: expected a node", lab.heaptally("report", "bad", status=2).stderr)


def test_heaptallys_own_variables_give_the_other_options(lab):
    lab.heaptally("massif", "-q", "true", env={"HEAPTALLY_LOG_FILE": "events", "HEAPTALLY_TIME_UNIT": "odd"})
    assert (lab.path / "events").exists()


@pytest.mark.parametrize("options", ["-v", "--stats=yes", "--read-inline-info=yes", "--num-callers=20",
                                     "--peak-inaccuracy=0", "--time-unit=B --pages-as-heap=yes"])
def test_an_option_that_does_nothing_says_so(lab, known, options):
    said = lab.heaptally("massif", *options.split(), "--massif-out-file=out", known).stderr
    assert re.search(options.split("=")[0] + ".* does nothing", said)
    assert peak_of(lab.path / "out")[0] >= PEAK


def test_log_file_takes_the_warnings(lab, known):
    result = lab.heaptally("massif", "--log-file=%q{NAME}.log", "-v", known, env={"NAME": "x"})
    assert not result.stderr and "-v is for Valgrind itself" in (lab.path / "x.log").read_text()


def test_ignored_function_is_found_past_frames_without_names(lab):
    library = lab.build("hidden.c", "-shared", "-fPIC", "-s", output="libhidden.so", source="""
        #include <stdlib.h>
        static __attribute__((noipa)) void *unnamed(void) { return malloc(5000); }
        void *named(void) { return unnamed(); }""")
    program = lab.build("main.c", library, source="""#include <stdlib.h>
        void *named(void);
        int main(void) { return !named() + !malloc(4000); }""")
    lab.heaptally("massif", "--ignore-fn=named", "--massif-out-file=out", program)
    assert peak_of(lab.path / "out")[0] == 4000


def test_what_the_file_lacks_is_no_zero_in_text_or_budgets(lab):
    snapshot = "snapshot=0\ntime={}\nmem_heap_B={}\nheap_tree={}\n"
    recording = Recording(lab, lab.write("out", "desc: (none)\ncmd: a\ntime_unit: i\n"
                                         + snapshot.format(1, 1000, "peak")
                                         + "n1: 1000 (heap)\n n0: 1000 0x1: main (a.c:1)\n"
                                         + snapshot.format(2, 1200, "empty")))
    assert not re.search(r"share +blocks|0 ms", recording.text())
    assert not re.search("^ +(calls|temporary)", lab.heaptally("diff", "out", "out").stdout, re.MULTILINE)
    for metric in "calls", "temporary":
        assert "cannot be checked" in lab.heaptally("check", "out", "--max", f"{metric}=1", status=2).stderr
    heap = recording.report["heap"]
    assert [heap[key] for key in ("calls", "temporary", "peak_blocks")] == [0, 0, 0]
    assert heap["bytes"] == heap["unfreed"] == 1200
