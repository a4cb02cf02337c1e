"""Real programs behave under heaptally, with all trackers on, as they do alone."""
import concurrent.futures
import contextlib
import glob
import grp
import http.client
import os
import pwd
import shutil
import signal
import socket
from pathlib import Path

import pytest

from harness import HEAPTALLY, MIB, PROGRAMS, TIME_LIMIT_S, Lab, Recording, need
from runtimes import CONDA
from serving import all_trackers, notes, wait_for
from users import OWNER, as_user, shared_lab

REAL = PROGRAMS / "real"
#: What any program may leave unseen, for want of debug files or unwind tables, on a busy machine, or in a
#: garbage-collected heap.
USUAL_NOTES = {"names", "no_unwind_tables", "truncated_stacks", "waited", "outside_heap", "ledger_time"}


def compare(lab, scenario, expected_notes=(), heaptally=HEAPTALLY):
    """Plays `scenario(lab, prefix)` alone and recorded, each in a new folder. Returns the result that both
    had, and the recording."""
    path = lab.path / "real.tally"
    results = []
    recorder = [heaptally, "run", "-q", "-o", path, "--track", all_trackers(lab), "--"]
    for name, prefix in ("alone", []), ("recorded", recorder):
        (lab.path / name).mkdir()
        (lab.path / name).chmod(0o777)
        results.append(scenario(Lab(lab.path / name), prefix))
    assert results[1] == results[0]

    recording = Recording(lab, path)
    report = recording.report
    assert report["complete"], report["not_seen"]
    assert notes(recording) <= {*USUAL_NOTES, *expected_notes}, report["not_seen"]
    assert report["resident"]["peak"] > 0
    assert sum(process["heap"]["calls"] for process in report["processes"]) == report["heap"]["calls"]
    return results[0], recording


def command(*words, **options):
    def scenario(lab, prefix):
        result = lab.run(*prefix, *words, status=None, **options)
        return result.returncode, result.stdout, result.stderr
    return scenario


def programs(recording):
    return [Path(process["command"].split()[0]).name for process in recording.report["processes"]]


def made(recording, resource):
    return recording.total(metric="calls", options=["--resource", resource])


def find_server(name, *patterns):
    """The system's, or else that of tools/packages/conda.txt, which unlike Debian's starts no service."""
    for pattern in *patterns, f"{CONDA}/servers/sbin/{name}", f"{CONDA}/servers/bin/{name}":
        for path in glob.glob(pattern):
            return Path(path)
    pytest.skip(f"needs {name}")


def is_listening(family, address):
    with socket.socket(family) as probe:
        return probe.connect_ex(address) == 0


def test_git(lab):
    need("git")
    (status, output, _), recording = compare(lab, command("bash", REAL / "history.sh"))
    assert status == 1 and "Merge branch 'side'" in output
    commands = " ".join(process["command"] for process in recording.report["processes"])
    assert "pack-objects" in commands and "upload-pack" in commands
    assert made(recording, "thread") >= 2 and made(recording, "fshmmap") > 0


def test_bash(lab):
    (status, output, _), recording = compare(lab, command("bash", REAL / "jobs.sh"), ["sudden_end"])
    assert status == 3 and "HELLO\ny\n141 0\ncaught\njob: 7\ntimeout: 124\nno home\nmissing: 127\n" in output
    assert {"diff", "tr", "yes", "timeout", "sort"} <= set(programs(recording))


def test_parallel_make(lab):
    need("make")
    result, recording = compare(lab, command("make", "-j4", "-f", REAL / "parts.mk", env={"MAKEFLAGS": None}))
    assert result == (0, "10", "")
    names = [name.split("-linux-gnu-")[-1] for name in programs(recording)]  # As in x86_64-linux-gnu-as.
    assert [names.count(name) for name in ("make", "cc1", "as", "whole")] == [2, 7, 7, 1]


def test_node(lab):
    need("node")
    result, recording = compare(lab, command("node", REAL / "workers.js"))
    assert result == (4, "5000 child\n\nRangeError\n/page\n", "")
    assert programs(recording) == ["node", "echo"]
    assert recording.report["heap"]["bytes"] > 100000 * 100


def test_redis(lab):
    need("redis-cli", "redis-check-rdb")
    # It is one program with the server, and goes by the name that it is called by.
    server = lab.path / "redis-server"
    server.symlink_to(shutil.which("redis-check-rdb"))

    def scenario(lab, prefix):
        def ask(*words):
            return lab.run("redis-cli", "-s", "socket", *words).stdout

        with lab.start(*prefix, server, "--port", "0", "--unixsocket", "socket", "--logfile", "log",
                       "--enable-debug-command", "yes", "--io-threads", "2") as child:
            wait_for((lab.path / "socket").exists)
            answers = [ask("debug", "populate", "20000", "key", "500"),
                       ask("eval", "for i = 1, 1000 do redis.call('zadd', 'ranks', i, i) end", "0"),
                       ask("bgsave")]
            wait_for(lambda: "rdb_bgsave_in_progress:0" in ask("info", "persistence"))
            answers += [ask("debug", "reload", "nosave"), ask("debug", "digest"), ask("flushall", "async"),
                        ask("shutdown", "nosave")]
            return answers, child.communicate(timeout=TIME_LIMIT_S), child.returncode

    (answers, _, status), recording = compare(lab, scenario)
    assert status == 0 and answers[3] == "OK\n" and answers[4].strip("0\n")
    assert len(programs(recording)) == 2
    assert 20000 * 500 < recording.report["heap"]["peak"] < 20 * MIB


@pytest.mark.slow
def test_postgresql():
    server = find_server("postgres", "/usr/lib/postgresql/*/bin/postgres")
    # It refuses to run as root, and wants a user with a name.
    user = {} if os.geteuid() else as_user(pwd.getpwnam("nobody").pw_uid)
    query = """create table t as select i, md5(i::text) as name from generate_series(1, 100000) i;
               create index on t (name); analyze t;
               set parallel_setup_cost = 0; set parallel_tuple_cost = 0; set min_parallel_table_scan_size = 0;
               select count(*), sum(i) from t where name like 'a%'; select 1 / 0; checkpoint;"""

    def scenario(lab, prefix):
        def ask(text):
            result = lab.run(server.parent / "psql", "-XAth", lab.path, "postgres", input=text, **user)
            return result.stdout, result.stderr

        lab.run(server.parent / "initdb", "--no-sync", "--no-locale", "data", **user)
        with open(lab.path / "log", "w") as log, \
                lab.start(*prefix, server, "-D", "data", "-h", "", "-k", lab.path, "-F", stderr=log,
                          **user) as child:
            wait_for(lambda: "ready to accept" in (lab.path / "log").read_text())
            answers = [ask(query)]
            with concurrent.futures.ThreadPoolExecutor(4) as pool:
                answers += pool.map(ask, [f"select name from t where i = {i}" for i in range(1, 13)])
            child.terminate()
            return answers, child.wait(TIME_LIMIT_S)

    with shared_lab() as lab:
        (answers, status), recording = compare(lab, scenario, heaptally=lab.command)
        assert status == 0 and "division by zero" in answers[0][1] and len(set(answers)) == 13
        assert len(programs(recording)) >= 1 + 13 + 5
        assert made(recording, "segment") == 1 and made(recording, "pshmobj") > 0
        assert "left_behind" not in recording.text("--json", "--resource", "segment")


NGINX_SETTINGS = """daemon off; worker_processes 2; pid pid; error_log log notice; events {}
http {
    access_log off; gzip on; gzip_types *; sendfile on;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server { listen unix:FOLDER/socket; root .; location /proxy/ { proxy_pass http://unix:FOLDER/socket:/; } }
}"""


@pytest.mark.slow
def test_nginx():
    server = find_server("nginx", "/usr/sbin/nginx")
    user = "" if os.geteuid() else f"user nobody {grp.getgrgid(pwd.getpwnam('nobody').pw_gid).gr_name};"

    def scenario(lab, prefix):
        def get(path):
            with contextlib.closing(http.client.HTTPConnection("localhost")) as connection:
                connection.sock = socket.socket(socket.AF_UNIX)
                connection.sock.connect(str(lab.path / "socket"))
                connection.request("GET", path, headers={"Accept-Encoding": "gzip"})
                response = connection.getresponse()
                return response.status, response.read()

        lab.write("page", "words " * 50000)
        lab.write("settings", NGINX_SETTINGS.replace("FOLDER", str(lab.path)) + user)
        with lab.start(*prefix, server, "-p", lab.path, "-e", "log", "-c", "settings") as child:
            wait_for(lambda: is_listening(socket.AF_UNIX, str(lab.path / "socket")))
            answers = [get(path) for path in ("/page", "/proxy/page", "/missing") * 20]
            child.send_signal(signal.SIGHUP)
            wait_for(lambda: (lab.path / "log").read_text().count("exited with code 0") == 2)
            answers.append(get("/page"))
            child.send_signal(signal.SIGQUIT)
            return answers, child.communicate(timeout=TIME_LIMIT_S), child.returncode

    # Under root, its workers become another user.
    with shared_lab() as lab:
        (answers, _, status), recording = compare(lab, scenario, heaptally=lab.command)
        assert status == 0 and [code for code, _ in answers[-4:]] == [200, 200, 404, 200]
        assert len(programs(recording)) == 5
        assert made(recording, "fd") > 61


@pytest.mark.slow
def test_jvm(lab):
    need("java", "javac")
    lab.run("javac", "-d", ".", REAL / "Workers.java")
    result, recording = compare(lab, command("java", "-XX:-UsePerfData", "-cp", lab.path, "Workers"))
    assert result == (4, f"5000 499999500000\noverflow\nnull\n{32 * MIB}\n", "")
    assert programs(recording) == ["java", "sh"]
    assert recording.total("Unsafe_AllocateMemory0", metric="peak") >= 32 * MIB


@pytest.mark.slow
def test_go(lab):
    need("go")
    lab.run("go", "build", "-o", "workers", REAL / "workers.go", timeout=5 * TIME_LIMIT_S,
            env={"GOCACHE": HEAPTALLY.parents[1] / "tests/go-cache", "GOPROXY": "off", "CGO_ENABLED": 1})
    (status, output, _), recording = compare(lab, command(lab.path / "workers"), ["sudden_end", "cgo"])
    assert status == 4 and "nil pointer" in output and output.endswith("child\n <nil>\n")
    assert programs(recording) == ["workers", "sh"]
    assert recording.total("site_c") == 20 * 500 * 1000


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", [[], ["--no-sandbox"]], ids=["sandbox", "no-sandbox"])
def test_chromium(sandbox):
    need("chromium")
    user = {} if os.geteuid() else as_user(OWNER)

    def scenario(lab, prefix):
        page = lab.write("page.html", "<body><script>document.body.textContent = "
                         "Array.from({length: 1e6}, (_, i) => i).reduce((a, b) => a + b)</script>")
        return lab.run(*prefix, "chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
                       "--disable-background-networking", "--disable-component-update", "--disable-sync",
                       "--host-resolver-rules=MAP * ~NOTFOUND", *sandbox, f"--user-data-dir={lab.path}",
                       "--dump-dom", page.as_uri(), env={"HOME": lab.path}, **user).stdout

    with shared_lab() as lab:
        if not sandbox and lab.run("unshare", "-U", "true", status=None, **user).returncode:
            pytest.skip("this machine allows no user namespaces")
        # Its own allocator is partly inlined, which the profile has to say.
        expected = ["unpatched", "contradictions", "sudden_end", "seccomp", "pagemap"]
        output, recording = compare(lab, scenario, expected, lab.command)
        assert "499999500000" in output and "unpatched" in notes(recording)
        assert programs(recording).count("chromium") >= 4
        assert recording.report["contradictions"] < recording.report["heap"]["calls"] / 1000
