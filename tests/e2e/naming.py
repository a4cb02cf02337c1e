"""Profiles of chosen addresses, for the tests of names."""
import re
from collections import namedtuple

from harness import BUILD, PROGRAMS

FRAME_TOOL = BUILD / "tests/frame_tool"
SOURCES = PROGRAMS / "names"
LANGUAGES = ["unknown", "c", "c++", "rust", "fortran"]

Place = namedtuple("Place", "function file line language")


class Names:
    """`frames` maps each address to its places, innermost first."""

    def __init__(self, lab, profile):
        self.frames, self.notes, self.detail = {}, [], ""
        for record in lab.run(FRAME_TOOL, "show", profile).stdout.split("\n"):
            kind, *fields = record.split("\t")
            if kind == "note":
                self.notes.append(fields[0])
            elif kind == "module":
                self.detail = fields[1]
            elif kind == "frame":
                places = self.frames[int(fields[0], 16)] = []
            elif kind == "place":
                language = dict(enumerate(LANGUAGES)).get(int(fields[3]), "other")
                places.append(Place(fields[0], fields[1], int(fields[2]), language))

    @property
    def chains(self):
        return {tuple(place.function for place in places) for places in self.frames.values()}


def build(lab, source, *flags, compiler=None):
    """Build a program of tests/programs/names."""
    lab.run("gcc", "-c", "-fPIC", SOURCES / "mark.c")
    return lab.build(f"names/{source}", "mark.o", *flags, compiler=compiler)


def build_id(lab, binary):
    found = re.search(r"Build ID: (\w+)", lab.run("readelf", "-n", binary).stdout)
    return found[1] if found else ""


def calls(lab, binary, callee="mark"):
    """An address within each instruction that calls `callee`, a pattern."""
    code = lab.run("objdump", "-d", "--no-show-raw-insn", binary).stdout
    return [int(address, 16) + 1
            for address in re.findall(rf"^ *(\w+):\t(?:addr32 )?(?:call|bl)\s.*<(?:{callee})>$", code, re.M)]


def make_profile(lab, binary, addresses=None, name="p.tally", version="0.1.0"):
    """An unresolved profile of `binary` as it is now."""
    status = binary.stat()
    addresses = calls(lab, binary) if addresses is None else addresses
    assert addresses
    lab.run(FRAME_TOOL, "make", name, binary, build_id(lab, binary), status.st_size, status.st_mtime_ns,
            version, input="".join(f"{address:x}\n" for address in addresses))
    return lab.path / name


def symbolize(lab, profile, *options, env=None):
    """Resolve in place."""
    lab.heaptally("symbolize", profile, *options, env={"XDG_CACHE_HOME": lab.path / "cache", **(env or {})})
    return Names(lab, profile)


def check_against_comments(names, source, language, rename=lambda name: name):
    """Each place must lie on a line that ends with "in" and its name, and each such line must be met."""
    path = SOURCES / source
    expected = {Place(found[1], str(path), number, language)
                for number, line in enumerate(path.read_text().splitlines(), 1)
                if (found := re.search(r"; // in (.+)$", line) or re.search(r" ! in (.+)$", line))}
    assert all(names.frames.values())
    actual = {place._replace(function=rename(place.function))
              for places in names.frames.values() for place in places}
    assert actual == expected, f"unexpected: {actual - expected}, missing: {expected - actual}"
