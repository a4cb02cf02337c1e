"""`%%heaptally`, in a notebook that nbclient runs and in IPython's terminal."""
import sys
from xml.etree import ElementTree

import pytest

from harness import Recording
from python_package import ENVIRONMENT, run_script

pytest.importorskip("nbclient")

HOSTILE = "</pre><script>alert(1)</script>"
CELLS = [
    "def load():\n    return bytearray(b'x') * (40 << 20)",
    "%load_ext heaptally",
    "%%heaptally -o cell.tally\n\ntable = load()\nextra = bytearray(b'x') * (20 << 20)\nlen(table)",
    f"def odd():\n    return bytearray(b'x') * (90 << 20)\n"
    f"odd.__code__ = odd.__code__.replace(co_name='{HOSTILE}', co_qualname='{HOSTILE}')",
    "%%heaptally\nkept = odd()\nraise KeyError(len(extra))",
]


def test_a_notebook_shows_the_summary_and_a_flame_graph_by_cell(lab):
    outputs = run_script(lab, f"""
        import json, nbclient, nbformat
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in {CELLS!r}])
        nbclient.NotebookClient(notebook, allow_errors=True).execute()
        print(json.dumps([cell.outputs for cell in notebook.cells]))
    """, env={"HOME": lab.path, "JUPYTER_PREFER_ENV_PATH": 1})
    report, value = outputs[2]
    assert value["data"]["text/plain"] == str(40 << 20)
    page = ElementTree.fromstring(report["data"]["text/html"])
    assert "load  <cell 1>:2" in page.find("pre").text and "<cell 3>:4" in page.find("pre").text
    titles = " ".join(title.text for title in page.iterfind(".//{*}title"))
    assert "load (<cell 1>:2): 40.0 MiB" in titles and "<module> (<cell 3>:3)" in titles
    assert "kernelbase" not in titles and "run_cell_magic" not in titles
    assert "<cell 1>:2" in Recording(lab, lab.path / "cell.tally").text()

    report, error = outputs[4]
    assert (error["ename"], error["evalue"]) == ("KeyError", str(20 << 20))
    page = ElementTree.fromstring(report["data"]["text/html"])
    assert HOSTILE in page.find("pre").text and "<script" not in report["data"]["text/html"]


@pytest.mark.slow
def test_the_terminal_shows_the_summary(lab):
    program = f"for cell in {CELLS[:3]!r}: get_ipython().run_cell(cell, store_history=True)"
    output = lab.run(sys.executable, "-m", "IPython", "-c", program,
                     env={**ENVIRONMENT, "HOME": lab.path}).stdout
    assert "load  <cell 1>:2" in output and "<svg" not in output
