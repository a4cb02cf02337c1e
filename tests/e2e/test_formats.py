"""A file of each format version opens whole. Those in tests/formats are never written again.

Each is a redacted recording of `sh -c './stand_in; ./stand_in'`, from tests/programs/docs.
"""
import json

import pytest

from harness import MIB, ROOT, Recording

FORMATS = ROOT / "tests/formats"
VERSION_BYTES = slice(8, 12)


def each_version(suffix):
    return pytest.mark.parametrize("path", sorted(FORMATS.glob(f"*{suffix}")), ids=lambda path: path.stem)


@each_version(".tally")
def test_a_profile_opens_whole(lab, path):
    recording = Recording(lab, path)
    report = recording.report
    assert report["complete"] and len(report["processes"]) == 3 and len(report["marks"]) == 6
    assert [recording.total("main", "parse", "pool_get", metric=metric)
            for metric in ("calls", "bytes", "peak", "resident", "lost")] == [2, 2 * MIB, MIB, MIB, 0]
    assert recording.total("parse", metric="live", options=["--at", "loaded#2", "--context", "job"]) == MIB
    assert "pool_get  stand_in.c:11" in recording.text()


@each_version(".tlog")
def test_a_log_opens_whole(lab, path):
    result = lab.heaptally("log", path, "--json", "--context", "job")
    events = [json.loads(line) for line in result.stdout.splitlines()]
    assert [event["size"] for event in events if event["event"] == "alloc"] == [MIB, MIB]
    assert sum(event["event"] == "free" for event in events) == 2 and not result.stderr


def test_todays_versions_have_a_file(lab):
    recording = lab.record("true", options=["--log-file", "new.tlog"])
    for new in recording.path, lab.path / "new.tlog":
        version = int.from_bytes(new.read_bytes()[VERSION_BYTES], "little")
        assert (FORMATS / f"{version}{new.suffix}").exists()
