"""diff, check and run --max, on two builds of one program."""
import json
import xml.etree.ElementTree as ElementTree

import pytest

from harness import HEAPTALLY, KIB, MIB, Stacks

SOURCE = r"""
#include <stdlib.h>
#define APART __attribute__((noipa))
void *volatile kept;
APART void steady(void) { kept = malloc(1 << 20); }
APART void add_row(void) { kept = malloc(1024); }
APART void load_table(void) { for (int i = 0; i < ROWS; i++) add_row(); }
APART void parse(void) { for (int i = 0; i < WORDS; i++) free(malloc(8)); }
APART void parse_more(void) { free(malloc(8)); }
APART void scratch(void) { kept = malloc(SCRATCH); }
int main(int count, char **words)
{
    steady(); scratch(); parse(); parse_more();
    load_table();
    return count > 1 && *words[1] == 'f' ? 3 : 0;
}
"""


@pytest.fixture(scope="module")
def lab(module_lab):
    old = ["-DROWS=100", "-DWORDS=50", "-DSCRATCH=65536"]
    new = ["-DROWS=300", "-DWORDS=50", "-DSCRATCH=4096", "-O1"]
    for name, flags, source in ("old", old, SOURCE), ("new", new, "\n\n" + SOURCE):
        program = module_lab.build(f"{name}.c", *flags, source=source)
        module_lab.heaptally("run", "-q", "-o", f"{name}.tally", "--", program)
    return module_lab


def changes(lab, *arguments):
    report = json.loads(lab.heaptally("diff", "--json", *arguments).stdout)
    return {row["function"]: row["change"] for row in report["functions"]}


def test_diff_survives_a_rebuild(lab):
    assert changes(lab, "old.tally", "new.tally") == {"add_row": 200 * KIB, "scratch": -60 * KIB}
    assert changes(lab, "old.tally", "new.tally", "--metric", "calls") == {"add_row": 200}
    text = lab.heaptally("diff", "old.tally", "new.tally").stdout
    grew, shrank = text.split("Grew")[1].split("Shrank")
    assert "+200 KiB" in grew and "load_table < main" in grew and "-60.0 KiB" in shrank


def test_diff_of_equals_is_empty(lab):
    assert "No function's figure" in lab.heaptally("diff", "old.tally", "old.tally").stdout


def test_diff_joins_the_unnamed_code_of_different_builds(lab):
    for name in "old", "new":
        lab.run("mkdir", f"{name}.d")
        lab.run("strip", "-o", f"{name}.d/program", name)
        lab.heaptally("run", "-q", "-o", f"{name}.d/tally", "--", f"{name}.d/program",
                      env={"XDG_CACHE_HOME": lab.path / "cache"})
    assert changes(lab, "old.d/tally", "new.d/tally") == {"[program]": 140 * KIB}


def test_folded_diff_has_both_totals(lab):
    lines = lab.heaptally("diff", "old.tally", "new.tally", "--folded", "--metric", "calls").stdout
    old = Stacks("\n".join(line.rsplit(" ", 1)[0] for line in lines.splitlines()))
    assert old.total("main", "load_table", "add_row") == 100
    assert sum(int(line.split()[-1]) for line in lines.splitlines()) == 353


def test_diff_of_two_moments(lab):
    program = lab.build("marked.c", source="""
        #include <heaptally.h>
        #include <stdlib.h>
        void *volatile kept;
        __attribute__((noipa)) void *early(void) { return malloc(300); }
        __attribute__((noipa)) void late(void) { kept = malloc(1 << 20); }
        int main(void) {
            void *block = early();
            for (int i = 0; i < 3; i++) { heaptally_mark("turn"); free(block); block = NULL; late(); }
        }""")
    path = lab.record(program).path
    assert changes(lab, path, "--from", "turn", "--to", "turn") == {"late": 2 * MIB, "early": -300}
    assert changes(lab, path, "--from", "turn#3") == {"late": MIB}
    assert "two moments" in lab.heaptally("diff", "new.tally", status=2).stderr


@pytest.mark.parametrize("budget, status", [
    ("calls=353", 0), ("calls=352", 1), (" Peak = 2 MiB ", 0), ("peak=1M", 1), ("unfreed_blocks=302", 0),
    ("unfreed_blocks=301", 1), ("calls@parse=50", 0), ("calls@parse*=50", 1), ("bytes@load_table=299K", 1),
    ("memory:calls@absent=0", 0), ("calls=+200", 0), ("calls=+199", 1), ("peak=+12%", 0), ("peak=+11%", 1),
    ("rss=1G", 0), ("rss=100K", 1), ("rss@parse=1G", 2),
    ("peak", 2), ("peek=1", 2), ("peak=lots", 2), ("peak=5%", 2), ("peak=+nan%", 2), ("calls@=1", 2),
    ("socket:calls=1", 2), ("peak=", 2)])
def test_limits_are_exact(lab, budget, status):
    lab.heaptally("check", "new.tally", "--baseline", "old.tally", "--max", budget, status=status)


def test_failure_names_the_stack_that_grew(lab):
    result = lab.heaptally("check", "new.tally", "--baseline", "old.tally", "--max", "peak=+1%", "--max",
                           "calls@a<b>&\x01=0", "--junit", "out.xml", status=1)
    assert "add_row" in result.stdout and "steady" not in result.stdout
    suite = ElementTree.parse(lab.path / "out.xml").getroot()[0]
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert "load_table < main" in suite[0].find("failure").text
    assert suite[1].get("name") == "calls@a<b>&\\x01"


@pytest.mark.parametrize("profile, cause", [("old.tally", "--leaks"), ("absent.tally", "absent.tally")])
def test_junit_keeps_no_earlier_pass_when_nothing_can_be_judged(lab, profile, cause):
    lab.heaptally("check", "old.tally", "--max", "peak=1G", "--junit", "stale.xml")
    lab.heaptally("check", profile, "--max", "peak=1G", "--max", "lost=0", "--junit", "stale.xml", status=2)
    suite = ElementTree.parse(lab.path / "stale.xml").getroot()[0]
    assert (suite.get("tests"), suite.get("errors")) == ("2", "2")
    assert cause in suite[1].find("error").get("message")


def test_one_file_serves_run_and_check(lab):
    lab.write("budgets.ini", "\ufeffmax = peak=2M  ; ample\r\nmax = calls=+10%\r\nbaseline = old.tally\r\n")
    lab.heaptally("check", "old.tally", "--config", "budgets.ini")
    lab.heaptally("check", "new.tally", "--config", "budgets.ini", status=1)
    assert lab.record("./old", options=["--config", "budgets.ini"]).stderr == ""
    assert "FAIL calls is 353" in lab.record("./new", options=["--config", "budgets.ini"], status=1).stderr


def test_run_keeps_the_programs_failure(lab):
    assert "FAIL" in lab.record("./new", "fail", options=["--max", "calls=1"], status=3).stderr


@pytest.mark.parametrize("options", [["--max", "peak=+1%"], ["--max", "peek=1"],
                                     ["--max", "peak=+1%", "--baseline", "old.tally", "-o", "old.tally"]])
def test_run_refuses_before_the_program_starts(lab, options):
    assert lab.heaptally("run", *options, "--", "echo", "ran", status=125).stdout == ""


def test_a_program_that_was_not_seen_does_not_pass(lab):
    program = lab.build("static.c", "-static", source="int main(void) { return 0; }")
    assert "cannot be checked" in lab.record(program, options=["--max", "peak=1G"], status=125).stderr


HOG = """#include <cstring>
    char *volatile kept;
    __attribute__((noinline)) static void load() { memset(kept = new char[20 << 20], 1, 20 << 20); }
    int main() { load(); delete[] kept; }"""


def unchecked(lab, profile, budget, kind, *options):
    """Expects that verdict in the text, the status and the JUnit file, and a pass once the gap is allowed."""
    arguments = ["check", profile, "--max", budget, *options]
    said = lab.heaptally(*arguments, "--junit", "gap.xml", status=2).stdout
    assert "cannot be checked" in said and f"--allow-unseen {kind} " in said and "ok " not in said
    suite = ElementTree.parse(lab.path / "gap.xml").getroot()[0]
    assert (suite.get("errors"), suite[0].find("error").get("type")) == ("1", "unmeasured")
    lab.heaptally(*arguments, "--allow-unseen", f"outside_heap,{kind}")


@pytest.mark.parametrize("flags, command, options, budget, kind", [
    (["-static"], "./hog; true", [], "peak=10M", "static"),
    (["-fsanitize=address"], "exec ./hog", [], "peak=10M", "sanitizer"),
    (["-s"], "./hog", [], "bytes@load=10M", "unnamed"),
    ([], "./hog; true", ["--skip", "hog"], "peak=10M", "filtered"),
    ([], "./hog", ["--track", "file"], "peak=10M", "heap_untracked"),
    ([], "./hog", ["--sample", "512K"], "calls@absent=0", "estimate"),
])
def test_a_budget_does_not_pass_on_what_was_not_measured(lab, flags, command, options, budget, kind):
    lab.build("hog.cpp", *flags, source=HOG, output="hog")
    recording = lab.record("sh", "-c", command, options=[*options, "--max", budget], status=125)
    assert "cannot be checked" in recording.stderr
    unchecked(lab, recording.path, budget, kind)


def test_a_gap_stops_only_the_budgets_that_it_could_break(lab):
    lab.build("hog.cpp", "-static", source=HOG, output="hog")
    path = lab.record("sh", "-c", "./hog; ./old").path
    lab.heaptally("check", path, "--max", "peak=10M", "--process", "old")
    assert "FAIL" in lab.heaptally("check", path, "--max", "peak=1K", "--max", "bytes=1G", status=1).stdout
    lab.record("./old", options=["--track", "file", "--max", "fd:unfreed=0", "--max", "rss=1G"])
    lab.record("./old", options=["--sample", "4K", "--max", "peak=2M", "--max", "bytes@parse=1M"])
    lab.record("sh", "-c", "./old; true", options=["--max", "calls@absent=0"])


def test_what_a_program_maps_itself_may_be_a_heap(lab):
    program = lab.build("pool.c", source="""#include <string.h>\n#include <sys/mman.h>
        int main(void) {
            void *pool = mmap(0, 40 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            return munmap(memset(pool, 1, 40 << 20), 40 << 20);
        }""")
    path = lab.record(program, options=["--max", "peak=50M"]).path
    unchecked(lab, path, "peak=10M", "outside_heap")


def test_what_was_not_scanned_may_be_lost(lab):
    program = lab.build("replaced.c", source="""#include <stdlib.h>\n#include <unistd.h>
        void *volatile kept;
        int main(void) { kept = malloc(1000), kept = 0; execlp("true", "true", NULL); }""")
    path = lab.record(program, options=["--max", "lost=1000"]).path
    unchecked(lab, path, "lost=999", "unscanned")


def test_a_baseline_must_be_of_the_same_kind(lab):
    pages = lab.record("./old", options=["--pages"]).path
    assert "mapping" in lab.heaptally("check", "old.tally", "--baseline", pages, "--max", "peak=+5%",
                                      status=2).stderr
    sampled = lab.record("./old", options=["--sample", "4K"]).path
    unchecked(lab, "old.tally", "peak=+50%", "baseline", "--baseline", sampled)


def test_a_function_may_be_written_with_its_parameters(lab):
    assert "is 50" in lab.heaptally("check", "old.tally", "--max", "calls@parse(void)=0", status=1).stdout


def test_a_share_of_the_peak_tells_of_more_at_another_time(lab):
    said = lab.heaptally("check", "old.tally", "--max", "peak@parse=0", "--max", "peak@steady=1M").stdout
    assert ["may have held up to 8 B" in line for line in said.splitlines()] == [True, False]


def test_a_preloaded_agent_says_that_it_checks_no_budget(lab):
    agent = HEAPTALLY.parent.parent / "lib/heaptally/libheaptally.so"
    result = lab.run("./old", env={"LD_PRELOAD": agent, "HEAPTALLY_MAX": "peak=1", "HEAPTALLY_OUTPUT": "p"})
    assert "HEAPTALLY_MAX is not checked" in result.stderr
