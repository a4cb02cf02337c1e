"""The manual's commands work as shown, and its links lead somewhere."""
import os
import re
import shutil

import pytest

from harness import BUILD, HEAPTALLY, ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
SHOWN = re.compile(r"^    (?:\w*\$ +)?(?:build/bin/)?((?:[A-Z_]+=\S+ )*"
                   r"(?:heaptally|malt|sp-rtrace|gcc|cc|mpirun|srun)\b.*?)(?: +#.*)?$", re.MULTILINE)
# These wait for a user, or need a process, a file or a machine that the page only imagines. Their options
# are checked here, and the tests of their topics run them.
IMAGINED = re.compile(r"heaptally (ctl|attach|inspect|top|merge) |later.tally|"
                      r"view(?!.* --html)|&$|--from before$|mpirun|srun|"
                      r"ranks|--debuginfod|/mnt/|/usr/local/|flamegraph|Rscript|node |java |make |"
                      r"4120(-0.rtrace|.json|$)")
STAND_INS = "app consumer job long_job producer program server solver tests worker".split()


def commands(page):
    return SHOWN.findall(page.read_text())


def each_page(keep=lambda page: True):
    return pytest.mark.parametrize("page", list(filter(keep, PAGES)), ids=lambda page: page.stem)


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
    recording = lab.record("./worker", options=["--leaks", "--log-file", "app.4120.tlog"])
    for name in set(re.findall(r"(?<= )[\w.]+\.tally", page.read_text())):
        shutil.copy(recording.path, lab.path / name)

    folders = [HEAPTALLY.parent, BUILD / "compat/bin", lab.path, os.environ["PATH"]]
    variables = {"PATH": ":".join(map(str, folders)), "CPATH": ROOT / "include", "PYTHONPATH": ROOT / "languages/python"}
    for command in commands(page):
        if not IMAGINED.search(command):
            # A budget that is shown to fail does so.
            status = int(f"{command}\n    FAIL" in page.read_text())
            sooner = re.sub(r"(?<=\d)s\b", "ms", command)
            lab.run("bash", "-o", "pipefail", "-c", sooner, env=variables, status=status)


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
