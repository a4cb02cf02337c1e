"""Whether the collector's memory levels off while a server runs for 20 minutes. It runs only when named.

The server takes up to 100 requests a second, each with a new thread, socket and file, and forks for every
fourth. All trackers are on, with the default budgets. Each row is a tenth of the run, with the collector's
resident memory, rings included, as read every second. `growth` is the last row against the middle one.
"""
import json
import os
import statistics
import subprocess
import time
from pathlib import Path

from bench import Bench
from measure import Failure, descendants, kill_descendants, measure
from table import SIZE, Table

ONLY_WHEN_NAMED = True
ROW_COUNT = 10
END_LIMIT_S = 120


def all_trackers(bench: Bench) -> str:
    rows = measure([str(bench.heaptally), "run", "--track", "list"], bench.folder).stdout.splitlines()[1:]
    return ",".join(name for name in (row.split()[0] for row in rows) if name.isalpha())


def find_collector(launcher: subprocess.Popen[bytes], profile: Path) -> Path:
    while not profile.exists():
        if launcher.poll() is not None:
            raise Failure(f"heaptally ended with {launcher.returncode}")
        time.sleep(0.1)
    for pid in descendants(launcher.pid):
        folder = Path(f"/proc/{pid}")
        if folder.exists() and (folder / "comm").read_text().startswith("heaptally"):
            return folder
    raise Failure("the collector has gone")


def resident_bytes(process: Path) -> int:
    return int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def cpu_s(process: Path) -> float:
    user, system = (process / "stat").read_text().rsplit(")", 1)[1].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def watch(table: Table, collector: Path, profile: Path, seconds: float) -> None:
    start = time.monotonic()
    for tenth in range(1, ROW_COUNT + 1):
        began, cpu_before_s, readings = time.monotonic(), cpu_s(collector), [resident_bytes(collector)]
        while time.monotonic() < start + seconds * tenth / ROW_COUNT:
            time.sleep(1)
            readings.append(resident_bytes(collector))
        row = f"{seconds * tenth / ROW_COUNT / 60:g} min"
        table.put(row, "median", statistics.median(readings), SIZE)
        table.put(row, "most", max(readings), SIZE)
        table.put(row, "descriptors", len(os.listdir(collector / "fd")), "{:.0f}")
        table.put(row, "CPU", (cpu_s(collector) - cpu_before_s) / (time.monotonic() - began), "{:.1%}")
        table.put(row, "file", profile.stat().st_size, SIZE)


def run(bench: Bench) -> Table:
    table, profile, seconds = Table(), bench.folder / "soak.tally", bench.minutes * 60
    command = [str(bench.heaptally), "run", "-q", "-o", str(profile), "--track", all_trackers(bench), "--",
               bench.compile("server"), str(seconds + 10)]
    with subprocess.Popen(command, cwd=bench.folder) as launcher:
        try:
            watch(table, find_collector(launcher, profile), profile, seconds)
            status = launcher.wait(END_LIMIT_S)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Failure(str(error)) from None
        finally:
            kill_descendants()
    reading = measure([str(bench.heaptally), "report", str(profile), "--json"], bench.folder)
    report = json.loads(reading.stdout)
    if status or not report["complete"] or report["contradictions"]:
        raise Failure(f"exit {status}: {[note['text'] for note in report['not_seen']]}")

    rows = list(table.rows.values())
    for column in "median", "most", "file":
        table.put("growth", column, rows[-1][column].value / rows[ROW_COUNT // 2 - 1][column].value)
    return table
