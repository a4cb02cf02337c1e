"""Every export adds up to the report's figure for any selection, and keeps odd names as text."""
import csv
import gzip
import json
import re
import sqlite3
from xml.etree import ElementTree

import pytest

import malt_reader
from harness import Recording, Stacks, need

ODD = "=cmd|\"'\n</script>\\ #;,\t]] 7"


@pytest.fixture(scope="module")
def profiles(module_lab):
    lab = module_lab
    program = lab.build("exports/varied.c")
    renamed = lab.path / ODD.replace("/", "_")
    lab.run("objcopy", "--strip-debug", "--redefine-sym", f"odd={ODD[1:]}", program, renamed)
    command = [renamed, ODD, b"\xff".decode(errors="surrogateescape")]
    made = {
        "odd": lab.record(*command, options=["--track", "memory,file,mapping,globals,stack"]),
        "sampled": lab.record(program, options=["--sample", "4K", "--seed", "1"]),
        "no stacks": lab.record(program, options=["--stack-depth", "none"]),
        "empty": lab.record("true"),
    }
    lab.heaptally("merge", made["odd"].path, lab.record(program).path, "-o", "merged.tally")
    return {**made, "merged": Recording(lab, lab.path / "merged.tally")}


def protobuf_fields(data):
    stream = iter(data)

    def number(first):
        return first if first < 128 else first - 128 | number(next(stream)) << 7
    for byte in stream:
        key, value = number(byte), number(next(stream))
        yield key >> 3, bytes(next(stream) for _ in range(value)) if key & 7 == 2 else value


def read_pprof(path, metric):
    column = {"calls": 0, "bytes": 1}.get(metric, 3)
    total = 0
    for field, sample in protobuf_fields(gzip.decompress(path.read_bytes())):
        if field == 2:
            packed = re.findall(rb"[\x80-\xff]*[\0-\x7f]", dict(protobuf_fields(sample))[2])
            total += sum((byte & 127) << 7 * i for i, byte in enumerate(packed[column]))
    return total


def read_callgrind(path, metric):
    total, is_call = 0, False
    for line in path.read_text().splitlines():
        assert re.fullmatch(r"|# callgrind format|\w+: .*|c?(ob|fl|fi|fe|fn)=\(\d+\).*|(calls=)?[\d ]+", line)
        if line.startswith("events:"):
            column = line.split().index(metric)
        elif line[:1].isdigit() and not is_call:
            total += int(line.split()[column])
        is_call = line.startswith("calls=")
    return total


def read_massif(path, metric):
    """In the form that massif-visualizer insists on."""
    snapshot = (r"#-{11}\nsnapshot=\d+\n#-{11}\ntime=\d+\nmem_heap_B=(\d+)\nmem_heap_extra_B=\d+\n"
                r"mem_stacks_B=\d+\nheap_tree=(\w+)\n(?: *n\d+: \d+ [^#\n]+\n)*")
    text = path.read_text()
    assert re.fullmatch(rf"desc: .*\ncmd: .*\ntime_unit: (i|ms|B)\n({snapshot})+", text)
    assert "heap_tree=peak\nn0: 0 " not in text
    return max(int(size) for size, tree in re.findall(snapshot, text))


def read_dhat(path, metric):
    points = json.loads(path.read_text())["pps"]
    assert len({tuple(point["fs"]) for point in points}) == len(points)
    key = {"calls": "tbk", "bytes": "tb", "peak": "gb", "unfreed": "eb"}[metric]
    return sum(point[key] for point in points)


def read_malt(path, metric):
    infos = [entry["infos"] for entry in malt_reader.load(path)["stacks"]["stats"]]
    return sum({"calls": info["alloc"]["count"], "bytes": info["alloc"]["sum"], "peak": info["globalPeak"],
                "unfreed": info["aliveReq"]}[metric] for info in infos)


def read_csv(path, metric):
    rows = list(csv.DictReader(path.read_text().splitlines()))
    assert not any(cell.startswith(("=", "+", "-", "@")) for row in rows for cell in row.values())
    return sum(int(row[metric]) for row in rows)


def read_rtrace(path, metric):
    lines = path.read_text().splitlines()
    assert all(re.fullmatch(r"|<1> : .*|# .*|\t0x\w+ .*|\d+\. .*\(\d+\) = 0x\w+", line) for line in lines[1:])
    sizes = [int(size) for size in re.findall(r"^\d+\. .*\((\d+)\) =", path.read_text(), re.MULTILINE)]
    return len(sizes) if metric == "calls" else sum(sizes)


def read_sqlite(path, metric):
    return sqlite3.connect(path).execute(f"SELECT total({metric}) FROM sites").fetchone()[0]


def read_chrome(path, metric):
    return max(event["args"]["live"] for event in json.loads(path.read_text())["traceEvents"]
               if event["name"] == "memory" and event["pid"] == 1)


READERS = {
    "folded": lambda path, metric: sum(Stacks(path.read_text()).values()),
    "speedscope": lambda path, metric: sum(json.loads(path.read_text())["profiles"][0]["weights"]),
    "sqlite": read_sqlite,
    "pprof": read_pprof, "callgrind": read_callgrind, "csv": read_csv, "rtrace": read_rtrace,
    "dhat": read_dhat, "malt": read_malt, "malt-1.6": read_malt,
    "massif": read_massif, "chrome": read_chrome,
}
WHOLE_RUN = {"dhat", "malt", "malt-1.6"}
OVER_TIME = {"massif", "chrome"}


@pytest.mark.parametrize("profile, metric, selection", [
    ("odd", "peak", ""), ("odd", "unfreed", "--resource fd"), ("odd", "peak", "--resource fd"),
    ("odd", "peak", "--resource mapping"), ("odd", "live", "--at middle"), ("odd", "bytes", "--from middle"),
    ("odd", "calls", "--to middle"), ("odd", "unfreed", "--focus start_thread"), ("sampled", "peak", ""),
    ("sampled", "bytes", ""), ("sampled", "calls", ""), ("merged", "peak", ""), ("merged", "unfreed", ""),
    ("no stacks", "bytes", ""), ("empty", "peak", ""),
])
def test_totals_equal_the_report(lab, profiles, profile, metric, selection):
    options = ["--metric", metric, *selection.split()]
    expected = profiles[profile].json(*options)["heap"][metric]
    assert bool(expected) == (profile != "empty")
    has_window = re.search("--(at|from|to) ", selection)
    found = {}
    for format, read in READERS.items():
        is_refused = has_window and format in WHOLE_RUN
        result = lab.heaptally("export", profiles[profile].path, "-f", format, "-o", format, *options,
                               status=2 if is_refused else 0)
        if is_refused:
            assert "whole run" in result.stderr
        elif format not in OVER_TIME or (metric == "peak" and profile != "merged"):  # Whose peaks are added.
            found[format] = read(lab.path / format, metric)
    assert found == dict.fromkeys(found, expected)


def test_odd_names_pass_through_the_real_readers(lab, profiles):
    need("dot", "lua", "ms_print", "callgrind_annotate")
    for format in "svg", "dot", "lua", "massif", "callgrind":
        lab.heaptally("export", profiles["odd"].path, "-f", format, "-o", format, "--lines")
    drawings = [(lab.path / "svg").read_text(), lab.run("dot", "-Tsvg", "dot").stdout]
    script = "dofile('lua') for _, name in ipairs(mattProfile.sites.strings) do print(name) end"
    for text in [*("\n".join(ElementTree.fromstring(drawing).itertext()) for drawing in drawings),
                 lab.run("lua", "-e", script).stdout, lab.run("ms_print", "massif").stdout,
                 lab.run("callgrind_annotate", "--auto=no", "callgrind").stdout]:
        assert "cmd|\"'\\x0a</script>\\ " in text and "]] 7" in text
