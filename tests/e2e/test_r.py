"""R's functions and objects. With each version, these check the layouts against a running interpreter."""
import pytest

from harness import MIB
from runtimes import by_line, interpreters, notes

SYSTEM = "/usr/bin/Rscript"


@pytest.fixture(params=interpreters("r", "Rscript", SYSTEM))
def rscript(request):
    return request.param


def record(lab, rscript, source, **options):
    return lab.record(rscript, lab.write("script.R", source), options=["--seed", "1"], **options)


def test_stacks_are_those_of_sys_calls(lab, rscript):
    """Many calls, so that the functions get compiled on the way."""
    recording = record(lab, rscript, """
        leaf <- function() {
          cat(vapply(sys.calls(), function(call) deparse(call[[1]])[1], ""), "\\n")
          numeric(2^17)
        }
        tools <- list(helper = function() leaf())
        `größe` <- function() base::lapply(1:2, function(i) tools$helper())
        top <- function() for (i in 1:5) tryCatch(`größe`(), error = print)
        top()""", env={"LC_ALL": "C.UTF-8"})
    (calls,) = set(recording.stdout.splitlines())
    stack = tuple(call.split("::")[-1].split("$")[-1] for call in calls.split())
    assert recording.folded("bytes", "--frames", "script")[(*stack, "numeric")] // MIB == 10
    assert "r_lines" in notes(recording)


def test_lines_are_given_where_r_keeps_them(lab, rscript):
    lab.write("model.R", """inner <- function(n) {
          a <- seq_len(n) + 0.5
          a
        }
        outer <- function() {
          n <- 2^20
          inner(n)
        }
        x <- outer()""")
    recording = record(lab, rscript, "source('model.R', keep.source = TRUE)")
    stacks = recording.folded("bytes", "--lines", "--frames", "script")
    assert stacks.total("outer (model.R:7)", "inner (model.R:2)") >= 8 * MIB
    assert by_line(recording, "bytes", "--frames", "script")["inner (model.R:2)"] >= 8 * MIB
    assert "r_lines" not in notes(recording)


def test_totals_agree_with_gc(lab, rscript):
    """gc() counts each object as a node of 56 bytes, and the data of vectors beside that."""
    recording = record(lab, rscript, """
        scalars <- function(n) lapply(seq_len(n), function(i) i + 0.5)
        strings <- function(n) paste0("name", seq_len(n))
        cells <- function(n) as.pairlist(vector("list", n))
        garbage <- function() length(scalars(400000)) + length(cells(400000))
        used <- function() sum(gc()[, 1] * c(48, 8))
        invisible(garbage()); before <- used()
        keep <- function() list(scalars(300000), strings(200000), cells(500000), numeric(1e6))
        kept <- keep()
        cat(used() - before + 500000 * 8)""")
    assert recording.total("keep", metric="unfreed") == pytest.approx(float(recording.stdout), rel=0.05)
    assert recording.total("keep", "scalars", metric="unfreed") == pytest.approx(300000 * 64, rel=0.15)
    assert recording.total("keep", "cells", metric="unfreed") == pytest.approx(500000 * 56, rel=0.15)
    assert recording.total("garbage", metric="unfreed") < 2 * MIB
    assert "contradictions" not in notes(recording)


def test_pages_without_live_objects_are_slack(lab):
    recording = record(lab, SYSTEM, """
        kept <- lapply(seq_len(600000), function(i) i + 0.5)[seq(1, 600000, 30)]
        invisible(gc())""")
    assert 25 * MIB < recording.report["resident"]["at_end"]["runtime_slack"] < 80 * MIB


def test_forked_workers_and_errors(lab):
    recording = record(lab, SYSTEM, """
        job <- function(i) { try(numeric(-1), silent = TRUE); gc(); length(numeric(2^18)) }
        cat(sum(unlist(parallel::mclapply(1:4, function(i) job(i), mc.cores = 2))))""")
    assert int(recording.stdout) == 1 << 20
    assert recording.total("job", "numeric") // MIB == 8


def test_garbage_is_no_leak(lab):
    recording = lab.record(SYSTEM, "-e", "churn <- function() lapply(1:50000, sqrt); invisible(churn())",
                           options=["--leaks"])
    assert recording.total("churn") > 2 * MIB and recording.total("churn", metric="lost") == 0


EXAMPLE_SLICES = 4


@pytest.mark.slow
@pytest.mark.parametrize("part", range(EXAMPLE_SLICES))
def test_examples_of_stats_print_the_same(lab, part):
    script = lab.write("examples.R", f"""
        pdf(NULL)
        pages <- tools::Rd_db("stats")
        for (name in names(pages)[seq_along(pages) %% {EXAMPLE_SLICES} == {part}]) {{
          unlink("example.R")
          tools::Rd2ex(pages[[name]], "example.R", commentDonttest = TRUE)
          if (!file.exists("example.R")) next
          set.seed(1)
          cat("==", name, "\\n")
          try(source("example.R", local = new.env(), print.eval = TRUE))
        }}""")

    def steady(output):
        return [line for line in output.splitlines() if "0x" not in line]
    alone = steady(lab.run(SYSTEM, script).stdout)
    assert len(alone) > 1000 and steady(lab.record(SYSTEM, script).stdout) == alone
