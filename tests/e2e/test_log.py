"""The event log, and the profile's windows against a plain replay of it."""
import collections
import json
import random
import re

import pytest

from serving import notes, serve, wait_for

NEVER = float("inf")


def log_of(recording):
    return recording.path.with_suffix(".tlog")


def events(lab, path, *options):
    return [json.loads(line) for line in lab.heaptally("log", path, "--json", *options).stdout.splitlines()]


def replay(log):
    """Return the blocks, each with the indexes of its birth and death, and the index of every moment."""
    blocks, live, resized, moments, uses = [], {}, {}, {}, collections.Counter()
    for index, event in enumerate(log):
        key = event.get("pid"), event.get("id")
        if event["event"] == "alloc":
            assert key not in live
            live[key] = {**event, "born": index, "died": NEVER}
            blocks.append(live[key])
        elif event["event"] == "free" and not event.get("stray"):
            resized[event["tid"]] = live.pop(key)
            resized[event["tid"]]["died"] = index
        elif event["event"] == "restore":
            live[key] = resized[event["tid"]]
            live[key]["died"] = NEVER
        elif event["event"] == "end":
            for block in live.values():
                if block["pid"] == event["pid"]:
                    block["died"] = index
        elif event["event"] == "mark":
            uses[event["text"]] += 1
            moments[f"{event['text']}#{uses[event['text']]}"] = index
    return blocks, moments


def expected(blocks, metric, start, end, context, by_stack):
    sums = collections.Counter()
    for block in blocks:
        inside = not context or context in block.get("context", "").split("/")
        if start < block["born"] < end and inside and (metric != "live" or block["died"] > end):
            stack = tuple(frame["function"] for frame in block["stack"]) if by_stack else ()
            sums[stack] += 1 if metric == "calls" else block["size"]
    return dict(+sums)


@pytest.mark.parametrize("seed, options", [
    (1, []), (2, ["--log-free-stacks"]), (3, ["--time-unit", "calls"]), (4, ["--max-stacks", "1000"]),
])
def test_windows_equal_a_replay_of_the_log(lab, seed, options):
    recording = lab.record(lab.build("moments/shuffle.c"), seed, 9000, options=["--log", *options])
    blocks, moments = replay(events(lab, log_of(recording), "--stacks"))
    assert len(blocks) == recording.report["heap"]["calls"] > 3000 and len(moments) > 10
    is_merged = "merged_stacks" in notes(recording)
    assert is_merged == ("--max-stacks" in options)

    chance = random.Random(seed)
    for _ in range(25):
        start, end = sorted(chance.sample(sorted(moments), 2), key=moments.get)
        metric = chance.choice(["live", "live", "calls", "bytes"])
        context = chance.choice([None, None, "odd"])
        found = recording.folded(metric, "--from", start, "--to", end, *["--context", "odd"] * bool(context))
        found = dict(+collections.Counter({(): found.total()} if is_merged else found))
        assert found == expected(blocks, metric, moments[start], moments[end], context, not is_merged)

    if "calls" in options:
        births = [block["born"] for block in blocks]
        found = recording.folded("live", "--from", "1024", "--to", "2048")
        assert found == expected(blocks, "live", births[1024] - 0.5, births[2048] - 0.5, None, True)


@pytest.fixture
def logged(lab):
    program = lab.build(source=r"""
        #include <fcntl.h>
        #include <heaptally.h>
        #include <stdlib.h>
        void *volatile kept;
        __attribute__((noinline)) void *make(size_t size) { return kept = malloc(size); }
        __attribute__((noinline)) void drop(void *block) { free(block); }
        int main(void) {
            drop(make(10));
            heaptally_mark("one\033[2J");
            heaptally_mark("two");
            heaptally_enter_context("job");
            drop(realloc(make(20), 3000));
            heaptally_leave_context();
            close(open("/dev/null", O_RDONLY));
            heaptally_mark("two");
            make(40);
        }""")
    return log_of(lab.record(program, options=["--log-free-stacks", "--track", "memory,file"]))


def test_log_has_arguments_stacks_and_escaped_names(lab, logged):
    text = lab.heaptally("log", logged).stdout
    assert "\033" not in text
    for pattern in (r"alloc +(0x\w+) 20 malloc \[job\] +make .*\n.*free +\1 by realloc +main .*\n"
                    r".*alloc +(0x\w+) 3000 realloc of \1 .*\n.*free +\2 +drop",
                    r'alloc +fd (\d+) open "/dev/null.*" +main .*\n.*free +fd \1 +main'):
        assert re.search(pattern, text), text
    times = [float(line.split()[0]) for line in text.splitlines()]
    assert times == sorted(times)


@pytest.mark.parametrize("options, sizes, free_count", [
    (["--from", "two", "--to", "two", "--resource", "memory"], [20, 3000], 2),
    (["--from", "two#2"], [40], 0),
    (["--context", "job"], [20, 3000], 2),
    (["--focus", "make", "--max-size", "20"], [10, 20], 2),
    (["--min-size", "1K"], [3000], 1),
    (["--resource", "fd"], [1], 1),
    (["--from", "1h"], [], 0),
])
def test_log_filters(lab, logged, options, sizes, free_count):
    found = events(lab, logged, *options)
    assert [event["size"] for event in found if event["event"] == "alloc"] == sizes
    assert sum(event["event"] == "free" for event in found) == free_count


def test_cut_or_damaged_log_gives_its_start_and_says_so(lab):
    recording = lab.record(lab.build("moments/shuffle.c"), 5, 6000, options=["--log-limit", "200K"])
    data = log_of(recording).read_bytes()

    def read(path):
        result = lab.heaptally("log", path)
        return [line for line in result.stdout.splitlines() if " start " not in line], result.stderr

    whole, warning = read(log_of(recording))
    assert not warning
    chance, lengths = random.Random(1), set()
    for place in [12, len(data) - 1, *chance.sample(range(12, len(data)), 10)]:
        for broken in (data[:place], data[:place] + bytes([data[place] ^ 0x41]) + data[place + 1:]):
            found, warning = read(lab.write("broken.tlog", broken))
            assert "does not hold the whole run" in warning and found == whole[:len(found)]
            lengths.add(len(found))
    assert len(lengths) > 2


def test_log_of_a_running_program_has_names(lab):
    with serve(lab, "--log") as server:
        server.ask("login")
        wait_for(lambda: "handle_login  server.c" in lab.heaptally("log", "server.tlog").stdout)
        server.finish()


def test_log_is_small_and_keeps_to_its_limit(lab):
    script = "import json; [json.loads(json.dumps({i: [i] * 9 for i in range(3000)})) for _ in range(10)]"
    command, env = ["/usr/bin/python3", "-c", script], {"PYTHONMALLOC": "malloc"}
    whole = lab.record(*command, options=["--log"], env=env)
    assert log_of(whole).stat().st_size < 4 * 1.9 * whole.report["heap"]["calls"]

    capped = lab.record(*command, options=["--log-limit", "64K"], env=env)
    assert "log" in notes(capped) and capped.report["complete"]
    assert log_of(capped).stat().st_size < log_of(whole).stat().st_size / 2
    assert "size limit" in lab.heaptally("log", log_of(capped), "--min-size", "1G").stderr


def test_log_refuses_other_files(lab):
    recording = lab.record("true")
    assert "is a profile" in lab.heaptally("log", recording.path, status=2).stderr
    assert "not a log" in lab.heaptally("log", lab.write("empty", ""), status=2).stderr
