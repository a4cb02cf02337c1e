"""Copies the libraries that an installation needs into it, with their licences, so that it needs only glibc.

Usage: bundle.py INSTALLATION CONDA_PREFIX. The install step of a build with cmake/portable.cmake runs it.
"""
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

OLDEST_GLIBC = (2, 28)
GLIBC_LIBRARY = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|util))\.so\.\d+")
# The command opens these only when a feature needs them, so its file does not list them. libdebuginfod is
# left to the system, because conda-forge's is a stub that downloads nothing.
OPENED_LIBRARIES = ["libcapstone.so", "libmicrohttpd.so"]
# The packages of Debian whose archives are linked into the command.
LINKED_PACKAGES = ["libinih-dev", "libiberty-dev"]
# conda writes its prefix into libraries as the place of their data and settings. Nobody but root must be
# able to create those paths on a user's machine. The first match counts.
SYSTEM_PATHS = {
    b"/ssl/cacert.pem": b"/etc/ssl/certs/ca-certificates.crt",
    b"/share/terminfo": b"/etc/terminfo:/lib/terminfo:/usr/share/terminfo",
    b"": b"/usr",
}
# conda-forge's ncurses looks for a terminal in terminfo/78/xterm, where Linux systems have terminfo/x/xterm.
TERMINFO_FORMATS = (b"%s/./%02x/%s\0", b"%s/./%c/%s\0\0\0")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def needed_by(file: Path) -> list[str]:
    return [name for name in output_of("patchelf", "--print-needed", file).split()
            if not GLIBC_LIBRARY.fullmatch(name)]


def elf_files(folder: Path) -> list[Path]:
    return [file for file in folder.rglob("*")
            if file.is_file() and not file.is_symlink() and file.read_bytes().startswith(b"\x7fELF")]


def without_prefix(contents: bytes, prefix: bytes) -> bytes:
    """Each string keeps its place, and is padded with zeroes."""
    def replace(match: re.Match[bytes]) -> bytes:
        text = match[0].rstrip(b"\0")
        for tail, path in SYSTEM_PATHS.items():
            text = text.replace(prefix + tail, path)
        if len(text) >= len(match[0]):
            sys.exit(f"bundle.py: no room for the path {text!r}")
        return text.ljust(len(match[0]), b"\0")
    return re.sub(re.escape(prefix) + rb"[^\0]*\0+", replace, contents)


def copy_libraries(command: Path, conda: Path, folder: Path) -> list[str]:
    folder.mkdir(parents=True, exist_ok=True)
    names = needed_by(command)
    names += [output_of("patchelf", "--print-soname", conda / "lib" / name).strip()
              for name in OPENED_LIBRARIES]
    for name in names:  # The list grows meanwhile.
        copy = folder / name
        contents = without_prefix((conda / "lib" / name).read_bytes(), bytes(conda))
        copy.write_bytes(contents.replace(*TERMINFO_FORMATS) if name.startswith("libtinfo") else contents)
        output_of("strip", "--strip-unneeded", copy)
        names += [needed for needed in needed_by(copy) if needed not in names]
    return names


def packages_with(libraries: list[str], conda: Path) -> list[dict[str, Any]]:
    packages = [json.loads(file.read_text()) for file in sorted(conda.glob("conda-meta/*.json"))]
    return [package for package in packages if any(f"lib/{name}" in package["files"] for name in libraries)]


def licence_files(package: dict[str, Any], conda: Path) -> list[Path]:
    files = [*Path(package["extracted_package_dir"], "info/licenses").rglob("*"),
             *(conda / name for name in package["files"] if name.startswith("share/licenses/"))]
    return [file for file in files if file.is_file()]


def copy_licences(libraries: list[str], conda: Path, folder: Path) -> None:
    rows = ["These libraries come with heaptally. Each folder here has the licence of one.",
            "A conda-forge package holds its recipe, which names the library's source.", ""]
    for package in packages_with(libraries, conda):
        files = licence_files(package, conda)
        if not files and package["license"] != "blessing":  # That is SQLite, in the public domain.
            sys.exit(f"bundle.py: no licence of {package['name']} in {package['extracted_package_dir']}")
        (folder / package["name"]).mkdir(parents=True, exist_ok=True)
        for file in files:
            shutil.copyfile(file, folder / package["name"] / file.name)
        rows.append("{name} {version} ({license}): conda-forge's {fn}".format(**package))
    for name in LINKED_PACKAGES:
        (folder / name).mkdir(exist_ok=True)
        shutil.copy(f"/usr/share/doc/{name}/copyright", folder / name)
        version = output_of("dpkg-query", "-Wf", "${Version}", name)
        rows.append(f"{name} {version}: Debian's, linked statically")
    # The others refer to these texts.
    for name in ("GPL-2", "GPL-3", "LGPL-2", "LGPL-2.1", "LGPL-3"):
        shutil.copy(f"/usr/share/common-licenses/{name}", folder)
    (folder / "README").write_text("\n".join(rows) + "\n")


def check_glibc(file: Path) -> None:
    versions = re.findall(r"Name: GLIBC_(\d+)\.(\d+)", output_of("readelf", "--version-info", file))
    if any((int(major), int(minor)) > OLDEST_GLIBC for major, minor in versions):
        sys.exit(f"bundle.py: {file} needs a newer glibc than {OLDEST_GLIBC}")


def main() -> None:
    installation, conda = map(Path, sys.argv[1:])
    command, bundled = installation / "bin/heaptally", installation / "lib/heaptally/bundled"
    # conda's compiler adds its own folder to the search path of all that it links.
    for file in elf_files(installation):
        output_of("patchelf", "--remove-rpath", file)
    libraries = copy_libraries(command, conda, bundled)
    # Unlike a RUNPATH, an RPATH comes before the LD_LIBRARY_PATH that a cluster's modules set.
    output_of("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/../lib/heaptally/bundled", command)
    for name in libraries:
        output_of("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN", bundled / name)
    copy_licences(libraries, conda, installation / "share/doc/heaptally/licenses")
    for file in elf_files(installation):
        check_glibc(file)


if __name__ == "__main__":
    main()
