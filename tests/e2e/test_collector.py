"""The collector on generated streams, its budgets, and sampling."""
import json
import re

import pytest

from chunks import chunks_of
from harness import BUILD, GIB, MIB, ROOT


USUAL, PLAIN, BATCHES = range(3)


def replay(lab, rings=64, events=400_000, seed=1, path=USUAL, max_stacks=0, spoiled=0, threads=1):
    return json.loads(
        lab.run(BUILD / "tests/replay", rings, events, seed, path, max_stacks, spoiled, threads).stdout)


@pytest.mark.parametrize("rings", [1, 3, 64])
def test_the_fast_paths_give_the_profile_of_the_plain_one(lab, rings):
    results = [replay(lab, rings, path=path, threads=threads)
               for path, threads in [(PLAIN, 1), (BATCHES, 1), (USUAL, 1), (USUAL, 5)]]
    for result in results:
        assert result["found"] == result["expected"]
        assert (result["contradictions"], result["cut_short"]) == (0, 0)
    assert len({result["digest"] for result in results}) == 1
    assert (results[-1]["serial_share"] < 1) == (rings > 1)


@pytest.mark.parametrize("path", [USUAL, PLAIN, BATCHES])
def test_totals_stay_exact_past_the_budget_of_stacks(lab, path):
    result = replay(lab, rings=16, path=path, max_stacks=1000)
    assert result["found"] == result["expected"]
    assert result["sites"] <= 1000 < replay(lab, rings=16)["sites"]


def test_several_collector_threads_lose_no_event_of_a_killed_program(lab):
    program = lab.build("recording/busy_threads.c", f"-I{ROOT}/include")
    recording = lab.record(program, options=["--collector-threads", "4"], status=137)
    calls = 3 * 8 * 40000
    assert recording.total("site_new", metric="calls") == calls
    assert recording.total("site_resize", metric="bytes") == 100 * calls
    assert recording.total("site_resize", metric="unfreed") == 2 * 1000 * 100
    assert recording.total("site_new", metric="unfreed") == recording.total("site_new", metric="peak") == 0
    assert recording.total("site_resize", metric="peak") == 1000 * 100
    assert recording.total("site_large", metric="peak") == 8 * MIB


def test_threads_that_go_without_stamps_in_turns_stay_in_order(lab):
    recording = lab.record(lab.build("recording/turns.c"))
    assert recording.total("site_turn", metric="peak") == 4000 * 200
    assert recording.total("site_turn", metric="unfreed") == 599 * 7919 % 3900 * 200
    assert recording.report["contradictions"] == 0


@pytest.mark.parametrize("threads", [1, 2])
def test_spoiled_rings_end_the_recording_but_not_the_collector(lab, threads):
    results = [replay(lab, rings=2, events=4000, seed=seed, spoiled=1, threads=threads)
               for seed in range(150)]
    for result in results:
        (found, *_), (expected, *_) = result["found"], result["expected"]
        # What came before the damage is kept, and no call is made up.
        assert 0 < found <= expected - result["cut_short"]
    # Only a change that leaves a valid record goes unnoticed, and that is rare.
    assert sum(not result["cut_short"] and result["found"] != result["expected"] for result in results) < 10
    assert not replay(lab, rings=2, events=4000)["cut_short"]


def test_smallest_stacks_are_merged_into_their_callers(lab):
    program = lab.build("recording/many_stacks.c")
    whole, merged = lab.record(program), lab.record(program, options=["--max-stacks", "1000"])
    assert len(whole.folded("calls")) > 8000 and len(merged.folded("calls")) <= 1000
    timed = dict.fromkeys(["peak_time", "resident", "resident_blocks", "pinned", "pinned_blocks"])
    assert {**merged.report["heap"], **timed} == {**whole.report["heap"], **timed}
    for metric in ("calls", "bytes", "peak", "unfreed", "temporary"):
        for path in (["main", "site_large"], ["main", "branch"]):
            assert merged.total(*path, metric=metric) == whole.total(*path, metric=metric)
    assert "merged into their callers" in " ".join(merged.text().split())


def test_smallest_processes_and_threads_are_merged(lab):
    program = lab.build("recording/many_processes.c")
    whole, merged = lab.record(program), lab.record(program, options=["--max-processes", "16"])
    assert len(whole.report["processes"]) == 101 and len(merged.report["processes"]) < 40
    for path in ("site_child", "site_thread", "site_large"):
        for metric in ("calls", "bytes", "unfreed"):
            assert merged.total(path, metric=metric) == whole.total(path, metric=metric) > 0
    assert any(process["heap"]["bytes"] == 8 * MIB + 100 for process in merged.report["processes"])
    assert "merged_processes" in [note["kind"] for note in merged.report["not_seen"]]


def test_the_commands_of_merged_processes_are_forgotten(lab):
    script = "for i in $(seq 200); do /bin/true job-$i; done; sort -o /dev/null /dev/null"
    recording = lab.record("sh", "-c", script, options=["--max-processes", "16"])
    commands = [process["command"] for process in recording.report["processes"]]
    assert all(re.match(r"/bin/true job-\d+$|sh -c |seq 200$|sort -o |\[small", text) for text in commands)
    assert commands[-1] == "sort -o /dev/null /dev/null"
    assert len(re.findall(rb"job-\d", dict(chunks_of(recording.path))[b"strings"])) < 40


def test_130_untouched_gibibytes(lab):
    source = ("#include <stdlib.h>\n"
              "int main(void) { for (int i = 0; i < 130; i++) if (!malloc(1 << 30)) return 77; }")
    recording = lab.record(lab.build(source=source), status=None)
    if recording.returncode == 77:
        pytest.skip("this kernel does not grant 130 GiB")
    assert recording.total("main", metric="peak") == recording.report["heap"]["unfreed"] == 130 * GIB


def test_stated_error_covers_the_truth_as_often_as_it_claims(lab):
    program = lab.build("recording/sampled.c")
    truth = {"site_small": 500_000 * 48, "site_medium": 400 * 100_000, "site_resized": 100 * 210 * 1000}
    covered, sums = 0, dict.fromkeys(truth, 0)
    for seed in range(1, 101):
        report = lab.record(program, options=["--sample", "128K", "--seed", seed]).json("--metric", "bytes")
        for name, true_bytes in truth.items():
            site, = [site for site in report["sites"] if name in json.dumps(site["stack"])]
            covered += abs(site["bytes"] - true_bytes) <= site["bytes_error"]
            sums[name] += site["bytes"]
    assert 275 <= covered <= 296  # 95% of 300, give or take three standard deviations.
    for name, true_bytes in truth.items():
        assert sums[name] / 100 == pytest.approx(true_bytes, rel=0.025)


@pytest.mark.parametrize("preload", ["", "libjemalloc.so.2"])
def test_sampling_sees_the_frees_of_its_samples_and_no_others(lab, preload):
    recording = lab.record(lab.build("recording/sampled.c"), options=["--sample", "4K"],
                           env={"LD_PRELOAD": preload})
    assert recording.total("site_small", metric="calls") == pytest.approx(500_000, rel=0.08)
    assert recording.total("site_small", metric="unfreed") == recording.total(
        "site_resized", metric="unfreed") == 0
    assert recording.total("site_medium", metric="unfreed") == 400 * 100_000
    assert recording.total("site_small", metric="temporary") == recording.total("site_small", metric="calls")
    assert recording.report["unknown_frees"] == 0
    assert "~" in recording.text()
