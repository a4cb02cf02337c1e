"""Code that is generated at run time."""
from pathlib import Path

import pytest

from harness import MIB, need
from runtimes import notes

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


@pytest.mark.parametrize("way", ["perf", "late"])
def test_a_perf_map_gives_names(lab, way):
    recording = record(lab, way)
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


def test_a_node_package_works_for_its_caller(lab):
    need("node")
    (lab.path / "node_modules").mkdir()
    lab.write("node_modules/codec.js", "exports.decode = () => Buffer.alloc(80 << 20, 1);")
    script = lab.write("script.js", """function load() { return require("codec").decode(); }
        globalThis.load = load;  // Or node frees its code, and gives the address to another function.
        const image = load();
        setTimeout(() => image.length && process.stdout.write(String(process.pid)), 100);""")
    recording = lab.record("node", "--perf-basic-prof", "--interpreted-frames-native-stack", script)
    Path(f"/tmp/perf-{recording.stdout}.map").unlink()
    first = recording.report["owners"][0]
    assert (first["function"], first["file"], first["resident"] // MIB) == ("load", str(script), 80)


def test_a_reused_address_is_noted_if_it_holds_much(lab):
    source = GENERATED.replace("4321", "8 << 20")
    code = lab.build("generated.c", "-c", "-fno-omit-frame-pointer", source=source, output="generated.o")
    recording = lab.record(lab.build("runtimes/jit.c", "-rdynamic"), "perf", code)
    Path(recording.stdout).unlink()
    assert "reused_code" in notes(recording)


def record_java(lab, *options):
    need("java", "javac")
    lab.run("javac", lab.write("Tiles.java", """public class Tiles {
        static Object kept;
        static void load() { kept = java.nio.ByteBuffer.allocateDirect(100 << 20); }
        public static void main(String[] arguments) {
            load();
            System.out.print(ProcessHandle.current().pid());
        }
    }"""))
    recording = lab.record("java", *options, "-XX:+PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions",
                           "-XX:+DumpPerfMapAtExit", "-cp", lab.path, "Tiles")
    Path(f"/tmp/perf-{recording.stdout}.map").unlink()
    return recording


@pytest.mark.slow
def test_a_java_method_owns_its_direct_buffers_by_a_map_written_at_exit(lab):
    recording = record_java(lab, "-Xcomp", "-XX:TieredStopAtLevel=1", "-XX:-Inline")
    first = recording.report["owners"][0]
    assert (first["function"], first["resident"] // MIB) == ("Tiles.load", 100)
    assert "jvm_interpreter" not in notes(recording)


@pytest.mark.slow
def test_interpreted_java_methods_are_noted(lab):
    assert "jvm_interpreter" in notes(record_java(lab))
