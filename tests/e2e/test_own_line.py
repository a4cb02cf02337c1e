"""A script's memory is charged to the user's own line, whatever package or thread has allocated it."""
import textwrap

import pytest

from harness import MIB

PYTHON = "/usr/bin/python3"
PACKAGE = """
    TABLE = bytearray(b"t") * (8 << 20)
    def _fill(size):
        return bytearray(b"x") * size
    def load(size):
        return _fill(size)
    def main():
        return load(40 << 20)
"""
WORKERS = """
    import ctypes, threading
    pool = ctypes.CDLL("site-packages/pool/libworkers.so")
    pool.fill_in_thread.argtypes = [ctypes.c_size_t, ctypes.c_void_p]
    pool.barrier_new.restype = ctypes.c_void_p
"""


def record(lab, script, name="job.py", options=(), **files):
    lab.write("site-packages/tables/__init__.py", textwrap.dedent(PACKAGE))
    for module, text in files.items():
        lab.write(f"{module}.py", text)
    return lab.record(PYTHON, lab.write(name, textwrap.dedent(script).lstrip()), options=options,
                      env={"PYTHONPATH": lab.path / "site-packages"})


def owners(recording, *options):
    """The rows of 5 MiB or more, as a function, a line and MiB, rounded since a ledger may be 0.5% short."""
    rows = recording.json(*options)["owners"]
    return [(row["function"], row["line"], round(row["resident"] / MIB)) for row in rows
            if row["part"] == "live" and row["resident"] >= 5 * MIB]


def test_a_package_works_for_its_caller_and_imports_are_one_row(lab):
    recording = record(lab, """
        import tables
        import settings
        def read():
            return tables.load(40 << 20)
        kept = read()
    """, settings="BIG = bytearray(b's') * (20 << 20)")
    read, settings, imports = owners(recording)
    assert (read, settings) == (("read", 4, 40), ("<module>", 1, 20))
    assert imports[0] == "imports" and 8 <= imports[2] <= 10
    assert owners(recording, "--packages") == [("_fill", 4, 40), ("<module>", 1, 20), ("<module>", 2, 8)]


def test_a_package_that_is_the_program_has_its_own_lines(lab):
    recording = record(lab, "import tables\nkept = tables.main()", name="bin/tables")
    assert owners(recording)[0] == ("_fill", 4, 40)


def test_generated_code_works_for_its_caller(lab):
    recording = record(lab, """
        import collections
        Point = collections.namedtuple("Point", "a b c d e f g h")
        def points():
            return [Point(0, 0, 0, 0, 0, 0, 0, 0) for _ in range(200_000)]
        kept = points()
    """)
    assert [line for _, line, _ in owners(recording)] == [4]


@pytest.fixture
def workers(lab):
    (lab.path / "site-packages/pool").mkdir(parents=True)
    lab.build("runtimes/workers.c", "-shared", "-fPIC", output="site-packages/pool/libworkers.so")


@pytest.mark.parametrize("options", [[], ["--sample", "64K"]])
def test_worker_threads_are_charged_to_the_line_that_waits(lab, workers, options):
    recording = record(lab, WORKERS + """
    def first():
        pool.fill_in_thread(30 << 20, None)
    def second():
        pool.fill_in_thread(10 << 20, None)
    first()
    second()
    """, options=options)
    assert [(name, size) for name, _, size in owners(recording)] == [("first", 30), ("second", 10)]
    assert recording.total("first", "[worker thread]", "fill") == 30 * MIB


def test_worker_threads_are_not_charged_while_two_lines_wait(lab, workers):
    recording = record(lab, WORKERS + """
    barrier = pool.barrier_new(2)
    other = threading.Thread(target=lambda: pool.fill_in_thread(10 << 20, barrier))
    other.start()
    pool.fill_in_thread(10 << 20, barrier)
    other.join()
    """)
    assert recording.total("fill") == 20 * MIB
    assert recording.total("[worker thread]", "fill") == 0


def test_a_leak_that_the_interpreter_frees_at_its_end_is_growth(lab):
    recording = record(lab, """
        import time
        seen = []
        def handle():
            seen.append(bytearray(100_000))
        start = time.monotonic()
        while time.monotonic() < start + 2:
            while len(seen) < (time.monotonic() - start) * 200:
                handle()
            time.sleep(0.01)
    """)
    assert [row["function"] for row in recording.report["findings"] if row["kind"] == "growth"] == ["handle"]
