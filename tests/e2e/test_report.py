"""report, export and the summary, on recordings of a program whose allocations are known."""
import json
import os

import pytest

from harness import HEAPTALLY, MIB

SOURCE = r"""
#include <cstdlib>
#include <cstring>
#include <vector>
#define APART extern "C" __attribute__((noipa))
void *volatile kept;
APART void *pool_take(size_t size) { return malloc(size); }
APART void keep_cache() { kept = pool_take(1 << 20); }
APART void churn() { for (int i = 0; i < 1000; i++) free(strdup("1234567")); }
APART void fill_table() { std::vector<char> table(8 << 20); kept = table.data(); }
APART void descend(int depth) { if (depth) descend(depth - 1); else free(malloc(7)); }
int main() { keep_cache(); churn(); fill_table(); descend(50); }
"""


@pytest.fixture(scope="module")
def recording(module_lab):
    return module_lab.record(module_lab.build("known.cpp", source=SOURCE), quiet=False)


def first_site(text):
    lines = text.splitlines()
    return lines[1 + next(row for row, line in enumerate(lines) if line.startswith("Who "))].split()


def test_summary_names_the_users_own_line(recording):
    assert first_site(recording.stderr)[:4] == ["fill_table", "known.cpp:10", "8.0", "MiB"]
    assert "Next: heaptally view" in recording.stderr
    assert len(recording.stderr.splitlines()) <= 24


def test_wrappers_are_folded(recording):
    assert first_site(recording.text("--metric", "calls"))[:3] == ["churn", "known.cpp:9", "1,000"]
    options = ("--metric", "unfreed", "--show", "sites")
    assert first_site(recording.text(*options))[0] == "pool_take"
    assert first_site(recording.text(*options, "--alloc-fn", "pool_*"))[0] == "keep_cache"


@pytest.mark.parametrize("metric", ["peak", "live", "unfreed", "calls", "bytes", "temporary"])
def test_views_agree(recording, metric):
    report = recording.json("--top", "0", "--metric", metric)
    values = [site[metric] for site in report["sites"]]
    assert values == sorted(values, reverse=True)
    assert sum(values) == report["heap"][metric] == recording.total(metric=metric) > 0
    assert sum(process["heap"].get(f"at_{metric}", process["heap"][metric])
               for process in report["processes"]) == sum(values)


def test_selectors_reach_every_view(recording):
    assert recording.json("--focus", "keep_cache|churn", "--ignore", "strdup")["heap"]["bytes"] == MIB
    assert recording.total("fill_table", metric="live", options=("--at", "peak")) == 8 * MIB
    assert recording.total("keep_cache", metric="live", options=("--from", "start", "--to", "end")) == MIB
    [stack] = recording.folded("bytes", "--fold-recursion").through("descend")
    assert stack[-2:] == ("main", "descend")


def test_text_is_plain_off_a_terminal_and_ascii_outside_utf8(recording):
    def report(locale):
        return recording.lab.heaptally("report", recording.path, env={"LC_ALL": locale}).stdout
    assert report("C").isascii() and not report("C.UTF-8").isascii()
    assert "\033" not in report("C.UTF-8")


def test_the_newest_profile_is_the_default(lab, recording):
    assert "no .tally file" in lab.heaptally("report", status=2).stderr
    os.utime(lab.write("old.tally", "not a profile"), (0, 0))
    lab.write("new.tally", recording.path.read_bytes())
    assert json.loads(lab.heaptally("report", "--json").stdout) == recording.report


def test_a_cut_file_shows_what_is_whole(lab, recording):
    whole = recording.path.read_bytes()
    statuses = set()
    for size in range(0, len(whole), len(whole) // 25):
        lab.write("cut.tally", whole[:size])
        result = lab.heaptally("report", "cut.tally", status=None)
        statuses.add(result.returncode)
        assert "cut.tally" in result.stderr
        assert result.returncode or "not whole" in result.stdout
    assert statuses == {0, 2}


@pytest.mark.parametrize("arguments, message", [
    (["report", "--show", "tree"], "top-down"),
    (["report", "--threshold", "200"], "not a percentage"),
    (["report", "--at", "lunch"], "no moment 'lunch'"),
    (["export"], "needs a --format"),
    (["export", "--format", "xml"], "folded"),
    (["export", "--format", "folded", "-o", "1.tally"], "another file"),
    (["export", "--format", "folded", "-o", "/dev/full"], "No space left"),
])
def test_bad_requests_are_explained(recording, arguments, message):
    result = recording.lab.heaptally(*arguments, recording.path, status=2)
    assert message in result.stderr and not result.stdout


def test_a_full_output_is_an_error(recording):
    with open("/dev/full", "w") as full:
        result = recording.lab.run(HEAPTALLY, "report", "--json", recording.path, stdout=full, status=2)
    assert "cannot write" in result.stderr


def test_export_writes_a_file(recording):
    expected = recording.lab.heaptally("export", recording.path, "-f", "folded", "--lines").stdout
    recording.lab.heaptally("export", recording.path, "-f", "folded", "--lines", "-o", "out.txt")
    assert (recording.lab.path / "out.txt").read_text() == expected
    assert "known.cpp:10)" in expected
