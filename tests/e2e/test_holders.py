"""--holders: when the heap is read, and how every command shows the result."""
import json
import signal

import pytest

from harness import HEAPTALLY, MIB, Recording
from runtimes import notes

SERVER = r"""
#include <heaptally.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

struct entry { struct entry *next; char text[(1 << 16) - 8]; };
struct entry *cache, *recent;

__attribute__((noinline)) static void push(struct entry **list, int count)
{
    while (count--) {
        struct entry *entry = memset(malloc(sizeof *entry), 'x', sizeof *entry);
        entry->next = *list;
        *list = entry;
    }
}

__attribute__((noinline)) static void remember(int count) { push(&cache, count); }
__attribute__((noinline)) static void serve(int count) { push(&recent, count); }

static void clear(void)
{
    for (struct entry *next; cache; cache = next) {
        next = cache->next;
        free(cache);
    }
}

static void *wait_long(void *unused)
{
    struct epoll_event event;
    if (epoll_wait(epoll_create1(0), &event, 1, 100000) != 0)
        _exit(9);
    return unused;
}

int main(int count, char **words)
{
    const char *mode = count > 1 ? words[1] : "";
    serve(16);
    remember(32);
    if (!strcmp(mode, "snapshots")) {
        heaptally_snapshot("before");
        remember(128);
        heaptally_snapshot("after");
    } else if (!strcmp(mode, "idle")) {
        pthread_create(&(pthread_t){ 0 }, NULL, wait_long, NULL);
        write(1, "ready\n", 6);
        return read(0, &(char){ 0 }, 1) != 0;
    } else if (!strcmp(mode, "peak") || !strcmp(mode, "killed")) {
        remember(608);
        for (int i = 0; i < 300; i++, usleep(1000))
            free(*(void *volatile *)&(void *){ malloc(1) });
        if (*mode == 'k')
            raise(SIGKILL);
        clear();
    } else if (!strcmp(mode, "fork")) {
        if (!fork()) {
            remember(64);
            exit(0);
        }
        wait(NULL);
    }
    atexit(clear);
    if (!strcmp(mode, "exit"))
        exit(0);
}
"""


@pytest.fixture
def server(lab):
    return lab.build("server.c", "-O0", "-w", "-pthread", source=SERVER)


def record(lab, server, *arguments, **options):
    return lab.record(server, *arguments, options=["--holders"], **options)


def holders(recording, *options):
    return {holder["path"]: holder["retained"] / MIB for holder in recording.json(*options)["holders"]}


@pytest.mark.parametrize("mode", ["return", "exit"])
def test_the_end_is_read_before_exit_handlers(lab, server, mode):
    recording = record(lab, server, mode, quiet=False)
    assert holders(recording) == {"cache": 2, "recent": 1}
    assert "What keeps it alive at the end" in recording.stderr
    assert recording.total("remember", metric="unfreed") == 0
    assert set(recording.folded()) == set(lab.record(server, mode).folded())


def test_the_peak_is_shown_when_the_end_has_little(lab, server):
    recording = record(lab, server, "peak")
    assert 31 <= holders(recording, "--at", "peak")["cache"] <= 40
    assert "cache" not in holders(recording)
    assert "Holders near the peak" in recording.text("--show", "holders")


def test_a_killed_program_leaves_its_last_reading(lab, server):
    recording = record(lab, server, "killed", status=128 + signal.SIGKILL)
    assert holders(recording)["cache"] >= 31
    assert "not read at its end" in recording.report["heap_graph"]["limits"]
    checked = lab.heaptally("check", recording.path, "--max", "type@entry=1G", status=None)
    assert "cannot be checked" in checked.stdout


def test_a_child_counts_only_its_own_blocks(lab, server):
    recording = record(lab, server, "fork")
    assert holders(recording) == {"cache": 6, "recent": 1}
    child = recording.report["processes"][1]["pid"]
    assert holders(recording, "--process", str(child)) == {"cache": 4}


def test_growth_between_snapshots_names_the_holder(lab, server):
    recording = record(lab, server, "snapshots")
    finding = next(finding for finding in recording.report["findings"] if finding["kind"] == "holder_growth")
    assert "cache grew from 2.0 MiB at before to 10.0 MiB at after" in finding["text"]
    compare = "diff", recording.path, "--from", "before", "--to", "after"
    changes = json.loads(lab.heaptally(*compare, "--json").stdout)
    assert [(row["path"], row["change"]) for row in changes["holders"]] == [("cache", 8 * MIB)]
    assert [(row["name"], row["new_blocks"]) for row in changes["types"]] == [("entry", 176)]
    assert "Holders that grew" in lab.heaptally(*compare).stdout


def test_a_line_leads_back_to_its_holders(lab, server):
    recording = record(lab, server)
    assert holders(recording, "--focus", "serve") == {"recent": 1}
    text = recording.text("--show", "holders")
    assert "held by cache" in text[text.index("Who holds what each line allocated"):]


def test_budgets_on_a_type(lab, server):
    recording = record(lab, server, "snapshots")

    def check(*words, status):
        return lab.heaptally("check", recording.path, "--max", *words, status=status).stdout

    assert "within" in check("type@entry=11M", status=0)
    assert "cache" in check("type_blocks@entry=175", status=1)
    assert "within" in check("retained@entry=3M", "--at", "before", status=0)
    assert "no block had a type of that name" in check("type@entyr=0", status=0)
    assert "FAIL" in lab.heaptally("run", "-q", "--max", "type@entry=1M", "--", server, status=1).stderr
    plain = lab.record(server)
    assert "--holders" in lab.heaptally("check", plain.path, "--max", "type@entry=1G", status=2).stderr


def test_an_idle_server_is_read_without_noticing(lab, server):
    with lab.start(HEAPTALLY, "run", "-q", "--holders", "-o", "idle.tally", server, "idle") as run:
        assert run.stdout.readline() == "ready\n"
        lab.heaptally("ctl", run.pid, "snapshot", "idle")
        report = Recording(lab, lab.path / "idle.tally").json("--at", "idle")
        assert [holder["path"] for holder in report["holders"]] == ["cache", "recent"]
        run.stdin.close()
        assert run.wait() == 0


def test_it_goes_with_leaks_and_redaction_but_not_with_sampling(lab, server):
    recording = lab.record(server, options=["--holders", "--leaks", "--redact"])
    assert holders(recording)["cache"] == 2 and recording.report["leaks"]["reachable"]["bytes"] >= MIB
    assert str(lab.path) not in json.dumps(recording.report) and not notes(recording) - {"waited", "redacted"}
    assert "--sample" in lab.heaptally("run", "--holders", "--sample", "1M", server, status=None).stderr


def test_a_profile_without_holders_says_so(lab, server):
    recording = lab.record(server)
    assert "holders" not in recording.report
    assert "recorded with --holders" in recording.text("--show", "holders")


def test_a_budget_on_a_type_does_not_pass_a_peak_that_was_never_read(lab):
    source = """#include <stdlib.h>
        struct row { char text[3 << 20]; } *row;
        int main(void) { row = malloc(sizeof *row); free(row); row = NULL; }"""
    path = record(lab, lab.build("spike.c", "-O0", source=source)).path
    assert "3.0 MiB at its peak" in lab.heaptally("check", path, "--max", "type@row=1M", status=2).stdout
    lab.heaptally("check", path, "--max", "type@row=4M", status=0)
    lab.heaptally("check", path, "--max", "type@row=1M", "--at", "end", status=0)


@pytest.mark.slow
def test_a_heap_too_large_to_follow_keeps_its_profile(lab):
    source = """#include <stdlib.h>
        void **last;
        int main(void) { for (void **block; (block = malloc(48)); last = block) *block = last; return 3; }"""
    lab.run("sh", "-c", 'ulimit -v 400000; exec "$@"', "sh", HEAPTALLY, "run", "--holders", "-o",
            "full.tally", lab.build("fill.c", "-O0", source=source), status=3)
    recording = Recording(lab, lab.path / "full.tally")
    assert recording.total("main", metric="peak") > 200 * MIB
    assert "too little memory" in recording.text()
    assert holders(recording, "--at", "peak")["last"] > 4
