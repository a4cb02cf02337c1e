"""Installs the wheel and the tarball of this folder, uses both, and prints what it saw as JSON."""
import glob
import json
import os
import pty
import re
import subprocess
import sys
import urllib.request

SCRIPT = "def load():\n    return bytearray(30 << 20)\nkept = load()\n"
RECORD = "import heaptally\nwith heaptally.record() as r:\n    bytearray(20 << 20)\nprint(r.peak)\n"


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def serve(heaptally):
    with subprocess.Popen([heaptally, "view", "--no-open", "script.tally"], stdout=subprocess.PIPE,
                          text=True) as server:
        try:
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}),
                                                 urllib.request.HTTPCookieProcessor())
            return opener.open(server.stdout.readline().strip(), timeout=60).read().decode()
        finally:
            server.terminate()


def draw_top(heaptally):
    """Returns the status of `top` on a terminal, which needs the system's description of that terminal."""
    with subprocess.Popen([heaptally, "run", "-q", "--", "cat"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, bufsize=0) as program:
        program.stdin.write(b"\n")
        program.stdout.readline()
        ours, theirs = pty.openpty()
        with subprocess.Popen([heaptally, "top", str(program.pid)], stdin=theirs, stdout=theirs,
                              env={**os.environ, "TERM": "xterm-256color"}) as top:
            os.close(theirs)
            os.read(ours, 1)
            os.write(ours, b"q")
        return top.returncode


def use(heaptally):
    run(heaptally, "run", "-q", "-o", "script.tally", "--", "venv/bin/python", "script.py")
    run(heaptally, "export", "script.tally", "--format", "sqlite", "-o", "script.db")
    # doctor opens every library that the command can need.
    doctor = subprocess.run([heaptally, "doctor"], capture_output=True, text=True, check=True)
    loading = subprocess.run([heaptally, "doctor"], capture_output=True, text=True,
                             env={**os.environ, "LD_DEBUG": "files", "LD_LIBRARY_PATH": system_libraries})
    first_pid = loading.stderr.split(":")[0]
    # The last of them comes from the system.
    required = loading.stderr.split("file=libdebuginfod")[0]
    return {"place": json.loads(run(heaptally, "report", "script.tally", "--json"))["sites"][0]["place"],
            "page": serve(heaptally), "top": draw_top(heaptally), "doctor": doctor.stdout,
            "libraries": re.findall(rf"{first_pid}:\s+calling init: (\S+)", required)}


system_libraries = f"/usr/lib/{os.uname().machine}-linux-gnu"
with open("script.py", "w") as file:
    file.write(SCRIPT)
run(sys.executable, "-m", "venv", "venv")
run("venv/bin/pip", "install", "--no-index", *glob.glob("*.whl"))
os.mkdir("unpacked")
run("tar", "-xf", *glob.glob("*.tar.gz"), "--strip-components=1", "-C", "unpacked")
print(json.dumps({"user": os.geteuid(), "peak": int(run("venv/bin/python", "-c", RECORD)),
                  "uses": [use("venv/bin/heaptally"), use("unpacked/bin/heaptally")]}))
