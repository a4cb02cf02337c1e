"""diff, check and run --max, on two builds of one program."""
import json
import xml.etree.ElementTree as ElementTree

import pytest

from harness import KIB, MIB, Stacks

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
