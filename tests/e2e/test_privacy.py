"""What files hold: never the environment or memory, and with --redact nothing of who or where."""
import base64
import gzip
import re
import socket
import zlib

import pytest

from chunks import chunks_of
from harness import BUILD, Lab, Recording
from serving import all_trackers, notes

#: Every text that has to go contains one of these. The folder has a space, at which a path may seem to end.
FOLDER = "whereabouts of whoever"
PRIVATE = re.compile(rb"whereabouts|whoever|argument-|datafile|peername|pytest-of")
SOURCE = r"""#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <vector>
static char global[64];
static void *volatile kept;
__attribute__((noinline)) static void site_vector() { kept = new std::vector<char>(1 << 20, 1); }
int main(int count, char **words) {
    char *copy = strdup(getenv("PASSWORD"));
    copy[0] = 'X';
    strcpy(global, copy);
    site_vector();
    int file = open(words[1], O_RDWR | O_CREAT, 0600);
    if (ftruncate(file, 4096)) return 1;
    *(void **)mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0) = malloc(77);
    sockaddr_un name = { AF_UNIX, "peername" };
    unlink(name.sun_path);
    return bind(socket(AF_UNIX, SOCK_STREAM, 0), (sockaddr *)&name, sizeof name);
}"""


@pytest.fixture(scope="module")
def home(module_lab):
    lab = Lab(module_lab.write(f"{FOLDER}/rules", f"leak:/{FOLDER}/*\n").parent)
    lab.build("program.cpp", source=SOURCE)
    lab.build("lonely.c", "-static", source="int main(void) {}")
    return lab


def record(lab, *options):
    script = 'cp program gone; "$PWD/gone" "$PWD/datafile" argument-1; rm gone; "$PWD/lonely" argument-2'
    return lab.record("sh", "-c", script, "argument-0", env={"PASSWORD": "=swordfish"}, options=[
        "--track", all_trackers(lab), "--leaks", "--suppressions", "rules", "--log", *options])


@pytest.fixture(scope="module")
def plain(home):
    return record(home)


@pytest.fixture(scope="module")
def redacted(home):
    return record(home, "--redact")


def contents(path):
    return b"".join(plain for _, plain in chunks_of(path))


def assert_redacted(data):
    assert not PRIVATE.search(data), data[max(PRIVATE.search(data).start() - 80, 0):][:200]
    host = socket.gethostname().encode()
    assert len(host) < 8 or host not in data  # A short name could be there by chance.


def test_neither_the_environment_nor_memory_is_stored(plain):
    for path in plain.path, plain.path.with_suffix(".tlog"):
        assert b"swordfish" not in contents(path) and b"PASSWORD" not in contents(path)
        assert {b"whoever", b"argument-", b"datafile", b"peername"} <= set(PRIVATE.findall(contents(path)))


def test_a_redacted_profile_and_log_hold_no_arguments_hosts_or_paths(home, redacted):
    log = redacted.path.with_suffix(".tlog")
    assert_redacted(contents(redacted.path) + contents(log))
    assert redacted.report["command"] in ("dash", "bash", "lonely") and redacted.report["host"] == ""
    assert "gone" in [process["command"] for process in redacted.report["processes"]]
    assert "site_vector" in home.heaptally("log", log).stdout
    assert {"static", "redacted"} <= notes(redacted)


def test_a_checkpoint_is_redacted_too(home):
    script = f'"{BUILD}/bin/heaptally" ctl $$ snapshot && cp 0.tally checkpoint'
    home.heaptally("run", "-o", "0.tally", "sh", "-c", script, "argument-0", env={"HEAPTALLY_REDACT": 1})
    assert_redacted(contents(home.path / "checkpoint"))


def test_periodic_pprof_files_are_redacted_too(home):
    (home.path / "series").mkdir()
    home.record(home.path / "program", "datafile", env={"PASSWORD": "x"},
                options=["--redact", "--pprof-dir", "series"])
    files = list((home.path / "series").iterdir())
    assert files
    for path in files:
        assert_redacted(path.name.encode() + gzip.decompress(path.read_bytes()))


def test_symbolize_redacts_a_profile_and_keeps_its_figures_and_owners(home, plain):
    home.heaptally("symbolize", plain.path, "--redact", "-o", "shared.tally")
    shared = Recording(home, home.path / "shared.tally")
    assert_redacted(contents(shared.path))
    # The suppression that names the folder has gone, so the copy of the password shows as lost.
    assert shared.report["heap"] == {**plain.report["heap"], "lost": len("=swordfish\0"), "lost_blocks": 1}
    assert shared.folded("bytes", "--fold-wrappers") == plain.folded("bytes", "--fold-wrappers")


def test_a_script_keeps_its_owners_and_its_path_is_removed(home):
    script = home.write("script.py", "import json\njson.loads('[%s1]' % ('1.5,' * 9999))")
    recording = home.record("/usr/bin/python3", script)
    owners = recording.folded("bytes", "--fold-wrappers")
    assert recording.folded("bytes", "--fold-wrappers", "--redact") == owners
    assert_redacted(recording.text("--json", "--redact").encode())


def test_notes_lose_their_paths(home):
    home.build("changed.c", source="#include <stdlib.h>\nint main(void) { return !malloc(1); }")
    recording = home.record("./changed")
    (home.path / "changed").unlink()
    home.heaptally("symbolize", recording.path, "--debug-dir", home.path, "--redact")
    assert_redacted(contents(recording.path))


def test_every_report_and_export_can_be_redacted(home, plain):
    usage = " ".join(home.heaptally("report", "--help").stdout.split())
    sections = re.search(r"sections: (.*?) \(may", usage)[1]
    name, log = plain.path.name, plain.path.with_suffix(".tlog").name
    for words in (["report", name, "--show", sections.replace(" ", "")], ["report", name, "--json"],
                  ["diff", name, name], ["log", log, "--json", "--stacks"]):
        assert_redacted(home.heaptally(*words, "--redact").stdout.encode())
    for row in home.heaptally("export", "--format", "list").stdout.splitlines():
        home.heaptally("export", name, "--redact", "--lines", "--format", row.split()[0], "-o", "out")
        data = (home.path / "out").read_bytes()
        assert_redacted(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data)


def test_the_page_can_be_redacted(home, plain):
    if "HEAPTALLY_WEB:BOOL=ON" not in (BUILD / "CMakeCache.txt").read_text():
        pytest.skip("this build has no web view")
    home.heaptally("view", plain.path, "--redact", "--html", "page.html")
    page = (home.path / "page.html").read_text()
    lines = page.split('id="answers">\n')[1].split("</script>")[0].splitlines()
    answers = b"".join(zlib.decompress(base64.b64decode(line.split()[1] + "==")) for line in lines)
    assert b"site_vector" in answers
    assert_redacted(answers)
