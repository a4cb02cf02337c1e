"""Profiles of ranks, and the job's profile that `merge` makes of them."""
import shutil

import pytest

from harness import HEAPTALLY, MIB, need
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


def test_refuses_what_would_give_wrong_sums(lab):
    path = lab.record("true").path
    lab.write("cut", path.read_bytes()[:-40])
    for arguments, cause in [([path, path, "-o", "job"], "given twice"),
                             ([path, "-o", path], "among the inputs"),
                             ([path, "cut", "-o", "job"], "not whole"), ([path], "needs -o")]:
        assert cause in lab.heaptally("merge", *arguments, status=2).stderr
    assert not (lab.path / "job").exists()
