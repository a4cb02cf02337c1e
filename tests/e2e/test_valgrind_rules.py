"""The suppressions that Valgrind writes hide the same leaks here, and rules that match nothing are listed."""
import pytest

from harness import need

CLASSES = ("definite", "indirect", "possible")
TWO_LEAKS = """#include <stdlib.h>
    void *volatile kept;
    static inline __attribute__((always_inline)) void inlined(void) { kept = malloc(20); }
    int main(void) { kept = malloc(10); inlined(); kept = 0; }"""


def rule(*frames, name="<insert_a_suppression_name_here>"):
    return "\n".join(["{", name, "Memcheck:Leak", *frames, "}\n"])


@pytest.fixture(scope="module")
def two_leaks(module_lab):
    return module_lab.record(module_lab.build(source=TWO_LEAKS), options=["--leaks"])


@pytest.mark.parametrize("flags, options", [
    ("-O2", ""), *(pytest.param(*row, marks=pytest.mark.slow) for row in [
        ("-O0", ""), ("-s", ""), ("-g0", "--show-below-main=yes --num-callers=100"),
        ("-O2", "--show-leak-kinds=all -v --time-stamp=yes"), ("-static-libstdc++", "")])])
def test_unedited_output_hides_every_leak(lab, flags, options):
    need("valgrind")
    program = lab.build("leaks/every_allocator.cpp", flags)
    # Without its clean-up at the end, Valgrind has the same blocks as the program alone.
    result = lab.run("valgrind", "--leak-check=full", "--gen-suppressions=all", "--run-libc-freeres=no",
                     "--run-cxx-freeres=no", "--log-fd=1", *options.split(), program)
    recording = lab.record(program, options=["--leaks", "--bare-leaks"])
    assert recording.report["leaks"]["definite"]["blocks"] > 25
    leaks = recording.json("--suppressions", lab.write("log", result.stdout))["leaks"]
    assert [leaks[name]["bytes"] for name in CLASSES] == [0, 0, 0]
    # Valgrind takes a thread's table of thread-local storage for possibly lost, and we for reachable.
    lines = result.stdout.splitlines()
    assert all("allocate_dtv" in lines[int(name.split(":")[1]) + 5] for name in leaks["unused_suppressions"])


@pytest.mark.parametrize("frames, hidden", [
    (["fun:malloc", "fun:main"], 10), (["fun:malloc", "fun:inlined", "fun:main"], 20),
    (["fun:malloc", "fun:main", "fun:(below main)"], 10), (["fun:malloc", "...", "fun:_start", "obj:*"], 30),
    (["fun:calloc", "fun:main"], 0), (["fun:main"], 0), (["fun:malloc", "...", "fun:_start", "fun:*"], 0)])
def test_a_rule_hides_only_its_own_leak(lab, two_leaks, frames, hidden):
    leaks = two_leaks.json("--suppressions", lab.write("rules", rule(*frames)))["leaks"]
    assert leaks["suppressed"]["bytes"] == hidden


def test_the_programs_output_is_passed_over(lab, two_leaks):
    log = '==12== Memcheck\n{\n "a": 1,\n "b": 2\n}\n' + "x" * 5000 + "\n" + rule("fun:malloc", "fun:main")
    leaks = two_leaks.json("--suppressions", lab.write("log", log + "==12== \ndone"))["leaks"]
    assert leaks["suppressions"] == [{"name": "log:7", "bytes": 10, "blocks": 1}]


def test_rules_that_match_nothing_are_listed(lab, two_leaks):
    rules = "leak:main\nleak:gone\n" + rule("fun:malloc", "fun:main", name="second") + rule("fun:calloc")
    options = "--suppressions", lab.write("rules", rules)
    assert two_leaks.json(*options)["leaks"]["unused_suppressions"] == ["leak:gone", "rules:9"]
    listed = [line.split()[0] for line in two_leaks.text("--show", "leaks", *options).splitlines()
              if line.endswith("matched nothing")]
    assert listed == ["leak:gone", "rules:9"]
    assert "2 suppressions matched nothing" in two_leaks.text(*options)


def test_rules_without_a_scan_are_said_to_hide_nothing(lab):
    recording = lab.record(lab.build(source=TWO_LEAKS))
    assert "hide nothing" in recording.text("--suppressions", lab.write("rules", "leak:main"))
    assert "hide nothing" not in recording.text()
