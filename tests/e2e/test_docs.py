"""The manual's commands work as shown, and its links lead somewhere."""
import contextlib
import os
import re
import shutil

import pytest

from harness import BUILD, HEAPTALLY, ROOT, TIME_LIMIT_S
from jobs import AS_ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
SHOWN = re.compile(r"^    (?:\w*\$ +)?(?:build/bin/)?((?:[A-Z_]+=\S+ )*"
                   r"(?:heaptally|heaptrack|malt|sp-rtrace|gcc|g\+\+|cc|mpirun)(?!\w).*?)"
                   r"(?: +#.*)?$", re.MULTILINE)
# These need a server, an installation or a program that the page only imagines. Their options are checked
# here, and the tests of their topics run them.
IMAGINED = re.compile(r"--debuginfod|/mnt/|/usr/local/|flamegraph|hold_julia|java ")
SERVES = re.compile(r"(heaptally |malt-web)view(?!.* --html)")
STAND_INS = "app consumer job long_job producer program server solver tests worker".split()
SHOWN_PID = "4120"
# The files that commands read, and how to make each from the stand-in or its profile.
INPUTS = {
    "app.4120.tlog": "heaptally run -q -o /dev/null --log-file app.4120.tlog -- ./worker",
    "core.4120": "gcore 4120",
    "jeprof.4120.0.f.heap": "LD_PRELOAD=libjemalloc.so.2 MALLOC_CONF=prof:true,prof_final:true,"
                            "lg_prof_sample:0 ./worker && mv jeprof.*.heap jeprof.4120.0.f.heap",
    "malt-program-4120.json": "heaptally export 1.tally --format malt -o malt-program-4120.json",
    "massif.out.4120": "heaptally export 1.tally --format massif -o massif.out.4120",
    "4120-0.rtrace": "heaptally export 1.tally --format rtrace -o trace/4120-0.rtrace",
    "make ": "echo 'all: ; ./worker' > Makefile",
    "app.js": "echo 'Buffer.alloc(1 << 20)' > app.js",
}
OPEN_MPI = {**AS_ROOT, "OMPI_MCA_rmaps_base_oversubscribe": "1",
            "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe"}


def commands(page):
    return SHOWN.findall(page.read_text())


def each_page(keep=lambda page: True):
    return pytest.mark.parametrize("page", list(filter(keep, PAGES)), ids=lambda page: page.stem)


class Reader:
    """Types a page's commands into a shell, with real ids in place of those that the page shows."""

    def __init__(self, lab, running):
        self.lab, self.running, self.ids = lab, running, {}
        folders = [HEAPTALLY.parent, BUILD / "compat/bin", lab.path, os.environ["PATH"]]
        self.variables = {"PATH": ":".join(map(str, folders)), "CPATH": ROOT / "include", "BROWSER": "true",
                          "PYTHONPATH": ROOT / "languages/python", **OPEN_MPI}

    def adapt(self, text):
        for shown, real in self.ids.items():
            text = text.replace(shown, real)
        return re.sub(r"(?<=\d)s\b", "ms", text)

    def run(self, command, status=0):
        self.lab.run("bash", "-o", "pipefail", "-c", self.adapt(command), env=self.variables, status=status)

    def start(self, command, **variables):
        return self.lab.start("bash", "-c", f"exec {self.adapt(command)}", env=self.variables | variables)

    def keep_running(self, command, shown_id):
        process = self.running.enter_context(self.start(command, STAND_IN_KEEPS_RUNNING="1"))
        self.running.callback(process.communicate, timeout=TIME_LIMIT_S)
        assert process.stdout.readline() == "ready\n"
        self.ids[shown_id] = str(process.pid)

    def serve(self, command):
        with self.start(f"{command} --port 0 2>&1") as server:
            assert any("http://127.0.0.1:" in line for line in server.stdout), command


@each_page(lambda page: not all(map(IMAGINED.search, commands(page))))
def test_commands_run(lab, page):
    program = lab.build("docs/stand_in.c")
    for name in STAND_INS:
        os.link(program, lab.path / name)
    shutil.copy(ROOT / "tests/programs/docs/stand_in.c", lab.path / "app.c")
    shutil.copy(ROOT / "LICENSE", lab.path / "big.txt")
    (lab.path / "examples").symlink_to(ROOT / "examples")
    (lab.path / "build/debug").mkdir(parents=True)
    (lab.path / "trace").mkdir()
    recording = lab.record("./worker", options=["--leaks"])
    runnable = [command for command in commands(page) if not IMAGINED.search(command)]

    with contextlib.ExitStack() as running:
        reader = Reader(lab, running)
        reader.keep_running("./server", SHOWN_PID)
        for name in set(re.findall(r"(?<= )[\w.]+\.tally", page.read_text())):
            shutil.copy(recording.path, lab.path / reader.adapt(name))

        inputs = dict(INPUTS)
        for command in runnable:
            for name in [name for name in inputs if name in command]:
                reader.run(inputs.pop(name))
            if command.endswith("&"):
                reader.keep_running(command[:-1], "$!")
            elif SERVES.search(command):
                reader.serve(command)
            else:
                # A budget that is shown to fail does so.
                reader.run(command, status=int(f"{command}\n    FAIL" in page.read_text()))


@each_page(lambda page: any("heaptally " in command for command in commands(page)))
def test_options_exist(lab, page):
    for command in commands(page):
        if found := re.search(r"heaptally ([a-z][-a-z]*)(.*?)(?: -- | \||\)|$)", command):
            listed = set(re.findall(r"--[-a-z]+", lab.heaptally(found[1], "--help").stdout))
            assert set(re.findall(r"(?<= )--[-a-z]+", found[2])) <= listed, command


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^-\w ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page()
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []
