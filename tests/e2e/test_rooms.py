"""Includes point one way. Headers in include/ are open to all."""
import re

import pytest

from harness import ROOT

SOURCES = ROOT / "src"
USES = {
    "wire": [],
    "unwind": [],
    "agent": ["wire", "unwind"],
    "access": ["wire"],
    "base": [],
    "profile": ["base"],
    "stop": ["wire", "base"],
    "account": ["profile"],
    "measure": ["wire", "account"],
    "graph": ["stop", "account"],
    "patch": ["wire", "base"],
    "collect": ["measure", "graph", "patch"],
    "launch": ["stop"],
    "symbols": ["profile"],
    "query": ["profile"],
    "open": ["query", "symbols"],
    "views": ["open"],
    "record": ["collect", "launch", "views"],
    "compat": ["record"],
    "cli": ["compat"],
}
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def reachable(room):
    return {room}.union(*map(reachable, USES[room]))


def included_rooms(file):
    for name in INCLUDE.findall(file.read_text()):
        for target in ((file.parent / name).resolve(), (SOURCES / name).resolve()):
            if target.is_relative_to(SOURCES) and target.exists():
                yield name, target.relative_to(SOURCES).parts[0]


@pytest.mark.parametrize("room", sorted(folder.name for folder in SOURCES.iterdir() if folder.is_dir()))
def test_room_includes_only_lower_rooms(room):
    assert room in USES, "a new room needs a row in USES"
    files = [file for file in (SOURCES / room).rglob("*") if file.suffix in (".c", ".h", ".S", ".inc")]
    wrong = [f"{file.relative_to(ROOT)} includes {name}"
             for file in files for name, target in included_rooms(file) if target not in reachable(room)]
    assert not wrong, "\n".join(wrong)
