"""R's functions and objects. With each version, these check the layouts against a running interpreter."""
import re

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
    assert recording.folded("bytes", "--frames", "script")[("<top level>", *stack, "numeric")] // MIB == 10
    assert "r_lines" not in notes(recording)


# Each line that ends in a number allocates so many MiB each time.
LINES = r'''#!/usr/bin/env Rscript
    text <- r"-(a )" {
      })-"; quote <- "{\""; `%{%` <- function(a, b) a # {
    n <- 2^17
    a <- numeric(8 * n) # 8
    work <- function(unused = { 1; 2 }) {
      x <- numeric(8 * n) # 8
      y <- x + # 8
        1 %{% 2
      if (n < 0)
        stop("no")
      else {
        z <- numeric(8 * n) # 8
      }
      z[[1]] <- x[[1]]; w <- c(x, y) |> # 16
        invisible()
      x * 2 # 8
    }
    invisible(work()); work <- compiler::cmpfun(work)
    invisible(work())
    kept <- list()
    for (i in 1:2) {
      k <- i
      kept[[i]] <- a + i # 8
    }
    more <- lapply(1:2, \(i) {
      a * i # 8
    })
'''


def test_a_script_has_its_lines_whether_compiled_or_not(lab, rscript):
    """All but the first allocation run twice."""
    recording = lab.record(rscript, lab.write("my script.R", LINES).name)
    found = {}
    for stack, size in recording.folded("bytes", "--lines", "--frames", "script").items():
        own = [frame for frame in stack if "(my script.R" in frame]
        if own and size >= 8 * MIB:
            line = own[-1].rpartition(":")[2].rstrip(")")
            found[line] = found.get(line, 0) + size // (8 * MIB) * 8
    wanted = {str(number): 2 * int(text.split("# ")[-1]) for number, text in enumerate(LINES.splitlines(), 1)
              if re.search(r"# \d+$", text)}
    assert found == {**wanted, "5": 8}


def test_lines_stay_right_after_data_and_errors_in_the_script(lab, rscript):
    recording = record(lab, rscript, """options(error = expression(NULL))
        data <- readLines(stdin(), 2)
        it's {
        no code
        f(1 2
        x <- stop("on")
        late <- function() {
          numeric(2^20)
        }
        kept <- late()""")
    script = lab.path / "script.R"
    stacks = recording.folded("bytes", "--lines")
    assert stacks.total(f"<top level> ({script}:10)", f"late ({script}:8)") >= 8 * MIB


def test_a_script_cannot_tell_that_its_lines_are_kept(lab, rscript):
    script = lab.write("script.R", """f <- function(x) { # A comment.
          y <<- x   *  2 ; sys.call()
        }
        f; f(1); attributes(f); attributes(body(f)); getOption("keep.source")
        sum(as.integer(serialize(f, NULL)))
        tryCatch(1 + "a", error = print); `+`; `<-`; try(log(-1) + stop("here"))""")
    alone = lab.run(rscript, script).stdout
    assert "function (x)" in alone and lab.record(rscript, script).stdout == alone


def test_missing_lines_are_noted(lab):
    lab.write("model.R", "fit <- function() numeric(2^20)")
    assert "r_lines" in notes(record(lab, SYSTEM, "source('model.R'); x <- fit()"))
    assert "r_lines" in notes(lab.record(SYSTEM, "-e", "x <- numeric(2^20)"))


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


def steady(output):
    return [line for line in output.splitlines() if "0x" not in line]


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
    alone = steady(lab.run(SYSTEM, script).stdout)
    assert len(alone) > 1000 and steady(lab.record(SYSTEM, script).stdout) == alone


@pytest.mark.slow
@pytest.mark.parametrize("part", range(EXAMPLE_SLICES))
def test_examples_of_stats_print_the_same_as_one_script(lab, part):
    """Each example runs at the top level. It is also put in a function, before a line that must be found."""
    lab.run(SYSTEM, lab.write("join.R", f"""
        pages <- tools::Rd_db("stats")
        lines <- "pdf(NULL); options(error = expression(NULL))"
        for (page in pages[seq_along(pages) %% {EXAMPLE_SLICES} == {part}]) {{
          unlink("example.R")
          tools::Rd2ex(page, "example.R", commentDonttest = TRUE)
          if (!file.exists("example.R")) next
          text <- readLines("example.R")
          lines <- c(lines, "set.seed(1)", text, "probe <- function() {{", "if (FALSE) {{", text, "}}",
                     "base::raw(2^20) # Probe.", "}}", "invisible(probe()); rm(list = ls())")
        }}
        writeLines(lines, "examples.R")"""))
    alone = steady(lab.run(SYSTEM, "examples.R").stdout)
    recording = lab.record(SYSTEM, "examples.R")
    assert len(alone) > 1000 and steady(recording.stdout) == alone
    lines = (lab.path / "examples.R").read_text().splitlines()
    wanted = {f"probe (examples.R:{number})" for number, text in enumerate(lines, 1)
              if text.endswith("# Probe.")}
    stacks = recording.folded("bytes", "--lines", "--frames", "script")
    assert {stack[1] for stack in stacks if stack[2:] == ("raw (package:base)",)} == wanted


JOBS = {
    "data.table": """library(data.table); setDTthreads(2)
        if (!file.exists("orders.csv")) {
          fwrite(data.table(id = 1:4e6, shop = 1:4e6 %% 100L, price = 1:4e6 / 8, tax = 1:4e6 / 4),
                 "orders.csv")
          quit()
        }
        orders <- fread("orders.csv") # This one.
        cat(object.size(orders))""",
    "lme4": """suppressMessages(library(lme4)); set.seed(1); n <- 2e5
        data <- data.frame(y = rnorm(n), x = rnorm(n), g = gl(n / 100, 100))
        invisible(lmer(y ~ x + (1 | g), data[1:1000, ]))
        used <- function() sum(gc()[, 1] * c(56, 8))
        before <- used()
        model <- lFormula(y ~ poly(x, 20) + (x | g), data) # This one.
        cat(used() - before)""",
}


@pytest.mark.slow
@pytest.mark.parametrize("package", JOBS)
def test_the_first_owner_of_a_real_job_is_its_line(lab, package):
    if lab.run(SYSTEM, "-e", f"library({package})", status=None).returncode:
        pytest.skip(f"needs {package}")
    lab.run(SYSTEM, lab.write("script.R", JOBS[package]))
    recording = lab.record(SYSTEM, "script.R")
    line = JOBS[package].partition("# This one.")[0].count("\n") + 1
    owner = next(row for row in recording.json("--at", "end")["owners"]
                 if row["part"] == "live" and row["function"] != "imports")
    assert (owner["function"], owner["line"]) == ("<top level>", line)
    assert owner["resident"] == pytest.approx(float(recording.stdout), rel=0.1)
