"""Runs Python with the package of this checkout and the command of this build, without installing either."""
import json
import os
import sys
import textwrap

from harness import BUILD, ROOT

ENVIRONMENT = {"PYTHONPATH": ROOT / "languages/python", "PYTHONDONTWRITEBYTECODE": 1,
               "PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}"}


def write_script(lab, source, name="script.py"):
    return lab.write(name, textwrap.dedent(source).lstrip("\n"))


def run_script(lab, source, python=sys.executable, before=(), env=None, **options):
    """Returns the JSON that the script prints. `before` is a command that runs the interpreter."""
    env = {**ENVIRONMENT, **(env or {})}
    result = lab.run(*before, python, write_script(lab, source), env=env, **options)
    return json.loads(result.stdout)
