"""The R package and the Julia file of languages/, with the real interpreters."""
import re
import shutil

import pytest

from harness import HEAPTALLY, MIB, ROOT, need
from python_package import ENVIRONMENT
from runtimes import interpreters

R_LABELS = """
    heaptally::mark("before")
    kept <- heaptally::context("load", numeric(2^20))
    try(heaptally::context("fails", stop("no")), silent = TRUE)
    heaptally::snapshot("after")
    other <- numeric(2^21)
    cat(length(kept))
"""
JULIA_LABELS = """
    include(ARGS[1])
    Heaptally.mark("before")
    load() = zeros(2^23)
    kept = Heaptally.context(load, "load")
    try Heaptally.context(() -> error("no"), "fails") catch end
    Heaptally.snapshot("after")
    other = zeros(2^24)
    print(length(kept))
"""


@pytest.fixture(scope="module")
def r_environment(module_lab):
    need("Rscript", "make")
    module_lab.run("R", "CMD", "INSTALL", "--no-docs", "--no-test-load", "--library=.",
                   shutil.copytree(ROOT / "languages/r", module_lab.path / "source"))
    return {**ENVIRONMENT, "R_LIBS": module_lab.path}


def check_labels(recording, size):
    assert [(mark["name"], mark["kind"]) for mark in recording.report["marks"]] == [
        ("before", "mark"), ("after", "snapshot")]
    peaks = {context["name"]: context["own_peak"] for context in recording.report["contexts"]}
    assert peaks["load"] == pytest.approx(size, rel=0.05) and peaks.get("fails", 0) < size / 2


def test_r_labels(lab, r_environment):
    script = lab.write("labels.R", R_LABELS)
    assert lab.run("Rscript", script, env=r_environment).stdout == "1048576"
    check_labels(lab.record("Rscript", script, env=r_environment), 8 * MIB)


@pytest.mark.parametrize("before", [[], [HEAPTALLY, "run", "-q", "--"]], ids=["alone", "under_run"])
def test_r_records_an_expression_more_than_once(lab, r_environment, before):
    script = lab.write("record.R", """
        older <- numeric(2^23)
        first <- heaptally::record(length(numeric(2^22)), output = "it's.tally")
        try(heaptally::record(stop("no")), silent = TRUE)
        second <- heaptally::record(numeric(2^21))
        cat(first$value, first$peak, second$peak, "\\n")
        print(first)
        cat(tryCatch(heaptally::record(1, output = "missing/a.tally"), error = conditionMessage))
    """)
    figures, text = lab.run(*before, "Rscript", script, env=r_environment).stdout.split("\n", 1)
    assert list(map(float, figures.split())) == pytest.approx([2 ** 22, 32 * MIB, 16 * MIB], rel=0.02)
    assert re.search(r"\b32\.\d MiB", text) and "missing" in text.splitlines()[-1]
    assert ("only under `heaptally run`" in " ".join(text.split())) == (not before)
    assert (lab.path / "it's.tally").exists()


@pytest.mark.parametrize("julia", interpreters("julia", "julia"))
def test_julia_labels(lab, julia):
    command = [julia, lab.write("labels.jl", JULIA_LABELS), ROOT / "languages/julia/Heaptally.jl"]
    assert lab.run(*command).stdout == "8388608"
    check_labels(lab.record(*command), 64 * MIB)
