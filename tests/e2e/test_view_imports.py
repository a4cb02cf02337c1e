"""The web view shows other tools' files, and inspections, with the metrics that they have, and no others."""
import json
import shutil

import pytest

from harness import HEAPTALLY, ROOT, need
from inspecting import waiting
from perf_files import fork, mapping, pipe_start, sample

INPUTS = ROOT / "tests/fuzz/inputs"


@pytest.mark.slow
def test_panels_of_other_tools_files(lab):
    need("chromium", "node")
    if not (ROOT / "web/node_modules/playwright-core").exists():
        pytest.skip("needs tools/install-web-tools")
    lab.write("perf.data", pipe_start() + mapping(1, 0x1000, 0x1000, "/no/a") + fork(2, 8, 7)
              + sample(3, 0x1010, 0x1021) + sample(4, 0x1010, pid=8))
    shutil.copy(INPUTS / "heap_text/gperftools", lab.path)
    shutil.copy(INPUTS / "heaptrack/by_hand", lab.path / "heaptrack")
    with waiting(lab, lab.build("inspect/churn.c"), 2, 5000) as child:
        lab.heaptally("inspect", "-o", "inspected", child.target)
    tiles = {"inspected": ["resident", "unfreed"], "perf.data": ["samples", "period"],
             "gperftools": ["live", "calls", "bytes"],
             "heaptrack": ["peak", "calls", "bytes", "unfreed"]}
    settings = {"heaptally": str(HEAPTALLY), "chromium": shutil.which("chromium"), "tiles": tiles}
    result = lab.run("node", ROOT / "web/test/imports.js", status=None, timeout=300,
                     env={"WEB_TEST": json.dumps(settings)})
    assert result.returncode == 0, result.stdout + result.stderr
