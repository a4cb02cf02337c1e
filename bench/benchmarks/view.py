"""How quickly the web view answers in a headless Chromium, and the size of the file that --html writes.

"first screen" runs from the start of `heaptally view` until the overview is drawn, with the browser
already open. A "change" is one of 20 new metrics or windows, in five panels, none of them asked before.
"""
import json
import shutil
import subprocess

from bench import ROOT, Bench
from measure import measure
from table import SIZE, Table


def run(bench: Bench) -> Table:
    subprocess.run([ROOT / "tools/install-web-tools"], check=True)
    table = Table()
    profile, html = bench.folder / "out/p.tally", bench.folder / "page.html"
    for name, command in bench.workloads():
        bench.run("exact", command)
        writing = measure([str(bench.heaptally), "view", str(profile), "--html", str(html)], bench.folder)
        settings = dict(heaptally=bench.heaptally, chromium=shutil.which("chromium"), profile=profile,
                        html=html, seconds=bench.report()["seconds"])
        timing = ["env", f"WEB_TEST={json.dumps(settings, default=str)}",
                  "node", f"{ROOT}/web/test/timing.js"]
        seconds = json.loads(subprocess.run(timing, check=True, stdout=subprocess.PIPE).stdout)
        table.put(name, "first screen", seconds["first"], "{:.2f} s")
        table.put(name, "median change", seconds["median"] * 1000, "{:.0f} ms")
        table.put(name, "slowest change", seconds["slowest"] * 1000, "{:.0f} ms")
        table.put(name, "file", html.stat().st_size, SIZE)
        table.put(name, "written in", writing.wall_s, "{:.1f} s")
        table.put(name, "opens in", seconds["file"], "{:.2f} s")
    return table
