"""Outputs replace no input and no other output, reach pipes whole, and leave no temporary files."""
import json
import os
import signal
import sqlite3
import subprocess
from pathlib import Path
from xml.dom import minidom

import pytest

from harness import HEAPTALLY, Recording
from serving import wait_for
from snippets import ONE_BLOCK, program, said

SMALL = ONE_BLOCK + "int main(void) { site_one(); }"
SECTIONS = "summary,findings,marks,sites,leaks,blocks,top-down,bottom-up,processes,threads,contexts"
BUDGET = ["--max", "peak=1G"]


@pytest.fixture
def small(lab):
    """The folder has `program`, and its profile `1.tally`."""
    return lab.record(program(lab, SMALL))


def contents(lab):
    return {file.name: file.read_bytes() for file in lab.path.iterdir()}


def test_no_output_replaces_an_input_or_another_output(lab, small):
    lab.write("rules", "leak:nothing\n")
    lab.write("script", "exit 0\n")
    lab.write("settings", "")
    lab.write("old", small.path.read_bytes())
    (lab.path / "link").symlink_to("1.tally")
    before = contents(lab)
    for words, message in [
            (["check", "1.tally", *BUDGET, "--junit", "link"], "among the inputs"),
            (["check", *BUDGET, "--junit", "1.tally"], "among the inputs"),
            (["check", "1.tally", *BUDGET, "--baseline", "old", "--junit", "old"], "--baseline"),
            (["export", "old", "-f", "folded", "-o", "./old"], "among the inputs"),
            (["export", "old", "-f", "folded", "--suppressions", "rules", "-o", "rules"], "--suppressions"),
            (["view", "1.tally", "--baseline", "old", "--html", "old"], "--baseline"),
            (["merge", "old", "1.tally", "-o", "link"], "among the inputs"),
            (["module", "settings", "-o", "settings"], "among the inputs"),
            (["run", "-o", "program", "./program"], "the program"),
            (["run", "--log-file", "program", "./program"], "the program"),
            (["run", "-o", "script", "sh", "script"], "an argument"),
            (["run", "--config", "settings", "-o", "settings", "./program"], "--config"),
            (["run", *BUDGET, "--baseline", "old", "-o", "old", "./program"], "--baseline"),
            (["run", *BUDGET, "-o", "new", "--junit", "./new", "./program"], "cannot both"),
            (["run", *BUDGET, "-o", "n.tally", "--log", "--junit", "n.tlog", "./program"], "cannot both"),
            (["run", "-o", "new%r", "--log-file", "./new0", "./program"], "cannot both"),
            (["run", *BUDGET, "-o", "-", "./program"], "regular file"),
            (["massif", "--massif-out-file=program", "./program"], "the program")]:
        result = lab.heaptally(*words, status=None)
        assert result.returncode and message in result.stderr, (words, result.stderr)
        assert contents(lab) == before, words


def test_the_profile_does_not_replace_what_the_program_prints(lab):
    result = lab.run("sh", "-c", '"$0" run -o out echo hello >out', HEAPTALLY, status=125)
    assert "standard output" in result.stderr


@pytest.mark.parametrize("words", [["run", "-o", "-", "./program"], ["merge", "1.tally", "-o", "-"],
                                   ["symbolize", "1.tally", "-o", "-"]])
def test_a_dash_is_standard_output(lab, small, words):
    piped = lab.write("piped", lab.heaptally(*words, text=False).stdout)
    assert Recording(lab, piped).total("site_one") == 100 and not (lab.path / "-").exists()


@pytest.mark.parametrize("words", [["check", "1.tally"], ["run", "-o", "2.tally", "./program"]])
def test_junit_goes_to_standard_output(lab, small, words):
    xml = lab.heaptally(words[0], *BUDGET, "--junit", "-", *words[1:]).stdout
    assert len(minidom.parseString(xml).getElementsByTagName("testcase")) == 1


def test_a_pipe_gets_the_final_profile_and_the_log(lab):
    built = program(lab, ONE_BLOCK + """#include <heaptally.h>
        int main(void) { site_one(); heaptally_snapshot("half"); site_one(); }""")
    os.mkfifo(lab.path / "pipe")
    lab.run("bash", "-ec", 'cat pipe >p.tally & "$0" run -o pipe --log-file /dev/fd/7 "$1" 7>p.tlog; wait',
            HEAPTALLY, built)
    recording = Recording(lab, lab.path / "p.tally")
    assert recording.total("site_one") == 200 and recording.report["complete"]
    assert lab.heaptally("log", "p.tlog").stdout.count("site_one") == 2


@pytest.mark.parametrize("option", ["-o", "--log-file"])
def test_sigterm_ends_the_wait_for_a_reader(lab, option):
    os.mkfifo(lab.path / "pipe")
    with lab.start(HEAPTALLY, "run", option, "pipe", "touch", "started") as run:
        wait_for(Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text)
        run.terminate()
        assert run.wait(30) == 125 and "nothing has opened that pipe" in run.stderr.read()
    assert os.listdir(lab.path) == ["pipe"]


def test_a_deleted_log_is_written_again(lab):
    built = program(lab, ONE_BLOCK + 'int main(void) { site_one(); CHECK(!unlink("1.tlog")); site_one(); }')
    assert not said(lab.record(built, options=["--log"]))
    log = lab.heaptally("log", "1.tlog")
    assert log.stdout.count("site_one") == 2 and not log.stderr


@pytest.mark.parametrize("command, cause", [("rm -r logs", "it was deleted"),
                                            ("rm logs/l; echo >logs/l", "taken the place")])
def test_a_log_that_cannot_be_written_again_is_reported(lab, command, cause):
    (lab.path / "logs").mkdir()
    assert cause in said(lab.record("sh", "-c", command, options=["--log-file", "logs/l"]))["log"]


def test_the_status_is_the_programs_when_nobody_reads_the_summary(lab):
    with lab.start(HEAPTALLY, "run", "sh", "-c", "read line; exit 7") as run:
        run.stderr.close()
        run.stdin.close()
        assert run.wait() == 7


@pytest.mark.parametrize("words", [["export", "-f", "malt", "-o"], ["export", "-f", "sqlite", "-o"],
                                   ["view", "--html"]])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_temporary_file(lab, words, ending):
    """A preloaded library raises the signal at the last moment at which each temporary file exists."""
    source = "".join(f"int {name} {{ return raise({ending:d}); }}"
                     for name in ("rename(const char *from, const char *to)", "sqlite3_close(void *base)"))
    interrupter = program(lab, source, "-shared", "-fPIC", output="interrupter.so")
    recording = lab.record("true")
    (out := lab.path / "out").mkdir()
    lab.heaptally(*words, out / "result", recording.path, status=128 + ending,
                  env={"TMPDIR": out, "LD_PRELOAD": interrupter, "ASAN_OPTIONS": "verify_asan_link_order=0"},
                  preexec_fn=lambda: signal.signal(ending, signal.SIG_DFL))
    assert not os.listdir(out)


def test_odd_bytes_in_names_give_valid_text_in_every_output(lab):
    odd = os.fsdecode(b"caf\xe9\x01\xef\xbf\xbf\xed\xa0\x80")
    source = """#include <heaptally.h>
        int main(int count, char **words) {
            pthread_setname_np(pthread_self(), words[1]);
            heaptally_enter_context(words[1]);
            CHECK(malloc(100000));
            heaptally_mark(words[1]);
        }"""
    recording = lab.record(program(lab, source, name=f"{odd}/{odd}.c", output=f"{odd}/{odd}"), odd,
                           options=["--log", "--leaks"])

    def text(*words, status=0):
        decoded = lab.heaptally(*words, text=False, status=status).stdout.decode()
        assert not set(decoded) & set("\x01\uffff"), words
        return decoded

    formats = [line.split()[0] for line in text("export", "-f", "list").splitlines()]
    texts = {name: text("export", recording.path, "--lines", "-f", name)
             for name in formats if name not in ("sqlite", "pprof")}
    assert "caf\\xe9" in texts["svg"] and minidom.parseString(texts["svg"])
    for name in ("speedscope", "chrome", "dhat", "malt"):
        assert json.loads(texts[name])
    assert minidom.parseString(text("check", recording.path, "--max", "peak=1", "--junit", "-", status=1))
    assert json.loads(text("report", recording.path, "--json"))
    for words in (["report", recording.path, "--show", SECTIONS], ["diff", recording.path, recording.path],
                  ["log", "1.tlog", "--stacks"], ["log", "1.tlog", "--json"]):
        assert text(*words)
    assert "\uffff" not in lab.heaptally("view", recording.path, "--html", "-", text=False).stdout.decode()

    pprof = lab.heaptally("export", recording.path, "-f", "pprof", text=False).stdout
    assert b"caf\xe9" not in subprocess.run(["gunzip"], input=pprof, capture_output=True, check=True).stdout
    lab.heaptally("export", recording.path, "-f", "sqlite", "-o", "p.db")
    assert "caf\\xe9" in "".join(sqlite3.connect(lab.path / "p.db").iterdump())
