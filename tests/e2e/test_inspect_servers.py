"""`heaptally inspect` on servers with planted growth, and on one that is busy."""
import concurrent.futures
import contextlib
import itertools
import socket
import threading

import pytest

from harness import MIB, PROGRAMS, need
from inspecting import gcore, inspect, notes, waiting
from runtimes import CONDA
from serving import wait_for
from test_leak_servers import connect, is_listening

REQUESTS = 10000
NGINX_SETTINGS = """daemon off; user root; master_process off; pid pid; error_log log warn;
events { worker_connections 1024; }
http {
    access_log off; client_header_buffer_size 64k; client_header_timeout 600s;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server { listen 127.0.0.1:PORT; return 200; }
}"""


def ask(server, numbers):
    """Sends a request for each number on one connection, and checks each answer."""
    with connect(int(server.lines[0])) as connection, connection.makefile("rw") as stream:
        for number in numbers:
            line = f"request {number} " + "x" * (number % 90)
            print(line, file=stream, flush=True)
            assert stream.readline() == f"{len(line)}\n"


def grow_and_inspect(lab, *command):
    """The second of two inspections, and their difference."""
    with waiting(lab, *command) as server:
        ask(server, range(500))
        before = inspect(lab, server.target)
        ask(server, range(REQUESTS))
        after = inspect(lab, server.target)
    assert notes(after).keys() <= {"inspected", "disturbed_call"}
    return after, lab.heaptally("diff", before.path, after.path).stdout


def main_holders(inspection):
    """The paths that retain most of the heap."""
    return [holder["path"] for holder in inspection.report["holders"]
            if holder["retained"] > 0.7 * inspection.report["heap"]["peak"]]


def assert_named(inspection, difference, name, type=None):
    assert not type or f"{REQUESTS + 500:,} x {type}" in inspection.stdout.replace("×", "x")
    assert any(name in path for path in main_holders(inspection)), inspection.stdout
    assert name in inspection.stdout and name in difference
    assert inspection.total(metric="lost") < 1000 and not inspection.report["findings"]


def test_a_cpp_server(lab):
    assert_named(*grow_and_inspect(lab, lab.build("inspect/server.cpp")), "server->closed", "Session")


@pytest.mark.slow
def test_a_rust_server(lab):
    need("rustc")
    lab.run("rustc", "-O", "-g", PROGRAMS / "inspect/server.rs")
    assert_named(*grow_and_inspect(lab, "./server"), "HISTORY", "server::Request")


def test_a_python_service(lab):
    inspection, difference = grow_and_inspect(lab, "/usr/bin/python3", PROGRAMS / "inspect/service.py")
    assert_named(inspection, difference, "audit_log", "Entry")


@pytest.mark.slow
def test_nginx_with_clients_that_never_finish_their_requests(lab):
    nginx = CONDA / "servers/sbin/nginx"
    if not nginx.exists():
        pytest.skip(f"needs {nginx}")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    lab.write("settings", NGINX_SETTINGS.replace("PORT", str(port)))
    with lab.start(nginx, "-p", lab.path, "-e", "log", "-c", "settings") as server, \
            contextlib.ExitStack() as clients:
        wait_for(lambda: is_listening(port))
        before = inspect(lab, server.pid)
        for _ in range(400):
            clients.enter_context(connect(port)).sendall(b"GET / HTTP/1.1\r\nCookie: " + b"x" * 60000)
        wait_for(lambda: inspect(lab, server.pid).report["heap"]["peak"] > 400 * 65536)
        after = inspect(lab, server.pid)
        assert server.poll() is None
    assert after.total("blocks of 64-128 KiB", metric="peak") == pytest.approx(25 * MIB, rel=0.03)
    assert_named(after, lab.heaptally("diff", before.path, after.path).stdout, "ngx_")


def test_a_core_names_the_same_holders(lab):
    with waiting(lab, lab.build("inspect/server.cpp"), env={"MALLOC_ARENA_MAX": 1}) as server:
        ask(server, range(2000))
        wait_for(lambda: len(list((lab.path / f"/proc/{server.target}/task").iterdir())) == 2)
        live, dumped = inspect(lab, server.target), inspect(lab, gcore(lab, server.target))
    assert main_holders(live) and dumped.report["holders"] == live.report["holders"]
    assert dumped.report["types"] == live.report["types"]


@pytest.mark.parametrize("count", [5, pytest.param(200, marks=pytest.mark.slow)])
def test_a_busy_server_fails_no_request(lab, count):
    done, numbers = threading.Event(), itertools.count()

    def send_requests(server):
        while not done.is_set():
            ask(server, itertools.islice(numbers, 200))

    with waiting(lab, lab.build("inspect/server.cpp"), 3000) as server, \
            concurrent.futures.ThreadPoolExecutor() as pool:
        clients = [pool.submit(send_requests, server) for _ in range(4)]
        try:
            for _ in range(count):
                assert notes(inspect(lab, server.target)).keys() <= {"inspected", "disturbed_call"}
        finally:
            done.set()
        for client in clients:
            client.result()
        server.communicate()
    assert server.returncode == 0 and next(numbers) > 10 * count
