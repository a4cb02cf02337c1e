"""Each export is read by the tool that it is for, and must show our totals there."""
import csv
import io
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import ROOT, need

CALLS, BYTES, PEAK, UNFREED = 12, 306_000, 305_000, 5000
ODD_FILE = "=cmd|'<b>&\"#1;\\.c"
DHAT_VIEWER = Path("/usr/libexec/valgrind/dh_view.js")
FORMATS = ["massif", "dhat", "callgrind", "pprof", "speedscope", "chrome", "svg", "dot", "csv", "sqlite"]


@pytest.fixture
def export(lab):
    recording = lab.record(lab.build("exports/program.c"))

    def write(format, *options):
        lab.heaptally("export", recording.path, "--format", format, "-o", "export", *options)
        return lab.path / "export"
    return write


def numbers(text):
    return [int(number.replace(",", "")) for number in re.findall(r"(?<![\d.(])\d[\d,]*(?![\d.%])", text)]


def test_massif_in_ms_print(lab, export):
    need("ms_print")
    text = lab.run("ms_print", export("massif")).stdout
    peak = re.search(r"(\d+) \(peak\)", text)[1]
    assert numbers(re.search(rf"^ *{peak} .*", text, re.M)[0])[2:4] == [PEAK, PEAK]
    assert re.search(r"\(300,000B\) 0x0: hold \(program.c:\d+\)\n.*0x0: main", text)
    assert re.search(r"100.00% \(5,000B\) 0x0: leak \(=cmd.*\.c:3\)", text)
    assert "__libc_start" not in text


def test_dhat_in_its_viewer(lab, export):
    need("node")
    if not DHAT_VIEWER.exists():
        pytest.skip("needs Valgrind's DHAT viewer")
    text = lab.run("node", ROOT / "tests/tools/dhat_viewer.js", DHAT_VIEWER, export("dhat")).stdout
    assert "NaN" not in text
    for heading, figures in {
            "Total": (BYTES, CALLS),
            "At t-gmax": (PEAK, 2),
            "At t-end": (UNFREED, 1)
    }.items():
        found = re.search(rf"{heading}: +([\d,]+) bytes .*? in ([\d,]+) blocks", text)
        assert numbers(" ".join(found.groups())) == list(figures)


def test_callgrind_in_callgrind_annotate(lab, export):
    need("callgrind_annotate")
    path = export("callgrind", "--metric", "bytes")
    for inclusive, main_bytes in (("no", 0), ("yes", BYTES)):
        result = lab.run("callgrind_annotate", "--auto=no", "--threshold=100", f"--inclusive={inclusive}",
                         "--show=bytes,peak,calls", "--show-percs=no", path)
        assert "WARNING" not in result.stdout + result.stderr
        rows = {line.split()[3].rsplit(":", 1)[-1]: line.replace(".", "0").split()[:3]
                for line in result.stdout.splitlines() if re.match(r" *[\d,.]+ +[\d,.]+ +[\d,.]+ +\S", line)}
        assert numbers(" ".join(rows["PROGRAM"])) == [BYTES, PEAK, CALLS]
        assert numbers(" ".join(rows["hold"])) == [300_000, 300_000, 1]
        assert numbers(rows.get("main", ["0"])[0]) == [main_bytes]


def test_pprof_in_go_tool_pprof(lab, export):
    need("go")
    path = export("pprof", "--label", "service=demo")
    for kind, total in (("inuse_space", PEAK), ("alloc_space", BYTES), ("alloc_objects", CALLS)):
        result = lab.run("go", "tool", "pprof", "-top", "-unit=B", f"-sample_index={kind}", path)
        assert re.search(rf"of {total}B? total", result.stdout) and not result.stderr
    assert re.search(r"service: Total.*\n.*100%\): demo",
                     lab.run("go", "tool", "pprof", "-tags", path).stdout)


def test_speedscope_has_every_stack(export):
    document = json.loads(export("speedscope", "--metric", "calls").read_text())
    profile, = document["profiles"]
    names = [[document["shared"]["frames"][frame]["name"] for frame in stack] for stack in profile["samples"]]
    assert (profile["unit"], profile["endValue"], sum(profile["weights"])) == ("none", CALLS, CALLS)
    assert sorted(stack.count("churn") for stack in names) == [0, 0, *range(1, 11)]


def test_chrome_trace_is_in_order_and_reaches_the_peak(export):
    events = [
        event for event in json.loads(export("chrome").read_text())["traceEvents"] if event["ph"] != "M"
    ]
    assert [event["ts"] for event in events] == sorted(event["ts"] for event in events)
    totals = [event["args"]["live"] for event in events if event["name"] == "memory" and event["pid"] == 1]
    assert max(totals) == PEAK and UNFREED in totals
    assert {event["ph"] for event in events} == {"C", "X", "i"}


def test_svg_is_xml_with_names_as_text(export):
    titles = [title.text for title in ElementTree.parse(export("svg", "--lines")).findall(".//{*}title")]
    assert titles[0] == "all: 298 KiB, 100.00%"
    assert f"leak ({ODD_FILE}:3): 4.9 KiB, 1.64%" in titles


def test_dot_in_graphviz(lab, export):
    need("dot")
    result = lab.run("dot", "-Tsvg", export("dot", "--metric", "calls"))
    texts = [text.text.strip() for text in ElementTree.fromstring(result.stdout).findall(".//{*}text")]
    assert not result.stderr and f"{CALLS} in all" in texts
    assert texts[texts.index("churn") + 1] == "10 itself"


def test_csv_cells_are_never_formulas(lab):
    program = lab.build("exports/program.c", "-g0")
    lab.run("objcopy", "--redefine-sym", 'leak=+SUM"1"', program)
    text = lab.heaptally("export", lab.record(program).path, "--format", "csv", "--lines").stdout
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [sum(int(row[name]) for row in rows)
            for name in ("calls", "bytes", "peak")] == [CALLS, BYTES, PEAK]
    leak, = [row for row in rows if row["unfreed"] == str(UNFREED)]
    assert leak["function"] == "'+SUM\"1\"" and leak["callers"].startswith("main;")


def test_sqlite_in_sqlite3(lab, export):
    need("sqlite3")
    answers = lab.run("sqlite3", export("sqlite"), """
        SELECT sum(calls), sum(bytes), sum(peak), (SELECT peak FROM run) FROM sites;
        SELECT sum(bytes) FROM lives WHERE fate = 'unfreed';
        SELECT function FROM places WHERE unfreed;
        WITH RECURSIVE under(id) AS (
            SELECT stacks.id FROM stacks JOIN frames ON frames.id = frame WHERE function = 'main'
            UNION SELECT stacks.id FROM stacks JOIN under ON caller = under.id)
        SELECT sum(bytes) FROM sites WHERE stack IN under;
        PRAGMA integrity_check""").stdout.split()
    assert answers == [f"{CALLS}|{BYTES}|{PEAK}|{PEAK}", str(UNFREED), "leak", str(BYTES), "ok"]


@pytest.mark.parametrize("format", FORMATS)
def test_empty_and_sampled_profiles_export_too(lab, format):
    empty = lab.record("true")
    assert lab.heaptally("export", empty.path, "--format", format, text=False).stdout
    sampled = lab.record(lab.build("exports/program.c"), options=["--sample", "64K", "--seed", "1"])
    result = lab.heaptally("export", sampled.path, "--format", format, text=False)
    assert re.search(rb"estimate|_error", result.stdout + result.stderr)
