"""The pytest plug-in: `--heaptally` measures each test, and enforces the marker `memory_limit`.

A test with a limit gets a recording of its own, since its result is needed at once. The others share
recordings, in which each is a context. Under xdist each worker records itself, and sends its peaks last.
"""
from __future__ import annotations

import functools
import json
import os
from collections.abc import Generator
from typing import Any

import pytest

from . import _agent, _limits
from ._command import run_command
from ._recording import new_context_name, record, temporary_profile
from ._session import Session

TESTS_PER_RECORDING = 500


def pytest_addoption(parser: Any) -> None:
    group = parser.getgroup("heaptally")
    group.addoption("--heaptally", action="store_true",
                    help="list the tests with the highest heap peaks, and enforce memory_limit")
    group.addoption("--heaptally-top", type=int, default=10, metavar="N",
                    help="how many tests to list, or 0 for all (default: 10)")
    group.addoption("--heaptally-allow-unseen", action="append", default=[], metavar="KIND",
                    help="let limits pass by what was measured, despite this kind of gap")


def pytest_configure(config: Any) -> None:
    config.addinivalue_line(
        "markers", "memory_limit(size): under --heaptally, fail if the heap rises by more, such as '50M'")
    config.pluginmanager.register(Measuring(config) if config.getoption("heaptally") else NotMeasuring())


class NotMeasuring:
    """Says that limits were not checked, so that nobody takes them for passed."""

    def __init__(self) -> None:
        self.unchecked = 0

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.unchecked += report.when == "call" and "memory_limit" in report.keywords

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.unchecked:
            terminalreporter.write_line(
                f"heaptally: the memory_limit of {self.unchecked} of these tests was not checked; "
                "add --heaptally", yellow=True)


class SharedRecording:
    """A recording of several tests."""

    def __init__(self) -> None:
        self.session = Session(temporary_profile(self))
        self.tests: dict[str, str] = {}  # By the name of their context.

    def finish(self, allowed: list[str]) -> tuple[dict[str, int], list[str]]:
        """Returns the peak of each test, and what the figures may lack."""
        self.session.finish()
        report = json.loads(run_command("report", self.session.path, "--json", "--top", "1"))
        peaks = {self.tests[name]: row["own_peak"] for row in report["contexts"]
                 if (name := row["name"].rpartition("/")[2]) in self.tests}
        if not self.session.collector:
            return peaks, [note["text"] for note in report["not_seen"] if note["kind"] != "incomplete"]
        gap = _limits.find_gap(self.session.path, report["heap"]["peak"], allowed)
        return peaks, [f"Some peaks may be too low. {gap}"] if gap else []


class Measuring:
    """Fixtures may have replaced anything that recording uses, such as sockets or files. So any exception of
    ours means that a test was not measured. The test's own exceptions do not come through a hook wrapper."""

    def __init__(self, config: Any) -> None:
        self.config = config
        self.allowed: list[str] = config.getoption("heaptally_allow_unseen")
        self.shared: SharedRecording | None = None
        self.failures: dict[str, str | None] = {}
        self.peaks: dict[str, int] = {}
        self.warnings: set[str] = set()

    def finish_shared(self) -> None:
        shared, self.shared = self.shared, None
        if not shared or shared.session.pid != os.getpid():
            return
        try:
            peaks, gaps = shared.finish(self.allowed)
        except Exception as error:
            peaks, gaps = {}, [f"{len(shared.tests)} tests were not measured: {error}"]
        self.peaks.update(peaks)
        self.warnings.update(gaps)

    def measure_with_others(self, item: Any) -> Generator[None, Any, None]:
        if self.shared and len(self.shared.tests) >= TESTS_PER_RECORDING:
            self.finish_shared()
        try:
            self.shared = self.shared or SharedRecording()
        except Exception as error:
            self.warnings.add(f"Some tests were not measured: {error}")
            yield
            return
        name = new_context_name()
        self.shared.tests[name] = item.nodeid
        with _agent.context(name, all_threads=True):
            yield

    def measure_alone(self, item: Any, limit: int) -> Generator[None, Any, None]:
        self.finish_shared()
        has_run = False
        try:
            with record() as recording:
                has_run = True
                yield
            self.peaks[item.nodeid] = recording.peak
            self.failures[item.nodeid] = _limits.judge(recording, limit, self.allowed)
        except Exception as error:
            self.failures[item.nodeid] = _limits.unmeasured(str(error))
        if not has_run:
            yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: Any) -> None:
        try:
            _limits.limit_of(item)
        except ValueError as error:
            pytest.fail(str(error), pytrace=False)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: Any) -> Generator[None, Any, None]:
        limit = _limits.limit_of(item)
        yield from self.measure_with_others(item) if limit is None else self.measure_alone(item, limit)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
        # With the failure in `call`, xfail and the other plug-ins treat it like any other.
        failure = self.failures.pop(item.nodeid, None) if call.when == "call" else None
        if failure and not call.excinfo:
            fail = functools.partial(pytest.fail, failure, pytrace=False)
            call.excinfo = pytest.CallInfo.from_call(fail, "call").excinfo
        yield

    def pytest_sessionfinish(self) -> None:
        self.finish_shared()
        if hasattr(self.config, "workeroutput"):
            self.config.workeroutput["heaptally"] = (self.peaks, list(self.warnings))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        peaks, warnings = getattr(node, "workeroutput", {}).get(
            "heaptally", ({}, ["A worker crashed, so the tests that it ran are not listed."]))
        self.peaks.update(peaks)
        self.warnings.update(warnings)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("heaptally: the highest heap peaks")
        ranking = sorted(self.peaks.items(), key=lambda row: (-row[1], row[0]))
        for test, peak in ranking[:self.config.getoption("heaptally_top") or None]:
            terminalreporter.write_line(f"{_limits.format_size(peak):>10}  {test}")
        for warning in sorted(self.warnings):
            terminalreporter.write_line(warning, yellow=True)
