"""CPython's functions and objects."""
import re
import shutil

import pytest

from harness import MIB, ROOT
from runtimes import by_line, interpreters, notes

SYSTEM = "/usr/bin/python3"


@pytest.fixture(params=interpreters("python", "python3", SYSTEM))
def python(request):
    return request.param


def setting(lab, python, name):
    code = f"import sysconfig; print(sysconfig.get_config_var('{name}'))"
    return lab.run(python, "-c", code).stdout.strip()


def record(lab, python, source, **options):
    return lab.record(python, lab.write("script.py", source), **options)


def test_layouts_agree_with_the_headers(lab, python):
    headers = setting(lab, python, "INCLUDEPY")
    folders = ROOT / "src", headers, f"{headers}/internal"
    lab.run(lab.build("runtimes/python_layout.c", *(f"-I{folder}" for folder in folders)))


def test_a_package_is_told_by_its_folder(lab):
    lab.write("shop/__init__.py", "kept = bytearray(9_000_000)\n")
    assert "<module>  shop/__init__.py:1" in record(lab, SYSTEM, "import shop").text()


def test_lines_are_those_of_a_traceback(lab, python):
    """Each call of hold() prints its own stack, and allocates a size that no other does."""
    filler = "".join(f"filler = {i} + len(kept)\n" for i in range(600))
    recording = record(lab, python, f"""
import asyncio, threading, traceback
kept = []
def hold():
    frames = [f"{{frame.name}} ({{frame.filename}}:{{frame.lineno}})" for frame in traceback.extract_stack()]
    print(";".join(frames[:-1])); kept.append(b"x" * (1 << 20 + len(kept) % 2))
def größe_関数_𠀀():
    return [0,
            hold(),

            hold()]
class Thing:
    def __init__(self):
        for _ in range(2):
            try:
                raise ValueError
            except ValueError:
                hold()
def numbers():
    yield 1
    yield hold()
async def inner():
    await asyncio.sleep(0)
    hold()
async def outer():
    await inner()
größe_関数_𠀀()
{filler}
for _ in range(2):
    Thing()
    sorted([1], key=lambda _: hold())
list(numbers())
asyncio.run(outer())
thread = threading.Thread(target=größe_関数_𠀀); thread.start(); thread.join()
""", env={"PYTHONUTF8": "1"})
    expected = {}
    for number, line in enumerate(recording.stdout.splitlines()):
        stack = tuple(line.split(";"))
        expected[stack] = expected.get(stack, 0) + (1 << number % 2)
    stacks = recording.folded("bytes", "--lines", "--frames", "script")
    found = {stack[:-1]: size // MIB for stack, size in stacks.items()
             if size >= MIB and stack[-1].startswith("hold ")}
    assert found == expected and len(found) == 8


def test_code_at_a_reused_address_has_its_own_name(lab, python):
    recording = record(lab, python, """
for i in range(200):
    scope = {}
    exec(f"def f{i}(n): return bytes(n)\\nf{i}({100_000 + 1000 * i})", scope)
    scope.clear()
""")
    assert [recording.total(f"f{i}") // 1000 for i in range(200)] == list(range(100, 300))


def test_totals_agree_with_tracemalloc(lab, python):
    source = """
import json, sys, tracemalloc
def work():
    rows = [{"id": i, "name": f"user{i}", "tags": [i * 0.5, (i, i)]} for i in range(30_000)]
    return json.loads(json.dumps(rows)), rows
if sys.argv[1:]:
    tracemalloc.start()
kept = work()
print(tracemalloc.get_traced_memory()[0], flush=True)
import os; os._exit(0)
"""
    traced = int(lab.run(python, lab.write("script.py", source), "trace").stdout)
    assert record(lab, python, source).total("work", metric="unfreed") == pytest.approx(traced, rel=0.01)
    assert int(lab.record(python, "script.py", "trace").stdout) == pytest.approx(traced, rel=0.001)


SMALL_OBJECTS = """
def make(n):
    kept = [None] * n
    for i in range(n):
        kept[i] = b"x" * (31 - (i < 0))
    return kept
kept = make(100_000)
"""


@pytest.mark.parametrize("variables", [{}, {"PYTHONMALLOC": "debug"}, {"PYTHONDEVMODE": "1"}], ids=str)
def test_every_small_object_is_seen(lab, python, variables):
    recording = record(lab, python, SMALL_OBJECTS, env=variables)
    size = int(lab.run(python, "-c", "print((b'x' * 31).__sizeof__())").stdout)
    held = by_line(recording, "peak", "--frames", "script")[f"make ({lab.path}/script.py:5)"]
    assert held == 100_000 * size
    assert "contradictions" not in notes(recording)


def test_sampling_estimates_objects_once(lab):
    source = "def make(n): return [b'x' * n for _ in range(10_000)]\nmake(64), make(4000)"
    sampled = record(lab, SYSTEM, source, options=["--sample", "8K", "--seed", "1"])
    assert sampled.total("make") == pytest.approx(record(lab, SYSTEM, source).total("make"), rel=0.05)


def test_domains_can_be_switched_off(lab):
    def calls(*options):
        return record(lab, SYSTEM, SMALL_OBJECTS, options=options).total("make", metric="calls")
    assert calls("--python-domains", "Object, mem") > 100_000
    assert 0 < calls("--python-domains", "raw,mem") < 100
    assert 0 < calls("--python-domains", "none") < 100
    assert calls("--runtimes", "none") == calls("--runtimes", "r,julia") == 0


@pytest.mark.parametrize("option", ["--runtimes", "--python-domains"])
def test_an_unknown_word_is_refused(lab, option):
    assert "'perl' is unknown" in lab.heaptally("run", option, "none,perl", "true", status=125).stderr


def test_unused_pool_space_is_slack(lab, python):
    recording = record(lab, python, SMALL_OBJECTS.replace("100_000", "400_000") + """
kept = kept[::40]
import os; os._exit(0)
""")
    assert 20 * MIB < recording.report["resident"]["at_end"]["runtime_slack"] < 45 * MIB


def test_the_jit_is_pointed_out_only_if_it_has_compiled_something(lab, python):
    options = setting(lab, python, "CONFIG_ARGS")
    if "experimental-jit" not in options or "--disable-gil" in options:
        pytest.skip("this Python has no JIT")
    compiled = record(lab, python, SMALL_OBJECTS, env={"PYTHON_JIT": "1"})
    plain = record(lab, python, SMALL_OBJECTS, env={"PYTHON_JIT": "0"})
    assert "python_jit" in notes(compiled) - notes(plain)
    assert compiled.total("make") == pytest.approx(plain.total("make"), rel=0.01)


def test_native_and_script_frames_interleave(lab, python):
    library = lab.build("helper.c", "-shared", "-fPIC", output="helper.so", source="""
        #include <stdlib.h>
        void call_back(void (*function)(void)) { function(); }
        void *grab(void) { return malloc(7777777); }""")
    recording = record(lab, python, f"""
import ctypes
helper = ctypes.CDLL("{library}")
def inner(): helper.grab()
def middle(): inner()
def outer(): helper.call_back(ctypes.CFUNCTYPE(None)(middle))
outer()
""")

    def frames(*options):
        (stack,) = (stack for stack, size in recording.folded("bytes", *options).items() if size >= 7777777)
        return stack

    # In some stripped builds, most of the interpreter's loop lies outside its symbol. In some others,
    # functions that are inlined in the loop follow it.
    every = frames("--frames", "all")
    loop = next(name for name in reversed(every[:every.index("<module>")])
                if re.fullmatch(r"_PyEval_EvalFrameDefault|python[\d.]+\+0x\w+", name))

    def shown(*options):
        known = {"outer", "call_back", "middle", "inner", "grab", loop}
        return " ".join(name for name in frames(*options) if name in known).replace(loop, "loop")

    assert shown() == "outer call_back middle inner grab"
    assert shown("--frames", "script") == "outer middle inner"
    assert re.fullmatch("(loop )+call_back (loop )+grab", shown("--frames", "native"))
    assert re.fullmatch("(loop )+outer call_back loop middle (loop )?inner grab", shown("--frames", "all"))


def test_imports_can_be_folded(lab):
    lab.write("heavy.py", "def build(): return bytes(5 << 20)\ntable = build()")
    recording = record(lab, SYSTEM, "def load():\n    import heavy\nload()")
    assert ("<module>", "load", "<module>", "build") in recording.folded("bytes", "--frames", "script")
    folded = recording.folded("bytes", "--frames", "script", "--fold-imports")
    assert folded["<module>", "load", "[import]"] > 5 * MIB and not folded.through("build")
    assert re.search(r"load +script.py:2 .* 5\.\d MiB", recording.text("--fold-imports"))


MANY_STACKS = """
import ctypes, sys
sys.path.append("site-packages")
helper = ctypes.PyDLL("./helper.so")
def branch(depth):
    if not depth:
        return bytes(100)
    branch(depth - 1)
    branch(depth - 1)
def inner(): helper.grab(3333), helper.grab(7777777)
def load(): import outer_package
branch(16)
helper.call_back(ctypes.CFUNCTYPE(None)(inner))
load()
"""


def test_small_blocks_get_short_stacks_once_there_are_very_many(lab, python):
    lab.build("helper.c", "-shared", "-fPIC", output="helper.so", source="""
        #include <stdlib.h>
        int call_back(void (*function)(void)) { return function(), 0; }
        int grab(int size) { return !malloc(size); }""")
    fill = "def {0}(size): return [bytes(size) for _ in [0] * 1000]\nkept = {0}(1000)\n"
    lab.write("site-packages/outer_package.py", "import inner_package\nimport settings")
    lab.write("site-packages/inner_package.py", fill.format("installed") + "table = bytes(5 << 20)")
    lab.write("settings.py", fill.format("own"))
    env = {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONHASHSEED": "1"}
    short, full = (record(lab, python, MANY_STACKS, options=["--python-stacks", choice], env=env)
                   for choice in ("auto", "full"))
    assert "short_stacks" in notes(short) - notes(full)
    assert "--python-stacks" in short.text("--frames", "all") and "--python-stacks" not in short.stderr

    def outside_imports(recording):
        stacks = recording.folded("bytes", "--lines")
        return {stack: size for stack, size in stacks.items()
                if any(frame.startswith(("branch ", "inner ", "own ")) for frame in stack)}

    assert outside_imports(short) == outside_imports(full)
    assert short.total("load") == pytest.approx(full.total("load"), rel=0.001)
    assert full.total("load", "installed") > 1000 * 1000 > 10 * short.total("load", "installed")
    assert short.total("load", "[import]") > 1000 * 1000 and not full.total("[import]")
    assert short.total("load", "<module>", "<module>") > 5 * MIB

    def depth(recording, size):
        (stack,) = (stack for stack, found in recording.folded("bytes", "--frames", "all").items()
                    if "grab" in stack and found in (size, 3333 + 7777777))
        return len(stack)

    assert depth(short, 3333) < depth(short, 7777777) == depth(full, 7777777)


def test_numpy_and_pandas_work_for_their_caller(lab):
    recording = record(lab, SYSTEM, """
import numpy, pandas
def make_array(): return numpy.ones(4 << 20)
def make_table(array): return pandas.DataFrame({"a": array, "b": array * 2})
array = make_array()
table = make_table(array)
""")
    assert recording.total("make_array", metric="peak") // MIB == 32
    assert re.search(r"make_table +script.py:4 +96.\d MiB", recording.text())


def test_a_library_beside_the_interpreter_works_for_its_caller(lab):
    for folder in "bin", "lib":
        (lab.path / "env" / folder).mkdir(parents=True)
    python = shutil.copy(SYSTEM, lab.path / "env/bin")
    source = "#include <stdlib.h>\n#include <string.h>\nvoid *%s(long n) { return memset(malloc(n), 1, n); }"
    for name, path in ("installed", "env/lib/libinstalled.so"), ("own", "libown.so"):
        lab.build(f"{name}.c", "-shared", "-fPIC", source=source % name, output=path)
    recording = record(lab, python, """
import ctypes
def first(): ctypes.CDLL("env/lib/libinstalled.so").installed(30 << 20)
def second(): ctypes.CDLL("./libown.so").own(20 << 20)
first(), second()
""")
    text = recording.text()
    assert re.search(r"first +script.py:3 +30.0 MiB", text) and re.search(r"own +own.c:3 +20.0 MiB", text)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_worker_processes_are_named(lab, python, method):
    recording = record(lab, python, f"""
import multiprocessing
def job(size): return len(bytes(size))
if __name__ == "__main__":
    with multiprocessing.get_context("{method}").Pool(2) as pool:
        print(sum(pool.map(job, [3 << 20] * 4)))
""")
    assert recording.total("job") // MIB == 12 and int(recording.stdout) == 12 * MIB


def test_greenlets_have_their_own_stacks(lab):
    recording = record(lab, SYSTEM, """
import greenlet
kept = []
def fill(size, other):
    for _ in range(64):
        kept.append(bytes(size))
        other.switch()
def small(): fill(16 << 10, second)
def large(): fill(48 << 10, first)
first, second = greenlet.greenlet(small), greenlet.greenlet(large)
first.switch()
""")
    assert [recording.total(name, "fill") // MIB for name in ("small", "large")] == [1, 3]
    assert not recording.total("small", "large") and not recording.total("large", "small")


def test_deep_recursion_is_cut_and_marked(lab):
    recording = record(lab, SYSTEM, """
import sys; sys.setrecursionlimit(10_000)
def down(n): return down(n - 1) if n else bytes(3 << 20)
down(3000)
""")
    stacks = recording.folded("bytes", "--frames", "script")
    (stack,) = (stack for stack, size in stacks.items() if size > 3 * MIB)
    assert stack == ("[truncated]",) + ("down",) * 2048


def test_python_may_be_loaded_late_restarted_and_unloaded(lab):
    library = setting(lab, SYSTEM, "INSTSONAME")
    recording = lab.record(lab.build("runtimes/embed_python.c"), library, SMALL_OBJECTS)
    assert recording.total("main", "run_once", "<module>", "make") > 2 * 100_000 * 64
    assert recording.total("main", "afterwards") == 12345


def test_code_that_a_program_runs_from_two_places_has_both_callers(lab):
    library = setting(lab, SYSTEM, "INSTSONAME")
    recording = lab.record(lab.build("runtimes/two_callers.c"), library, "for _ in range(9000): bytes(999)")
    for caller in "first_caller", "second_caller":
        assert recording.total(caller, "<module>") == pytest.approx(9000 * (1032 + 32), rel=0.02)


@pytest.mark.parametrize("code", ["compile(JOB, 'job.py', 'exec')", "sys._getframe().f_code"])
def test_code_that_is_outermost_twice_has_both_callers(lab, python, code):
    recording = record(lab, python, f"""
import atexit, sys
JOB = "for _ in range(9000): bytearray(5003)"
if "again" in globals():
    for _ in range(9000): bytearray(5003)
else:
    code = {code}
    for function in any, all:
        atexit.register(function, map(exec, [code], [{{"again": 1}}]))
""")
    by_caller = {}
    for stack, size in recording.folded("bytes", "--frames", "all").items():
        if size > MIB and stack.count("<module>") == 1:
            outer = stack[:stack.index("<module>")]
            by_caller[outer] = by_caller.get(outer, 0) + size
    # Stripped, the two callers have no names, but still their own addresses.
    assert [size // (9000 * 5000) for size in by_caller.values()] == [1, 1]


@pytest.mark.parametrize("version", ["3.99.0", "3.10.0", "2.7.18"])
def test_an_unknown_python_keeps_native_stacks_and_says_so(lab, version):
    recording = lab.record(lab.build("fake.c", "-rdynamic", source=f"""
        #include <stdlib.h>
        const char *Py_GetVersion(void) {{ return "{version}"; }}
        int main(void) {{ return !malloc(100); }}"""))
    assert recording.total("main") == 100 and "python" in notes(recording)


@pytest.mark.slow
@pytest.mark.parametrize("case, runs", [("python_shutdown", 30), ("python_churn", 1)])
def test_threads_and_shutdown_do_no_harm(lab, python, case, runs):
    shutil.copytree(ROOT / "tests/cases/runtimes" / case, lab.path, dirs_exist_ok=True)
    (script,) = lab.path.glob("*.py")
    for source in lab.path.glob("*.c"):
        lab.run("cc", "-O2", "-shared", "-fPIC", source, "-o", f"lib{source.stem}.so")
    poison = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.perturb=165"}
    for _ in range(runs):
        assert lab.record(python, script, env=poison).report["heap"]["calls"] > 10_000


SUITE = """
    array ast asyncgen builtin bytes call class code codecs collections compile contextlib contextlib_async
    coroutines ctypes dataclasses decimal deque descr dict dis enum exceptions finalization fork1 frame
    funcattrs functools gc generators genexps grammar heapq import importlib inspect itertools json list long
    memoryview ordered_dict os patma pickle re scope set sort struct super sys_setprofile sys_settrace
    thread threading_local traceback tracemalloc tuple types typing unicode weakref with yield_from zlib
""".split()


@pytest.mark.slow
@pytest.mark.parametrize("name", SUITE)
def test_own_suite_gives_the_same_results(lab, name):
    def results(output):
        return sorted(re.findall(r"^(?:Ran \d+ tests?|OK.*|FAILED.*|(?:FAIL|ERROR): .*)", output, re.M))
    command = SYSTEM, "-m", "test", "-v", f"test_{name}"
    alone = lab.run(*command, status=None, timeout=900)
    assert results(alone.stdout)
    assert results(lab.record(*command, status=alone.returncode, timeout=900).stdout) == results(alone.stdout)
