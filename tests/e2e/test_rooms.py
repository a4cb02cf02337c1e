"""Includes point one way. Headers in include/ are open to all."""
import graphlib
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
    "graph": ["stop", "measure", "symbols"],
    "patch": ["wire", "base"],
    "inspect": ["measure", "graph", "launch", "symbols"],
    "collect": ["measure", "graph", "patch"],
    "launch": ["stop"],
    "symbols": ["profile"],
    "query": ["profile"],
    "open": ["query", "symbols"],
    "views": ["open"],
    "record": ["collect", "launch", "views"],
    "compat": ["record"],
    "cli": ["compat", "inspect"],
}
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def reachable(room):
    return {room}.union(*map(reachable, USES[room]))


def sources(folder):
    return [file for file in folder.rglob("*") if file.suffix in (".c", ".h", ".S", ".inc")]


def includes(file):
    for name in INCLUDE.findall(file.read_text()):
        for target in ((file.parent / name).resolve(), (SOURCES / name).resolve()):
            if target.is_relative_to(SOURCES) and target.exists():
                yield name, target.relative_to(SOURCES)


@pytest.mark.parametrize("room", sorted(folder.name for folder in SOURCES.iterdir() if folder.is_dir()))
def test_room_includes_only_lower_rooms(room):
    assert room in USES, "a new room needs a row in USES"
    wrong = [f"{file.relative_to(ROOT)} includes {name}"
             for file in sources(SOURCES / room) for name, target in includes(file)
             if target.parts[0] not in reachable(room)]
    assert not wrong, "\n".join(wrong)


def test_no_folders_include_each_other():
    """A folder and its parent count as two, and a cycle may pass through any number of folders."""
    edges = {(file.parent.relative_to(SOURCES), target.parent): f"{file.relative_to(ROOT)} includes {name}"
             for file in sources(SOURCES) for name, target in includes(file)}
    order = graphlib.TopologicalSorter()
    for user, used in edges:
        if user != used:
            order.add(used, user)
    try:
        order.prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        pytest.fail("\n".join(edges[pair] for pair in zip(cycle, cycle[1:])))
