"""--pprof-dir, read by `go tool pprof`."""
import re
import socket

import pytest

from harness import HEAPTALLY, MIB, need
from serving import notes, serve, wait_for

OFTEN = ["--pprof-dir", "series", "--pprof-every", "100ms"]


def files(lab):
    return sorted((lab.path / "series").glob("*.pb.gz"))


def next_file(lab):
    """One that was drawn after this call: the next may have been under way."""
    count = len(files(lab))
    wait_for(lambda: len(files(lab)) > count + 1)
    return files(lab)[-1]


def pprof(lab, *arguments):
    need("go")
    result = lab.run("go", "tool", "pprof", *arguments)
    assert not result.stderr
    return result.stdout


def figures(lab, path, kind):
    table = pprof(lab, "-top", "-unit=B", "-nodefraction=0", f"-sample_index={kind}", path)
    return {name: int(flat) for flat, name in re.findall(r"^ *(\d+)B? .*% +(\w+)$", table, re.MULTILINE)}


def labels(lab, path):
    return dict(re.findall(r"(\w+): Total.*\n.*100%\): (.*)", pprof(lab, "-tags", "-alloc_space", path)))


def test_each_file_has_what_is_in_use_and_all_that_was_allocated(lab):
    with serve(lab, *OFTEN) as server:
        server.ask("login", "search", "search")
        early = next_file(lab)
        server.ask("login", "flush")
        late = next_file(lab)
        assert server.finish().report["complete"]
    held = [figures(lab, path, "inuse_space") for path in (early, late)]
    assert [(each["load_tables"], each["handle_login"], each.get("handle_search")) for each in held] == [
        (8 * MIB, 1000, 400), (8 * MIB, 2000, None)]
    assert figures(lab, late, "alloc_space")["handle_search"] == 200_400
    assert labels(lab, late) == {"host": socket.gethostname(), "service": "server"}
    assert re.fullmatch(rf"server\.[-\w]+\.{server.pid}\.\d{{8}}T\d{{6}}\.\d{{6}}Z\.pb\.gz", late.name)
    times = [re.search(r"^Time: .*", pprof(lab, "-raw", path), re.MULTILINE)[0] for path in (early, late)]
    assert times[0] < times[1]


def test_what_an_ended_child_left_is_not_in_use(lab):
    script = '"$0" 5 </dev/null >/dev/null; "$0" 1'
    with lab.start(HEAPTALLY, "run", "-q", *OFTEN, "--", "sh", "-c", script, lab.build("jobs/rank.c")) as run:
        run.stdout.readline()
        path = next_file(lab)
        run.communicate()
    assert [figures(lab, path, kind)["grid"] for kind in ("inuse_space", "alloc_space")] == [MIB, 6 * MIB]


def test_a_short_run_leaves_one_file_with_the_given_labels(lab):
    given = {"service": "../check out", "host": "h1", "zone": "a=b"}
    options = [f"--pprof-label={key}={value}" for key, value in given.items()]
    lab.record(lab.build("jobs/rank.c"), 3, options=["--pprof-dir", "series", *options], input="")
    path, = files(lab)
    assert path.name.startswith("___check_out.h1.") and labels(lab, path) == given
    assert figures(lab, path, "alloc_space")["grid"] == 3 * MIB


def test_only_its_own_older_files_are_removed(lab):
    foreign = lab.write("series/another.pb.gz", "")
    seen = set()
    with serve(lab, *OFTEN, "--pprof-keep", 2) as server:
        wait_for(lambda: seen.update(files(lab)) or len(seen) > 4)
        server.finish()
    assert len(list(foreign.parent.iterdir())) == 3 and files(lab)[0] == foreign
    assert files(lab)[-1] > max(seen)


def test_files_that_cannot_be_written_spoil_nothing_and_are_noted(lab):
    with serve(lab, *OFTEN) as server:
        (lab.path / "series").rename(lab.path / "moved")
        recording = server.finish()
    assert "pprof_gaps" in notes(recording) and recording.total("load_tables") == 8 * MIB


@pytest.mark.parametrize("options, cause", [
    ("--pprof-every 1s", "need --pprof-dir"),
    ("--pprof-dir a --pprof-every 1ms", "at least 100 ms"),
    ("--pprof-dir a --pprof-label service", "not KEY=VALUE"),
    ("--pprof-dir a --pprof-label a=1 --pprof-label a=2", "given twice"),
    ("--pprof-dir a --track file", "must name memory"),
    ("--pprof-dir a --pages", "cannot go with --pprof-dir"),
    ("--pprof-dir a/b", "cannot make a/b"),
    ("--pprof-dir /dev/null", "cannot write in /dev/null"),
])
def test_what_cannot_work_is_refused_before_the_program_runs(lab, options, cause):
    result = lab.heaptally("run", *options.split(), "--", "echo", "ran", status=125)
    assert cause in result.stderr and not result.stdout
