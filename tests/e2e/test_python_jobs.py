"""In real Python jobs the first owner is the line that made the data, within 10% of the known size."""
import pytest

from harness import MIB
from runtimes import conda

pytestmark = pytest.mark.slow

#: Each makes its data in the line marked HERE, and leaves the library's figure in `size`.
JOBS = {
    "arrow": """
import pyarrow, pyarrow.compute
column = pyarrow.compute.random(40 << 20)  # HERE
size = column.nbytes
""",
    "polars": """
import polars
table = polars.select(polars.int_range(40 << 20))  # HERE
size = table.estimated_size()
""",
    "strings": """
import pandas
rows = [pandas.Series(["x" * 1000] * 2000, dtype="str") for _ in range(150)]  # HERE
size = sum(row.memory_usage(deep=True) for row in rows)
""",
    "parquet": """
import pandas
pandas.DataFrame({"text": [f"{i:0500}" for i in range(2000)]}).to_parquet("part.parquet")
parts = [pandas.read_parquet("part.parquet") for _ in range(300)]  # HERE
size = sum(part.memory_usage(deep=True).sum() for part in parts)
""",
    "scikit-learn": """
import numpy, sklearn.preprocessing
points = numpy.ones((20000, 60))
features = sklearn.preprocessing.PolynomialFeatures().fit_transform(points)  # HERE
size = features.nbytes
""",
    "multiprocessing": """
import multiprocessing, numpy
context = multiprocessing.get_context("fork")
barrier = context.Barrier(3)
def work(_):
    part = numpy.ones(12 << 20)  # HERE
    barrier.wait()
    time.sleep(0.5)
    return part.nbytes
with context.Pool(3) as pool:
    size = sum(pool.map(work, range(3), 1))
""",
}


@pytest.mark.parametrize("job", JOBS)
def test_the_first_owner_is_the_line_that_made_the_data(lab, job):
    source = f"import time{JOBS[job]}print(size)\ntime.sleep(0.5)\n"
    recording = lab.record(conda("python-data", "python"), lab.write("job.py", source))
    first, summary = recording.report["owners"][0], recording.text("--show", "summary")
    assert source.splitlines()[first["line"] - 1].endswith("# HERE"), summary
    assert first["resident"] == pytest.approx(int(recording.stdout), rel=0.1), summary
    assert "malloc_trim" not in summary


def test_a_budget_does_not_pass_on_the_memory_of_polars(lab):
    recording = lab.record(conda("python-data", "python"), lab.write("job.py", JOBS["polars"]))
    assert lab.heaptally("check", recording.path, "--max", "peak=100M", status=None).returncode in (1, 2)


def test_the_remedy_for_what_arrow_keeps(lab):
    script = lab.write("job.py", """
import os, sys, time, pyarrow, pyarrow.compute
columns = [pyarrow.compute.random(1 << 20) for _ in range(40)]
del columns
if sys.argv[1] == "release":
    pyarrow.default_memory_pool().release_unused()
time.sleep(1.5)
os._exit(0)
""")
    before, after = (lab.record(conda("python-data", "python"), script, way) for way in ("keep", "release"))
    assert "release_unused()" in before.text("--show", "summary")
    ends = [recording.report["resident"]["at_end"]["total"] for recording in (before, after)]
    assert ends[0] > ends[1] + 250 * MIB
    assert "release_unused()" not in after.text("--show", "summary")
