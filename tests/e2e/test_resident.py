"""The resident peak and its ledger. tests/cases/resident has pipelines and patterns of fragmentation."""
import os

import pytest

from cgroups import memory_cgroup
from harness import GIB, MIB

PARTS = "live overhead kept runtime_slack mappings stacks globals files shared unexplained".split()
TWO_PAGES = 2 * os.sysconf("SC_PAGE_SIZE") / MIB


def near(mebibytes, within=0.6):
    return pytest.approx(mebibytes * MIB, abs=within * MIB)


@pytest.fixture
def program(lab):
    return lab.build("resident.c")


def test_every_byte_is_in_its_part(lab, program):
    recording = lab.record(program, "parts")
    for key in "at_peak", "at_end":
        ledger = recording.report["resident"][key]
        assert sum(ledger[part] for part in PARTS) == ledger["total"]
        wanted = {"live": 20, "mappings": 12, "shared": 6, "globals": 8, "stacks": 4, "kept": 0,
                  "unexplained": 0}
        assert {part: ledger[part] for part in wanted} == {part: near(size) for part, size in wanted.items()}
    # The peak's ledger may be from just before the last pages were touched. The end's is not.
    assert recording.total("half_used", metric="resident") == near(20)
    assert recording.total("half_used", metric="resident", options=["--at", "end"]) == near(20, TWO_PAGES)
    assert recording.total("untouched", metric="resident") == near(0, TWO_PAGES)


@pytest.mark.parametrize("mode", ["brief", "unmap", "exec"])
def test_a_peak_is_caught_however_it_ends(lab, program, mode):
    resident = lab.record(program, mode).report["resident"]
    assert resident["peak"] == near(49.5, 1.5)
    assert resident["at_peak"]["mappings" if mode == "unmap" else "live"] == near(48)
    assert resident["at_end"]["total"] < 4 * MIB


def test_quick_exit_waits_for_its_measurement(lab, program):
    assert lab.record(program, "quick").report["resident"]["at_end"]["live"] == near(48)


def test_a_peak_that_a_sudden_death_may_hide_is_right_or_said_to_be_low(lab, program):
    report = lab.record(program, "killed", status=137).report
    kinds = [note["kind"] for note in report["not_seen"]]
    assert report["resident"]["peak"] > 60 * MIB or "sudden_end" in kinds


def test_untouched_gibibytes_are_asked_for_but_not_resident(lab, program):
    recording = lab.record(program, "reserve")
    if recording.report["heap"]["peak"] < 130 * GIB:
        pytest.skip("this system does not overcommit")
    assert recording.report["resident"]["peak"] < 4 * MIB
    assert recording.total("untouched", metric="resident") < 130 * os.sysconf("SC_PAGESIZE")
    assert "130 GiB" in recording.text("--show", "summary")


def test_returnable_is_what_malloc_trim_returns(lab, program):
    recording = lab.record(program, "trim")
    resident = recording.json("--at", "before")["resident"]
    assert resident["at_moment"]["returnable"] == near(int(recording.stdout) / MIB)
    assert resident["at_end"]["returnable"] == near(0)
    assert recording.total("pin", metric="pinned", options=("--at", "before")) == near(31.5)


def test_pages_shared_through_fork_count_once(lab, program):
    recording = lab.record(program, "copy")
    resident = recording.json("--at", "copied")["resident"]
    assert resident["peak"] == near(50, 2)
    assert resident["at_moment"]["live"] == near(48)
    assert [process["live"] for process in resident["at_moment"]["processes"]] == [near(16)] * 3
    assert recording.total("filled", metric="resident", options=("--at", "copied")) == near(48)


def test_summary_and_page_map_show_what_is_pinned(lab, program):
    recording = lab.record(program, "fragment", quiet=False)
    words = " ".join(recording.stderr.split())
    assert " of RAM at " in words and "freed, kept by malloc" in words
    assert "512 blocks (512 KiB) keep" in words and "malloc_trim" in words
    assert "o" * 32 in recording.text("--show", "heaps")
    heap = recording.report["resident"]["at_end"]["heaps"][0]
    assert heap["kind"] == "main" and sum(heap["tiles_kept"]) == heap["kept"] == near(31.5)


def test_sampling_claims_nothing_of_the_space_between_blocks(lab, program):
    recording = lab.record(program, "fragment", options=["--sample", "64K"])
    end = recording.report["resident"]["at_end"]
    assert end["kept"] == 0 and not end["all_blocks_known"] and end["unexplained"] == near(31.5, 2)
    refusal = lab.heaptally("report", recording.path, "--metric", "pinned", status=2)
    assert "needs every block" in refusal.stderr


def test_a_process_without_an_agent_is_counted(lab):
    stage = lab.build("../cases/resident/pipeline/stage.c", "-static")
    resident = lab.record(stage, "fork", 40, 0, 400).report["resident"]
    assert resident["peak"] == near(41.5, 1.5)
    assert resident["at_peak"]["unexplained"] == near(40, 1)


def test_ledgers_survive_the_merging_of_processes(lab, program):
    script = f"{program} fragment; for i in $(seq 80); do /bin/true; done"
    recording = lab.record("sh", "-c", script, options=["--max-processes", "16"])
    assert recording.total("pin", metric="pinned") == near(31.5)
    assert recording.json("--process", "resident")["resident"]["at_end"]["kept"] == near(31.5)


def test_the_oom_killer_is_named(lab, program):
    with memory_cgroup(96 * MIB) as enter:
        recording = lab.record("sh", "-c", f"{enter} && exec {program} endless", status=137, quiet=False)
    resident = recording.report["resident"]
    assert (resident["limit"], resident["oom_kills"]) == (96 * MIB, 1)
    assert "OOM killer ended resident" in recording.stderr


def test_another_sigkill_is_not_blamed_on_the_oom_killer(lab):
    recording = lab.record("sh", "-c", "kill -9 $$", status=137, quiet=False)
    assert "OOM" not in recording.stderr


@pytest.mark.slow
def test_a_small_last_step_of_growth_is_in_the_ledger(lab):
    program = lab.build(source="""
        #include <stdlib.h>
        #include <string.h>
        #include <unistd.h>
        static void *hold(size_t bytes)
        {
            void *block = memset(malloc(bytes), 1, bytes);
            sleep(1);
            return block;
        }
        int main(void) { void *large = hold(200 << 20); hold(700 << 10); free(large); }""")
    assert lab.record(program).report["resident"]["at_peak"]["live"] == near(200.7, within=0.1)


def test_the_rings_of_threads_that_start_during_a_scan_are_not_counted(lab):
    """A new thread's malloc reserves a range and gives part of it back, and a ring may then be put there."""
    program = lab.build(source="""
        #include <pthread.h>
        #include <stdlib.h>
        #include <unistd.h>
        static void *work(void *unused)
        {
            for (int i = 0; i < 100000; i++)
                free(malloc(20 + i % 100));
            return unused;
        }
        int main(void)
        {
            pthread_t threads[6];
            usleep(20000);
            for (int i = 0; i < 6; i++)
                pthread_create(&threads[i], NULL, work, NULL);
            for (int i = 0; i < 6; i++)
                pthread_join(threads[i], NULL);
        }""")
    peaks = [lab.record(program).report["resident"]["peak"] for _ in range(30)]
    assert max(peaks) < min(peaks) + 3 * MIB
