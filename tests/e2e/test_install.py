"""An installation, moved to another folder, and its packages."""
import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, need

NOBODY = 65534
USER = '#include <heaptally.h>\nint main(void) { heaptally_mark("here"); }\n'


@pytest.fixture
def prefix(lab):
    """Where every user can reach it."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        lab.run("cmake", "--install", BUILD, "--prefix", f"{folder}/first")
        yield Path(shutil.move(f"{folder}/first", f"{folder}/moved"))


def profile_a_pipeline(lab, prefix):
    user = dict(user=NOBODY, group=NOBODY, extra_groups=[]) if os.geteuid() == 0 else {}
    options = dict(cwd=prefix.parent, env={"XDG_CACHE_HOME": prefix.parent / "cache"}, **user)
    heaptally = prefix / "bin/heaptally"
    assert lab.run(heaptally, "run", "--", "sh", "-c", "seq 9 | sort -r | tail -n 1",
                   **options).stdout == "1\n"
    report = json.loads(lab.run(heaptally, "report", "--json", **options).stdout)
    assert [process["recorded"] for process in report["processes"]] == [True] * 4
    lab.run(heaptally, "view", "--html", "page.html", **options)


def test_a_moved_installation_works_for_an_ordinary_user(lab, prefix):
    profile_a_pipeline(lab, prefix)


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


def test_manual_pages_and_completions_know_the_options(lab, prefix):
    need("man", "zsh", "fish")
    share = prefix / "share"
    pages = lab.run("man", "--warnings", "-l", *(share / "man/man1").iterdir())
    assert "--sample BYTES" in pages.stdout and not pages.stderr
    bash = f"""source {share}/bash-completion/completions/heaptally
        COMP_WORDS=(heaptally run --sam) COMP_CWORD=2; _heaptally; echo "${{COMPREPLY[@]}}" """
    assert lab.run("bash", "-c", bash).stdout == "--sample\n"
    fish = f"source {share}/fish/vendor_completions.d/heaptally.fish; complete -C 'heaptally run --sam'"
    assert lab.run("fish", "-N", "-c", fish).stdout.startswith("--sample\t")
    zsh = f"""_arguments() {{ print -l -- "$@" }}; words=(heaptally run --sam); CURRENT=3
        source {share}/zsh/vendor-completions/_heaptally"""
    assert "\n--sample=[record one block" in lab.run("zsh", "-f", "-c", zsh).stdout


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["DEB", "TGZ"])
def test_packages_work_for_an_ordinary_user(lab, prefix, kind):
    lab.run("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", kind, "-B", lab.path)
    shutil.rmtree(prefix)
    prefix.mkdir()
    if kind == "DEB":
        lab.run("dpkg-deb", "-x", *lab.path.glob("*.deb"), "unpacked")
        shutil.copytree(lab.path / "unpacked/usr", prefix, symlinks=True, dirs_exist_ok=True)
    else:
        lab.run("tar", "-xf", *lab.path.glob("*.tar.gz"), "--strip-components=1", "-C", prefix)
    profile_a_pipeline(lab, prefix)


def test_doctor_finds_a_missing_agent(lab, prefix):
    healthy = lab.run(prefix / "bin/heaptally", "doctor").stdout
    assert healthy.startswith("ok       agent") and "broken" not in healthy
    (prefix / "lib/heaptally/libheaptally.so").unlink()
    assert "broken   agent        cannot find" in lab.run(prefix / "bin/heaptally", "doctor", status=1).stdout
