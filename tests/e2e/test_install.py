"""An installation, moved to another folder, and its packages."""
import json
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, ROOT, need

NOBODY = 65534
USER = '#include <heaptally.h>\nint main(void) { heaptally_mark("here"); }\n'
BROWSER = ["chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
           "--disable-background-networking", "--disable-component-update", "--virtual-time-budget=20000",
           "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
           *["--no-sandbox"] * (os.geteuid() == 0)]


@pytest.fixture
def outside():
    """A folder that every user can reach and write in."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        yield Path(folder)


@pytest.fixture
def prefix(lab, outside):
    lab.run("cmake", "--install", BUILD, "--prefix", outside / "first")
    return Path(shutil.move(outside / "first", outside / "moved"))


def as_ordinary_user(home):
    user = dict(user=NOBODY, group=NOBODY, extra_groups=[]) if os.geteuid() == 0 else {}
    return dict(cwd=home, env={"HOME": home, "XDG_CACHE_HOME": None}, **user)


def profile_a_pipeline(lab, heaptally, home):
    options = as_ordinary_user(home)
    assert lab.run(heaptally, "run", "--", "sh", "-c", "seq 9 | sort -r | tail -n 1",
                   **options).stdout == "1\n"
    report = json.loads(lab.run(heaptally, "report", "--json", **options).stdout)
    assert [process["recorded"] for process in report["processes"]] == [True] * 4


def open_the_web_view(lab, heaptally, home):
    need("chromium")
    with lab.start(heaptally, "view", "--no-open", **as_ordinary_user(home)) as server:
        page = lab.run(*BROWSER, f"--user-data-dir={lab.path}/browser", "--dump-dom",
                       server.stdout.readline().strip()).stdout
    assert 'aria-busy="false"' in page and "sort -r" in page


def test_a_moved_installation_works_for_an_ordinary_user(lab, outside, prefix):
    profile_a_pipeline(lab, prefix / "bin/heaptally", outside)
    lab.run(prefix / "bin/heaptally", "view", "--html", "page.html", **as_ordinary_user(outside))
    assert lab.run(prefix / "lib/heaptally/compat/bin/massif", "--help").stdout


def test_compatible_names_find_their_parts(lab, prefix):
    compat = prefix / "lib/heaptally/compat"
    lab.run("true", env={"LD_PRELOAD": compat / "lib/libmalt.so"})
    lab.run("true", env={"SP_RTRACE_READY": 1, "SP_RTRACE_START": 1, "LD_PRELOAD":
                         f"{compat}/lib/libsp-rtrace-main.so:{compat}/lib/sp-rtrace/libsp-rtrace-memory.so"})
    assert sorted(path.suffix for path in lab.path.iterdir()) == [".json", ".rtrace"]
    config = lab.write("config", "[module]\nname = pool\n")
    assert lab.run(compat / "bin/rtrace-module-gen", "-c", config, input="<$module.name>").stdout == "pool"
    assert [path.name for path in (prefix / "bin").iterdir()] == ["heaptally"]


def test_pkg_config_and_cmake_find_the_header(lab, prefix):
    flags = lab.run("pkg-config", "--cflags", "heaptally",
                    env={"PKG_CONFIG_PATH": prefix / "share/pkgconfig"})
    lab.run("gcc", lab.write("user.c", USER), *flags.stdout.split())
    lab.write("CMakeLists.txt", """cmake_minimum_required(VERSION 3.21)
        project(user C)
        find_package(heaptally 0.1 REQUIRED)
        add_executable(user user.c)
        target_link_libraries(user heaptally::heaptally)""")
    lab.run("cmake", "-G", "Ninja", "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}")
    lab.run("cmake", "--build", "out")
    assert [mark["name"] for mark in lab.record("out/user").report["marks"]] == ["here"]


def test_every_command_has_a_manual_page_with_its_options(lab, prefix):
    need("man")
    heaptally = prefix / "bin/heaptally"
    listing = lab.run(heaptally, "--help").stdout.split("Commands:")[1].split("\n\n")[0]
    commands = re.findall(r"^  ([-a-z]+)", listing, re.MULTILINE)
    names = ["heaptally", *(f"heaptally-{command}" for command in commands)]
    # With no MANPATH, man looks beside each folder of PATH.
    pages = lab.run("man", "--warnings", *names,
                    env={"MANPATH": None, "PATH": f"{heaptally.parent}:{os.environ['PATH']}"})
    options = re.findall(r"--[-a-z]+", lab.run(heaptally, "help", "run").stdout)
    assert "merge" in commands and not pages.stderr
    assert "--sample" in options and [option for option in options if option not in pages.stdout] == []
    assert lab.run(heaptally, "--version").stdout.strip() in pages.stdout


def package(lab, kind, pattern):
    lab.run("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", kind, "-B", lab.path)
    path, = lab.path.glob(pattern)
    return path


def from_the_deb(lab, folder):
    """Unpacked only, so that the system stays as it is."""
    need("dpkg-shlibdeps", "apt-get")
    deb = package(lab, "DEB", "*.deb")
    assert "Inst heaptally" in lab.run("apt-get", "install", "--simulate", "--reinstall", deb).stdout
    lab.run("dpkg-deb", "-x", deb, folder)
    return folder / "usr"


def from_the_tarball(lab, folder):
    folder.mkdir()
    lab.run("tar", "-xf", package(lab, "TGZ", "*.tar.gz"), "--strip-components=1", "-C", folder)
    return folder


def from_a_git_url(lab, folder):
    """Builds what is committed, as the manual says for other systems."""
    need("git", "npm")
    if not (ROOT / ".git").exists():
        pytest.skip("needs a checkout")
    lab.run("git", "clone", ROOT.as_uri(), "clone")
    for words in (["--preset", "default"], ["--build", "build"], ["--install", "build", "--prefix", folder]):
        lab.run("cmake", *words, cwd=lab.path / "clone", timeout=1800)
    shutil.rmtree(lab.path / "clone")
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("obtain", [from_the_deb, from_the_tarball, from_a_git_url])
def test_it_works_for_an_ordinary_user(lab, outside, obtain):
    heaptally = obtain(lab, outside / "installed") / "bin/heaptally"
    assert "broken" not in lab.run(heaptally, "doctor", **as_ordinary_user(outside)).stdout
    profile_a_pipeline(lab, heaptally, outside)
    open_the_web_view(lab, heaptally, outside)


def test_doctor_finds_a_missing_agent(lab, prefix):
    healthy = lab.run(prefix / "bin/heaptally", "doctor").stdout
    assert healthy.startswith("ok       agent") and "broken" not in healthy
    (prefix / "lib/heaptally/libheaptally.so").unlink()
    assert "broken   agent        cannot find" in lab.run(prefix / "bin/heaptally", "doctor", status=1).stdout


def test_doctor_finds_an_agent_that_does_not_load(lab, prefix):
    (prefix / "lib/heaptally/libheaptally.so").write_text("damaged")
    result = lab.run(prefix / "bin/heaptally", "doctor", status=1)
    assert re.search("^broken +trial .*cannot be preloaded", result.stdout, re.MULTILINE)
