"""Code that is generated at run time."""
from pathlib import Path

import pytest

from harness import MIB, need

GENERATED = """static inline __attribute__((always_inline)) void *inlined(void *(*allocate)(unsigned long)) {
    return allocate(4321);
}
void *generated(void *(*allocate)(unsigned long)) { return inlined(allocate); }
"""


def record(lab, way, *options):
    code = lab.build("generated.c", "-c", "-fno-omit-frame-pointer", source=GENERATED, output="generated.o")
    return lab.record(lab.build("runtimes/jit.c", "-rdynamic"), way, code, options=options)


def test_the_list_for_debuggers_gives_lines_and_inlined_frames(lab):
    source = lab.path / "generated.c"
    recording = record(lab, "debugger")
    assert recording.total(f"generated ({source}:4)", f"inlined ({source}:2)", options=["--lines"]) == 4321
    lab.heaptally("symbolize", recording.path)
    assert "inlined" in recording.text()


def test_a_perf_map_gives_names(lab):
    recording = record(lab, "perf")
    Path(recording.stdout).unlink()
    assert recording.total("main", "from_map") == 4321


@pytest.mark.parametrize("way, options", [("damaged", []), ("debugger", ["--runtimes", "none"])])
def test_code_without_a_description_is_still_counted(lab, way, options):
    stacks = record(lab, way, *options).folded().through("main")
    assert [stack[-2] for stack, size in stacks.items() if size == 4321] == ["main"]


def test_node_names_its_functions(lab):
    need("node")
    script = lab.write("script.js", """
        function makeBuffer() { return Buffer.alloc(20 << 20, 1); }
        function outer() { return makeBuffer().length; }
        outer(); process.stdout.write(String(process.pid));""")
    recording = lab.record("node", "--perf-basic-prof", "--interpreted-frames-native-stack", script)
    Path(f"/tmp/perf-{recording.stdout}.map").unlink()
    stacks = recording.folded("bytes", "--lines")
    assert stacks.total(f"outer ({script}:3)", f"makeBuffer ({script}:2)") // MIB == 20
