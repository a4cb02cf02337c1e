"""Real servers under load, scanned for leaks every second, on the oldest and the newest glibc.

They come from conda-forge, whose programs run on both, and are started through that glibc's loader.
"""
import concurrent.futures
import contextlib
import json
import signal
import socket
import time
import urllib.request

import pytest

from glibcs import NEWEST
from harness import HEAPTALLY, PROGRAMS, TIME_LIMIT_S, Lab, Recording
from runtimes import CONDA
from serving import program_of, wait_for
from snippets import said

LOAD_S = 60
TIMER_S = 2  # Longer than the period of the snapshots.
CHECKED_SNAPSHOTS = range(5, LOAD_S - 5, 4)
PAGE = bytes(range(256)) * 4096
GLIBCS = {"oldest": CONDA / "glibc-2.28/x86_64-conda-linux-gnu/sysroot/lib64",
          "newest": NEWEST / "root/usr/lib/x86_64-linux-gnu"}
SERVERS = {"redis": CONDA / "redis/bin/redis-server", "nginx": CONDA / "servers/sbin/nginx",
           "python": CONDA / "python-3.12/bin/python3"}
NGINX_SETTINGS = """daemon off; user root; worker_processes 2; pid pid; error_log log warn; events {}
thread_pool default threads=4;
http {
    access_log off; aio threads; client_header_timeout 2s;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server { listen 127.0.0.1:PORT; root .; }
}"""


def connect(port):
    return socket.create_connection(("127.0.0.1", port), timeout=10)


def fetch(port, path):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}{path}", timeout=10) as response:
        return response.read()


def get_page(port):
    assert fetch(port, "/page") == PAGE


def ask_redis(port, request, answer):
    with connect(port) as connection, connection.makefile("rb") as stream:
        connection.sendall(request)
        assert stream.read(len(answer)) == answer


def set_and_get(port):
    value = str(time.monotonic_ns()).encode() * 1000
    ask_redis(port, b"set key %s\r\nget key\r\n" % value, b"+OK\r\n$%d\r\n%s\r\n" % (len(value), value))


def await_redis_timeout(port):
    ask_redis(port, b"blpop nothing %d\r\n" % TIMER_S, b"*-1\r\n")


def await_nginx_timeout(port):
    with connect(port) as connection:
        assert connection.recv(1) == b""


def repeat(action, port):
    """Gives how long each took."""
    durations, end = [], time.monotonic() + LOAD_S
    while (started := time.monotonic()) < end:
        action(port)
        durations.append(time.monotonic() - started)
        time.sleep(0.02)
    return durations


def is_listening(port):
    with contextlib.suppress(ConnectionRefusedError), connect(port):
        return True
    return False


def serve(lab, libc, name):
    """Gives the number of requests, the durations of the timers, and the recording."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    lab.write("page", PAGE)
    lab.write("settings", NGINX_SETTINGS.replace("PORT", str(port)))
    arguments, request, timer = {
        "redis": (["--bind", "127.0.0.1", "--port", port, "--save", "", "--logfile", "log",
                   "--io-threads", "2"],
                  set_and_get, await_redis_timeout),
        "nginx": (["-p", lab.path, "-e", "log", "-c", "settings"], get_page, await_nginx_timeout),
        "python": ([PROGRAMS / "leaks/server.py", port], get_page, None),
    }[name]
    command = [libc / "ld-linux-x86-64.so.2", "--library-path", libc, SERVERS[name], *arguments]
    with lab.start(HEAPTALLY, "run", "-q", "--leaks", "--snapshot-every", "1s", "-o", "p.tally", "--",
                   *command) as child, \
            concurrent.futures.ThreadPoolExecutor() as pool:
        wait_for(lambda: is_listening(port))
        with open(f"/proc/{program_of(child)}/maps") as maps:
            assert f"{libc.resolve()}/libc" in maps.read()
        timers = timer and pool.submit(repeat, timer, port)
        requests = repeat(request, port)
        kinds = [timers.result()] if timer else json.loads(fetch(port, "/timers")).values()
        assert all(len(durations) >= LOAD_S / (TIMER_S + 1) for durations in kinds)
        child.send_signal(signal.SIGTERM)
        assert (child.communicate(timeout=TIME_LIMIT_S)[1], child.returncode) == ("", 0)
    return len(requests), sum(kinds, []), Recording(lab, lab.path / "p.tally")


@pytest.mark.slow
def test_no_request_fails_and_no_timer_is_missed(lab):
    """All six run side by side."""
    for path in *GLIBCS.values(), *SERVERS.values():
        if not path.exists():
            pytest.skip(f"needs {path}")
    with concurrent.futures.ThreadPoolExecutor(len(GLIBCS) * len(SERVERS)) as pool:
        runs = {(name, age): pool.submit(serve, Lab(lab.path / f"{name}-{age}"), libc, name)
                for name in SERVERS for age, libc in GLIBCS.items()}
    for (name, age), run in runs.items():
        requests, timers, recording = run.result()
        scans = sum("leaks" in recording.json("--at", f"every#{turn}") for turn in CHECKED_SNAPSHOTS)
        print(f"{name}, {age} glibc: {requests} requests, {len(timers)} timers of "
              f"{min(timers):.3f} to {max(timers):.3f} s, {scans} scans checked", *said(recording))
        assert TIMER_S - 0.02 <= min(timers) and max(timers) < TIMER_S + 0.9
        assert scans >= len(CHECKED_SNAPSHOTS) * 3 / 4  # One scan may serve two snapshots.
        assert not {"leaks_unscanned", "leaks_disturbed", "leaks_threads"} & set(said(recording))
