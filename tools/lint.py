"""Runs each linter on the given files and folders, or on the whole project."""
import argparse
import functools
import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("HEAPTALLY_BUILD", ROOT / "build")).resolve()
WEB_TOOLS = "web/node_modules/.bin"
GENERATED = re.compile(r"build|build-.*|node_modules|__pycache__|\.git|\..*_cache")
# clang does not know all of gcc's flags, and needs only these.
PREPROCESSOR_FLAG = re.compile(r"-(?:[IDU]|std=|isystem|include)")
NOISE = re.compile(r"^\d+ warnings? generated\.\n", re.MULTILINE)

Command = list[str]
Linter = Callable[[list[Path]], Iterator[Command]]


def files_under(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink() and path != BUILD and not GENERATED.fullmatch(path.name):
            yield from files_under(path)


def language(path: Path) -> str:
    """The file's suffix, or the one that its #! line stands for."""
    if path.suffix:
        return path.suffix
    with path.open("rb") as file:
        match = re.match(rb"#!.*\b(?:(python3?)|bash|sh)\b", file.readline(200))
    return "" if not match else ".py" if match[1] else ".sh"


def written_in(files: list[Path], *suffixes: str) -> list[str]:
    return [str(file) for file in files if language(file) in suffixes]


def c_family(files: list[Path]) -> list[str]:
    return written_in(files, ".c", ".h", ".cpp", ".hpp")


@functools.cache
def build_flags() -> dict[Path, list[str]]:
    flags = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        flags[Path(entry["file"]).resolve()] = [
            word for before, word in zip(words, words[1:])
            if PREPROCESSOR_FLAG.match(word) or before in ("-isystem", "-include")]
    return flags


def standalone_flags(file: Path) -> list[str]:
    """For a program that tests or benchmarks compile. A compile_flags.txt beside or above it adds more."""
    flags = ["-std=gnu11" if file.suffix == ".c" else "-std=gnu++17", "-fsized-deallocation",
             "-Iinclude", "-Isrc", "-Itests/programs"]
    for folder in reversed(file.parents):
        if (folder / "compile_flags.txt").exists():
            flags += (folder / "compile_flags.txt").read_text().split()
    return flags


def clang_format(files: list[Path]) -> Iterator[Command]:
    if sources := c_family(files):
        yield ["clang-format", "--dry-run", "--Werror", "--ferror-limit=1", *sources]


def clang_tidy(files: list[Path]) -> Iterator[Command]:
    """A header is checked with the files that include it."""
    for file in map(Path, written_in(files, ".c", ".cpp")):
        flags = build_flags().get(ROOT / file)
        if flags is None and file.parts[0] == "src":
            print(f"clang-tidy leaves out {file}, which this build does not compile")
        else:
            yield ["clang-tidy", "--quiet", str(file), "--", "-w", *(flags or standalone_flags(file))]


def shellcheck(files: list[Path]) -> Iterator[Command]:
    if scripts := written_in(files, ".sh", ".bash"):
        yield ["shellcheck", "--external-sources", *scripts]


def flake8(files: list[Path]) -> Iterator[Command]:
    if scripts := written_in(files, ".py"):
        yield [sys.executable, "-m", "flake8", *scripts]


def mypy(files: list[Path]) -> Iterator[Command]:
    """One run for each top folder, as each is a program with its own module names."""
    programs = defaultdict(list)
    for script in written_in(files, ".py"):
        programs[Path(script).parts[0]].append(script)
    programs.pop("tests", None)
    for folder, scripts in programs.items():
        yield ["env", f"MYPYPATH={folder}:languages/python", sys.executable, "-m", "mypy",
               "--scripts-are-modules", "--no-error-summary", f"--cache-dir={BUILD / 'mypy' / folder}",
               *scripts]


def web_sources(files: list[Path], *suffixes: str) -> list[str]:
    return written_in([file for file in files if file.parts[0] == "web" and "built" not in file.parts],
                      ".ts", ".js", *suffixes)


def web(files: list[Path]) -> Iterator[Command]:
    if scripts := web_sources(files):
        yield [f"{WEB_TOOLS}/tsc", "--strict", "--project", "web"]
        yield [f"{WEB_TOOLS}/eslint", "--config", "web/eslint.config.js", *scripts]
    if sources := web_sources(files, ".css"):
        yield [f"{WEB_TOOLS}/prettier", "--check", *sources]


# The slowest start first.
LINTERS: list[Linter] = [mypy, web, flake8, clang_format, shellcheck, clang_tidy]


def run(command: Command) -> bool:
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    if result.returncode:
        print(NOISE.sub("", result.stdout), end="", flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev lint", description=__doc__)
    parser.add_argument("--fix", action="store_true", help="format C, C++ and web files first")
    parser.add_argument("paths", nargs="*", type=Path, default=[ROOT], metavar="FILE")
    arguments = parser.parse_args()

    files: list[Path] = []
    for path in (given.resolve() for given in arguments.paths):
        if not path.exists() or not path.is_relative_to(ROOT):
            parser.error(f"{path} is not a file of this project")
        files += [file.relative_to(ROOT) for file in (files_under(path) if path.is_dir() else [path])]
    os.chdir(ROOT)
    if arguments.fix and c_family(files):
        subprocess.run(["clang-format", "-i", *c_family(files)], check=True)
    if arguments.fix and (sources := web_sources(files, ".css")):
        subprocess.run([f"{WEB_TOOLS}/prettier", "--write", "--log-level=warn", *sources], check=True)

    commands = [command for linter in LINTERS for command in linter(files)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(run, commands)).count(False)
    print(f"lint: {failures} of {len(commands)} checks found faults" if failures else "lint: clean")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
