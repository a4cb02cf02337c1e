"""Profiles of ranks, and the job's profile that `merge` makes of them."""
import shutil

import pytest

from harness import HEAPTALLY, MIB, Stacks, need
from jobs import AS_ROOT, merge

RANK = """#include <stdlib.h>
#include <unistd.h>
__attribute__((noinline)) void *grid(size_t size) { return malloc(size); }
int main(void) {
    free(malloc(100));
    size_t mebibytes = atoi(getenv("OMPI_COMM_WORLD_RANK")) == 2 ? atoi(getenv("BIG")) : 10;
    void *volatile kept = grid(mebibytes << 20);
    return usleep(100000);
}"""
METRICS = ("calls", "bytes", "peak", "unfreed", "temporary")


@pytest.mark.parametrize("big, findings", [(60, ["imbalance"]), (12, [])])
def test_a_job_under_mpirun(lab, big, findings):
    need("mpirun")
    result = lab.run("mpirun", "-np", 3, "--oversubscribe", HEAPTALLY, "run", "-o", "p.%r.tally", "--",
                     lab.build("rank.c", source=RANK), env={**AS_ROOT, "BIG": big})
    assert result.stderr.count("Saved") == 1
    first_two = merge(lab, "two", "p.0.tally", "p.1.tally")
    for job in (merge(lab, "job",
                      *lab.path.glob("p.*.tally")), merge(lab, "again", first_two.path, "p.2.tally")):
        assert [job.total("main", "grid", metric=metric)
                for metric in METRICS] == [3, *[(20 + big) * MIB] * 3, 0]
        assert [(rank["rank"], rank["heap"]["peak"] // MIB) for rank in job.report["ranks"]] == [(0, 10),
                                                                                                 (1, 10),
                                                                                                 (2, big)]
        assert [finding["kind"] for finding in job.report["findings"]
                if finding["kind"] == "imbalance"] == findings
        row, = [line.split() for line in job.text("--show", "ranks").splitlines() if "grid" in line]
        assert row[-7:] == ["10.0", "MiB", "10.0", "MiB", f"{big}.0", "MiB", "2"]
        assert "(rank 2)" in job.text("--show", "processes")
        assert job.total("grid", metric="live", options=["--at", "end"]) == (20 + big) * MIB


@pytest.mark.parametrize("count", [100, pytest.param(1000, marks=pytest.mark.slow)])
def test_totals_are_the_sums_even_past_the_budget(lab, count):
    one = lab.record(lab.build("recording/many_stacks.c"))
    job = merge(lab, "job", *(shutil.copy(one.path, lab.path / f"copy{i}") for i in range(count)))
    assert [job.report["heap"][key]
            for key in METRICS] == [count * one.report["heap"][key] for key in METRICS]
    assert job.total("site_large", metric="peak") == count * MIB
    assert job.total("[small stacks]") > 0
    assert job.report["resident"]["peak"] == count * one.report["resident"]["peak"]


def record_rank(lab, rank, name):
    lab.heaptally("run", "-q", "-o", f"{name}.%r", "--", "true",
                  env={"PMI_RANK": rank, "PMI_SIZE": 3, "MPI_LOCALNRANKS": 1})
    return f"{name}.{rank}"


def note(recording, kind):
    return next((note["text"] for note in recording.report["not_seen"] if note["kind"] == kind), None)


def test_says_which_ranks_are_missing_or_from_another_run(lab):
    first, second, third = (record_rank(lab, rank, "p") for rank in range(3))
    part = merge(lab, "part", first, third)
    assert note(part, "missing_ranks").endswith("2 of the job's 3 ranks; the first that no input has is 1.")
    whole = merge(lab, "whole", part.path, second)
    assert not note(whole, "missing_ranks") and not note(whole, "merged_runs")
    mixed = merge(lab, "mixed", whole.path, record_rank(lab, 1, "older"))
    assert note(mixed, "merged_runs").startswith("Rank 1 is in both whole and older.1")


def test_the_clocks_agree_as_well_in_any_order_of_merging(lab):
    first, second, third = (record_rank(lab, rank, "p") for rank in range(3))
    at_once = merge(lab, "job", first, second, third)
    in_steps = merge(lab, "again", merge(lab, "part", first, third).path, second)
    assert len({note(job, "merged_job").split("started within")[1] for job in (at_once, in_steps)}) == 1


def test_refuses_what_would_give_wrong_sums(lab):
    path = lab.record("true").path
    lab.write("cut", path.read_bytes()[:-40])
    for arguments, cause in [([path, path, "-o", "job"], "given twice"),
                             ([path, "-o", path], "among the inputs"),
                             ([path, "cut", "-o", "job"], "not whole"), ([path], "needs -o")]:
        assert cause in lab.heaptally("merge", *arguments, status=2).stderr
    assert not (lab.path / "job").exists()


def test_events_and_traced_pages_keep_their_meaning(lab):
    copier = lab.build(source="""#include <string.h>
        char a[900], b[900];
        int main(void) { memcpy(a, b, 900); }""")
    copies = [lab.record(copier, options=["--track", "memtransfer"]).path for _ in range(2)]
    folded = lab.heaptally("export", merge(lab, "copies", *copies).path, "-f", "folded", "--resource",
                           "memtransfer").stdout
    assert Stacks(folded).total("main") == 1800
    pages = [lab.record(copier, options=["--pages"]).path for _ in range(2)]
    assert merge(lab, "pages", *pages).report["resident"]["traced"]
    assert not merge(lab, "mixed", pages[0], copies[0]).report["resident"]["traced"]


@pytest.mark.parametrize("seeds, factor", [((1, 1, 1, 1), 2), ((1, 2, 3, 4), 1)])
def test_the_errors_of_profiles_with_one_seed_add_up_in_full(lab, seeds, factor):
    program = lab.build(source="""#include <stdlib.h>
        void *volatile kept; int main(void) { for (int i = 0; i < 1000; i++) kept = malloc(1000); }""")
    parts = [lab.record(program, options=["--sample", "16K", "--seed", seed]) for seed in seeds]
    independent = sum(part.report["heap"]["bytes_error"] ** 2 for part in parts) ** 0.5
    job = merge(lab, "job", *(part.path for part in parts))
    assert job.report["heap"]["bytes_error"] == pytest.approx(factor * independent, rel=0.01)
