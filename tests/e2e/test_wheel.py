"""The wheel, the portable tarball and the conda package, and pip's build from a git URL."""
import io
import json
import os
import re
import sys
import tarfile
import zipfile

import pytest

from harness import BUILD, MIB, PROGRAMS, ROOT, need
from runtimes import CONDA, conda

pytestmark = [pytest.mark.slow, pytest.mark.unsanitized("it makes builds of its own")]

BUILD_LIMIT_S = 3600
PACKAGES = BUILD / "packages"
GLIBC = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|util))\.so\.\d+")
# Runs as root in another Debian, with the files on its standard input.
AS_NOBODY = """
    set -e
    dpkg -s python3-venv >/dev/null || { apt-get update && apt-get install -y python3-venv; } >&2 </dev/null
    home=$(mktemp -d)
    trap 'rm -rf "$home"' EXIT
    cd "$home" && tar -x && chown -R 65534:65534 .
    setpriv --reuid=65534 --regid=65534 --clear-groups env -i PATH=/usr/bin:/bin "HOME=$home" \\
        python3 use_portable.py
"""


def make_packages(lab, *words):
    need("patchelf")
    conda("package", "python")
    lab.run(ROOT / "packaging/portable", *words, env={"HEAPTALLY_BUILD": BUILD, "HEAPTALLY_CONDA": CONDA},
            timeout=BUILD_LIMIT_S)


@pytest.fixture(scope="module")
def packages(module_lab):
    """The wheel and the tarball."""
    make_packages(module_lab)
    wheel, = PACKAGES.glob("*-manylinux_2_28_*.whl")
    return wheel, max(PACKAGES.glob("*.tar.gz"), key=os.path.getmtime)


@pytest.mark.parametrize("suite", ["bullseye", "sid"])
def test_an_ordinary_user_installs_records_and_views(lab, packages, suite):
    if os.geteuid():
        pytest.skip("needs root, to enter another Debian")
    files = io.BytesIO()
    with tarfile.open(fileobj=files, mode="w") as archive:
        for path in (*packages, PROGRAMS / "use_portable.py"):
            archive.add(path, path.name)
    seen = json.loads(lab.run(ROOT / "tools/in-debian", suite, "sh", "-c", AS_NOBODY, input=files.getvalue(),
                              text=False, env={"HEAPTALLY_CONDA": CONDA}, timeout=BUILD_LIMIT_S).stdout)
    assert seen["user"] == 65534 and seen["peak"] == pytest.approx(20 * MIB, rel=0.01)
    for use in seen["uses"]:
        assert (use["place"]["function"], use["place"]["line"]) == ("load", 2)
        assert "<script" in use["page"] and use["top"] == 0
        assert not re.search("broken|libmicrohttpd|libcapstone", use["doctor"])
        bundled = [path for path in use["libraries"] if not GLIBC.fullmatch(os.path.basename(path))]
        assert all("/lib/heaptally/bundled/" in path for path in bundled)
        assert {"libmicrohttpd", "libcapstone", "libsqlite3", "libncursesw"} <= {
            os.path.basename(path).split(".")[0] for path in bundled}


def test_the_wheel_has_licences_and_no_path_of_the_builder(lab, packages):
    with zipfile.ZipFile(packages[0]) as wheel:
        names = wheel.namelist()
        assert [name for name in names if "/bundled/" in name and bytes(CONDA) in wheel.read(name)] == []
        agent, = (wheel.extract(name, lab.path) for name in names if name.endswith("/libheaptally.so"))
    assert "PATH" not in lab.run("readelf", "--dynamic", agent).stdout
    licensed = {name.split("/")[-2] for name in names if "/doc/heaptally/licenses/" in name}
    assert {"elfutils", "libmicrohttpd", "libcapstone", "ncurses", "gnutls", "libiberty-dev"} <= licensed
    assert "heaptally/py.typed" in names and [name for name in names if "/compat/" in name] == []


def test_the_tarball_starts_with_glibc_2_28(lab, packages):
    lab.run("tar", "-xf", packages[1], "--strip-components=1")
    loader, = CONDA.glob("glibc-2.28/*/sysroot/lib64/ld-2.28.so")
    with_old_glibc = [loader, "--inhibit-cache", "--library-path", loader.parent]
    profile = lab.record("sh", "-c", "true").path
    assert "Peak" in lab.run(*with_old_glibc, lab.path / "bin/heaptally", "report", profile,
                             env={"LD_BIND_NOW": 1}).stdout
    for library in (lab.path / "lib/heaptally/bundled").iterdir():
        assert "not found" not in lab.run(*with_old_glibc, "--list", library).stdout


def test_the_conda_package_passes_the_tests_of_its_recipe(lab, packages):
    make_packages(lab, "conda")
    assert list(PACKAGES.glob("conda/*/heaptally-*.conda"))


def test_pip_builds_what_is_committed_from_a_git_url(lab):
    need("git", "npm")
    if not (ROOT / ".git").exists():
        pytest.skip("needs a checkout")
    lab.run(conda("package", "python"), "-m", "venv", "--system-site-packages", "--without-pip", "venv")
    python = lab.path / "venv/bin/python"
    lab.run(python, "-m", "pip", "install", "--no-index", "--no-build-isolation", f"git+{ROOT.as_uri()}",
            timeout=BUILD_LIMIT_S)
    assert lab.run(lab.path / "venv/bin/heaptally", "run", "-q", "--", "echo", "hello").stdout == "hello\n"

    # pytest finds the plug-in by its entry point.
    lab.write("test_limit.py", "import pytest\n@pytest.mark.memory_limit('1M')\ndef test_over():\n"
                               "    bytearray(8 << 20)\n")
    site_packages, = lab.path.glob("venv/lib/python3.*/site-packages")
    output = lab.run(sys.executable, "-m", "pytest", "--heaptally", "test_limit.py", status=1,
                     env={"PYTHONPATH": site_packages}).stdout
    assert "The heap rose by 8.0 MiB" in output
