"""`pytest --heaptally` and the marker `memory_limit`."""
import re
import sys

import pytest

from harness import HEAPTALLY
from python_package import ENVIRONMENT, write_script

SUITE = """
    import pytest, threading
    def spike():
        return len(bytearray(60 << 20))
    @pytest.fixture
    def table():
        return bytearray(100 << 20)
    def test_plain():
        bytearray(30 << 20)
    @pytest.mark.memory_limit("50M")
    def test_over():
        thread = threading.Thread(target=spike)
        thread.start()
        thread.join()
    @pytest.mark.memory_limit("50 MiB")
    def test_within(table):
        for _ in range(3):
            bytearray(40 << 20)
    def test_small():
        pass
"""


def run_suite(lab, source, *options, before=(), status=1, env=None):
    return lab.run(*before, sys.executable, "-m", "pytest", "-p", "heaptally.pytest_plugin", "-q", "-rfE",
                   "--strict-markers", write_script(lab, source, "test_suite.py"), *options, status=status,
                   env={**ENVIRONMENT, "COLUMNS": 200, **(env or {})}).stdout


@pytest.mark.parametrize("options", [[], ["-n", "2"]], ids=["alone", "xdist"])
def test_peaks_are_listed_and_a_limit_fails_with_its_line(lab, options):
    output = run_suite(lab, SUITE, "--heaptally", "--heaptally-top=3", *options)
    assert "1 failed, 3 passed" in output and "FAILED test_suite.py::test_over" in output
    assert re.search(r"60\.0 MiB  \S*test_suite.py:3 in spike", output)
    assert re.findall(r"(\S+) MiB  test_suite.py::(\w+)", output) == [
        ("60.0", "test_over"), ("40.0", "test_within"), ("30.0", "test_plain")]
    assert "test_small" not in output


def test_without_the_option_it_says_that_limits_were_not_checked(lab):
    assert "memory_limit of 2 of these tests was not checked" in run_suite(lab, SUITE, status=0)


def test_a_limit_that_cannot_be_measured_fails(lab):
    output = run_suite(lab, SUITE, "--heaptally", env={"PATH": "/nowhere"})
    assert "2 failed, 2 passed" in output and "memory_limit could not be checked" in output
    assert "Some tests were not measured" in output


def test_a_limit_does_not_pass_if_memory_may_be_missing(lab):
    lab.build("program.c", "-static", source="int main(void) {}")
    source = """
        import pytest, subprocess
        @pytest.mark.memory_limit("1G")
        def test_child():
            subprocess.run("./program")
        def test_listed():
            subprocess.run("./program")
    """
    output = run_suite(lab, source, "--heaptally")
    assert re.search("could not be checked: The heap of program .*--heaptally-allow-unseen=static", output)
    assert "Some peaks may be too low. The heap of program" in output
    run_suite(lab, source, "--heaptally", "--heaptally-allow-unseen=static", status=0)


@pytest.mark.slow
def test_inside_another_recording_a_limit_can_only_fail(lab):
    output = run_suite(lab, SUITE, "--heaptally", before=[HEAPTALLY, "run", "-q", "--"])
    assert "2 failed, 2 passed" in output and "without `heaptally run`" in output
    assert "The heap rose by 60.0 MiB" in output and "30.0 MiB  test_suite.py::test_plain" in output


def test_mocks_of_fixtures_break_no_other_test(lab):
    output = run_suite(lab, """
        import pytest
        @pytest.fixture
        def no_processes(monkeypatch):
            monkeypatch.setattr("subprocess.Popen", None)
        @pytest.fixture
        def no_sockets(monkeypatch):
            monkeypatch.setattr("socket.socket", None)
        @pytest.mark.memory_limit("1M")
        def test_measured(no_processes):
            pass
        @pytest.mark.memory_limit("1M")
        def test_unmeasured(no_sockets):
            pass
        def test_unlisted(no_sockets):
            pass
    """, "--heaptally")
    assert "1 failed, 2 passed" in output and "FAILED test_suite.py::test_unmeasured" in output
    assert "memory_limit could not be checked" in output


def test_bad_limits_own_failures_and_xfail(lab):
    output = run_suite(lab, """
        import pytest
        @pytest.mark.memory_limit("plenty")
        def test_bad():
            pass
        @pytest.mark.memory_limit(1)
        def test_own_failure():
            assert bytearray(1 << 20) is None, "its own reason"
        @pytest.mark.xfail(strict=True)
        @pytest.mark.memory_limit(1024)
        def test_known():
            bytearray(1 << 20)
    """, "--heaptally")
    assert "1 failed, 1 xfailed, 1 error" in output
    assert "not 'plenty'" in output and "its own reason" in output and "The heap rose" not in output
