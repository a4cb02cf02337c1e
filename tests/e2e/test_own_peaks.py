"""Processes, contexts and phases have peaks of their own, with stacks."""
import pytest

from harness import MIB, ROOT, Recording


@pytest.fixture(scope="module")
def phases(module_lab):
    return module_lab.record(module_lab.build("recording/phases.c", "-fno-ipa-icf"))


def own_peak(recording, *selectors):
    stacks = recording.folded("own_peak", *selectors)
    return {stack[-1]: size / MIB for stack, size in stacks.items() if stack[-1].startswith("site_")}


def test_a_process_that_ended_before_the_peak(phases):
    child = str(phases.report["processes"][1]["pid"])
    assert phases.total("main", metric="peak", options=["--process", child]) == 0
    assert own_peak(phases, "--process", child) == {"site_child": 7}
    assert own_peak(phases) == {"site_child": 7, "site_kept": 1, "site_largest": 20}
    text = phases.text("--process", child, "--show", "summary")
    assert "7.0 MiB of heap at the process's own peak" in text and "site_child" in text


def test_a_context_includes_those_inside_it(phases):
    assert own_peak(phases, "--context", "parser") == {"site_parse": 3, "site_tokens": 2}
    assert own_peak(phases, "--context", "lexer") == {"site_tokens": 4}
    assert {row["name"]: row["own_peak"] / MIB for row in phases.report["contexts"]} == {
        "parser": 5, "parser/lexer": 4}


def test_the_stretches_between_marks(phases):
    assert own_peak(phases, "--to", "parse") == {"site_kept": 1, "site_child": 7}
    assert own_peak(phases, "--from", "parse", "--to", "solve") == {
        "site_kept": 1, "site_parse": 3, "site_tokens": 2}
    assert own_peak(phases, "--from", "parse") == {"site_kept": 1, "site_largest": 20}
    assert [mark["peak_until_next"] // MIB for mark in phases.report["marks"]] == [6, 21]
    assert "site_tokens" in phases.text("--from", "parse", "--to", "solve", "--show", "sites")


def test_merging_profiles_keeps_them(phases):
    merged = Recording(phases.lab, phases.lab.path / "merged.tally")
    phases.lab.heaptally("merge", "-o", merged.path, phases.path)
    assert own_peak(merged) == own_peak(phases)
    assert own_peak(merged, "--context", "parser") == own_peak(phases, "--context", "parser")


@pytest.mark.parametrize("program, option", [("many_stacks.c", "--max-stacks=1000"),
                                             ("many_processes.c", "--max-processes=16")])
def test_they_add_up_after_small_rows_are_merged(lab, program, option):
    recording = lab.record("sh", "-c", f"{lab.build('recording/' + program)}; true", options=[option])
    assert recording.folded("own_peak").total() == sum(
        process["heap"]["peak"] for process in recording.report["processes"]) > 0


def test_an_old_profile_says_that_it_lacks_them(lab):
    result = lab.heaptally("report", ROOT / "tests/formats/1.tally", "--metric", "own_peak", status=None)
    assert result.returncode and "record the program again" in result.stderr
