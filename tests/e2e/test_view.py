"""`heaptally view`: its server, its file, and the page in browsers. The page's own tests are in web/test."""
import base64
import contextlib
import http.client
import json
import os
import re
import shutil
import signal
import urllib.parse
import zlib

import pytest

from harness import BUILD, HEAPTALLY, PROGRAMS, ROOT, need
from inspecting import waiting
from jobs import AS_ROOT
from serving import wait_for

SOURCES = PROGRAMS / "web"
PLAIN_NAME = b"function_with_a_name_like_some_markup"
MARKUP_NAME = b"</script><img src=x onerror=alert(2)>"


@pytest.fixture(scope="module")
def program(module_lab):
    path = module_lab.build("web/shop.c", "-D_GNU_SOURCE")
    path.write_bytes(path.read_bytes().replace(PLAIN_NAME, MARKUP_NAME))
    return path


@pytest.fixture(scope="module")
def shop(module_lab, program):
    return module_lab.record(program, options=["--leaks", "--track", "memory,file,stack,globals"])


class Server:
    def __init__(self, address):
        self.address = address
        self.parts = urllib.parse.urlsplit(address)

    def get(self, path, method="GET", body=None, **headers):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.parts.port)) as connection:
            whole = path if path.startswith("/") else self.parts.path + path
            connection.request(method, whole, body, headers)
            response = connection.getresponse()
            response.body = response.read().decode()
            return response

    def ask(self, topic, **parameters):
        answer = json.loads(self.get(f"ask/{topic}?{urllib.parse.urlencode(parameters)}").body)
        answer["names"] = {row[0]: row[1] for row in answer.get("labels", [])}
        return answer

    def source(self, name):
        label = next(row[0] for row in self.ask("lines")["labels"] if row[2].endswith(name))
        return self.ask("source", label=label)


@contextlib.contextmanager
def serve(lab, *arguments, env=None):
    env = {"DISPLAY": None, "WAYLAND_DISPLAY": None, "BROWSER": None, **(env or {})}
    with lab.start(HEAPTALLY, "view", *arguments, env=env) as child:
        address = child.stdout.readline().strip()
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[0-9a-f]{32}/", address), child.stderr.read()
        yield Server(address)
        child.send_signal(signal.SIGINT)
        assert child.wait() == 0


def carried(page):
    """The answers in a file that --html wrote, by question."""
    lines = page.read_text().split('id="answers">\n')[1].split("</script>")[0].splitlines()
    return {question: zlib.decompress(base64.b64decode(packed + "==")).decode()
            for question, packed in map(str.split, lines)}


SCRIPT = """
def steady():
    return bytes(20 << 20)

def grows(size):
    return bytes(size << 20)

def a_function_with_a_name_of_forty_five_letters():
    return bytearray(1 << 20)

held = steady(), grows({}), a_function_with_a_name_of_forty_five_letters()
"""


@pytest.fixture(scope="module")
def page_settings(module_lab, program, shop):
    """Records the profiles that the scripts in web/test open, and gives their settings."""
    lab = module_lab

    def record(name, *command, options=(), **checks):
        lab.heaptally("run", "-q", "-o", name, *options, "--", *command, **checks)

    baseline = lab.record(program, "fewer")
    sampled = lab.record(program, options=["--sample", "64K"])
    lab.run(BUILD / "tests/rank_tool", shop.path, "ranked.tally")
    record("held.tally", program, options=["--holders"])
    record("empty.tally", "true")
    lab.heaptally("export", shop.path, "--format", "massif", "-o", "massif.out")
    mapper = lab.build("mapper.c", source="""#include <sys/mman.h>
        int main(void) { mmap(0, 1 << 25, PROT_WRITE, MAP_PRIVATE | MAP_ANON | MAP_POPULATE, -1, 0); }""")
    record("mapper.tally", mapper, options=["--track", "memory,mapping"])
    record("memfd.tally", lab.build("ram_files.c"), "memfd")
    record("files.tally", program, options=["--track", "file"])

    phases = lab.build("web/phases.c")
    code = phases.read_bytes()
    phases.write_bytes(code.replace(b"helpeR", b"helper").replace(b"operator_x", b"operator[]"))
    for side, script in [("old", SCRIPT.format(1)), ("new", "# One more line.\n" + SCRIPT.format(3))]:
        record(f"{side}/script.tally", "/usr/bin/python3", lab.write(f"{side}/script.py", script))
        record(f"{side}/phases.tally", phases)
    changing = lab.build("web/changing.c")
    record("old/sizes.tally", changing, 32 << 20, 16 << 20, 12 << 20, 2 << 20, 0)
    record("new/sizes.tally", changing, 40 << 20, 16 << 20, 8 << 20, 4 << 20, 0)
    record("same.tally", changing, (32 << 20) + 300, 16 << 20, 12 << 20, 2 << 20, 0)
    record("steps.tally", changing, 1, 1, 1, 1, 210, options=["--leaks"])
    record("killed.tally", phases, "killed", options=["--leaks"], status=None)
    lab.run(BUILD / "tests/rank_tool", "new/phases.tally", "paired.tally", 2)
    return dict(shop=shop.path, baseline=baseline.path, sampled=sampled.path)


def drive_page(lab, script, browser, settings):
    """Runs one of the scripts in web/test."""
    command = {"chromium": "chromium", "firefox": "firefox-esr"}[browser]
    need(command, "node")
    if not (ROOT / "web/node_modules/playwright-core").exists():
        pytest.skip("needs tools/install-web-tools")
    settings = {"heaptally": HEAPTALLY, "sources": SOURCES, **settings, browser: shutil.which(command)}
    result = lab.run("node", ROOT / f"web/test/{script}.js", status=None, timeout=300,
                     env={"WEB_TEST": json.dumps(settings, default=str)})
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("script, browser", [
    ("page", "chromium"),
    pytest.param("choices", "chromium", marks=pytest.mark.slow),
    pytest.param("scopes", "chromium", marks=pytest.mark.slow),
    pytest.param("page", "firefox", marks=pytest.mark.slow),
    pytest.param("choices", "firefox", marks=pytest.mark.slow),
])
def test_page(module_lab, page_settings, script, browser):
    shutil.copy(page_settings["baseline"], module_lab.path / "changing.tally")
    drive_page(module_lab, script, browser, page_settings)


@pytest.fixture(scope="module")
def broker(module_lab):
    """The program, which is recorded in broker.tally."""
    path = module_lab.build("web/broker.cpp", "-DLONG_NAMES")
    code = path.read_bytes()
    for name in [b"type_with_a_name_like_some_markup____", b"variable_with_a_name_like_some_markup"]:
        code = code.replace(name, MARKUP_NAME)
    path.write_bytes(code)
    module_lab.heaptally("run", "-q", "--holders", "-o", "broker.tally", "--", path)
    return path


@pytest.mark.slow
@pytest.mark.parametrize("browser", ["chromium", "firefox"])
def test_panel_of_holders(module_lab, broker, shop, browser):
    with waiting(module_lab, broker, "wait") as child:
        module_lab.heaptally("inspect", "-o", "inspected.tally", child.target)
    script = module_lab.write("cycles.py", """import gc, heaptally
heaptally.snapshot("start of work")
gc.disable()
for _ in range(100):
    ring = [bytes(1 << 18) + b"x"]
    ring.append(ring)
heaptally.snapshot("dropped")
""")
    module_lab.heaptally("run", "-q", "--holders", "-o", "garbage.tally", "--", "/usr/bin/python3", script,
                         env={"PYTHONPATH": ROOT / "languages/python"})
    drive_page(module_lab, "holders", browser, {"shop": shop.path})


@pytest.mark.slow
def test_a_rank_under_a_wrapper_script_has_one_figure(lab):
    need("mpirun")
    program = lab.build("web/changing.c")
    wrapper = lab.write("wrapper", f"date\n{program} $((OMPI_COMM_WORLD_RANK + 1))000000 0 0 0 0\ndate\n")
    recording = lab.record("mpirun", "--oversubscribe", "-np", 2, "sh", wrapper, env=AS_ROOT)
    with serve(lab, recording.path) as server:
        assert [row["rank"] for row in server.ask("report", section="ranks")["ranks"]] == [0, 1]
        assert server.ask("members", metric="bytes", focus="^large$")["ranks"] == [1_000_000, 2_000_000]


def test_parts_of_holders_add_up_to_what_they_retain(module_lab, broker):
    with serve(module_lab, "broker.tally", "--source-dir", SOURCES) as server:
        assert server.ask("run")["holders"] == {"usual": "end", "moments": ["warm", "loaded", "peak", "end"]}
        answer = server.ask("holders", at="warm")
        assert "not read at that moment" in server.ask("holders", at="unread")["error"]
        assert "Broker *broker;" in server.ask("source", declaring=SOURCES / "broker.cpp")["text"]
        assert "no holder is declared" in server.ask("source", declaring=SOURCES / "shop.c")["error"]
    sums = [0] * len(answer["holders"])
    for holder, _, _, size, _ in answer["parts"]:
        sums[holder] += size
    for row in range(len(sums) - 1, 0, -1):
        sums[answer["holders"][row]["parent"]] += sums[row]
    assert sums == [holder["bytes"] for holder in answer["holders"]] and sums[0] > 120 * 50000


def test_server_wants_its_token_and_a_loopback_name(lab, shop):
    with serve(lab, shop.path) as server:
        assert "<script" in server.get("").body
        assert "default-src 'self'" in server.get("").headers["Content-Security-Policy"]
        for path in ["/", "/app.js", "/ask/run", f"/{'0' * 32}/", server.parts.path[:-2] + "/ask/run"]:
            assert server.get(path).status == 403
        for host in ["example.com", "localhost.example.com", "127.0.0.1.example.com:80", "localhost:1@x", ""]:
            assert server.get("ask/run", Host=host).status == 403
        # An SSH tunnel may use any port on the other side.
        for host in ["localhost:8080", "127.0.0.1:1", "[::1]:9000", "LOCALHOST"]:
            assert server.get("ask/run", Host=host).status == 200
        assert server.get("ask/run", "POST").status == 405
        assert server.get("../../etc/passwd").status == 404


def test_server_keeps_to_http(lab, shop):
    with serve(lab, shop.path) as server:
        assert server.get("generation", body="x" * 500_000).body == "0"
        assert server.get("ask/run", "PUT").headers["Allow"] == "GET, HEAD"
        head = server.get("app.css", "HEAD")
        assert not head.body and int(head.headers["Content-Length"]) > 0
        assert server.get("ask/tree?focus&=&&").status == 200


def test_bad_questions_are_explained(lab, shop):
    with serve(lab, shop.path) as server:
        assert "choose from" in server.ask("ranking", metric="weight")["error"]
        assert "not a regular expression" in server.ask("tree", focus="(")["error"]
        assert "not a place" in server.ask("tree", zoom="..")["error"]
        assert "--baseline" in server.ask("tree", baseline=1)["error"]
        assert "no label" in server.ask("source", label=10 ** 9)["error"]
        assert "no section" in server.ask("report")["error"]
        assert "no topic" in server.ask("weather")["error"]


def test_browser_gets_an_address_that_works_once(lab, shop):
    browser = lab.write("browser", '#!/bin/sh\necho "$2" > part && mv part opened\n')
    browser.chmod(0o755)
    with serve(lab, shop.path, env={"BROWSER": f"./missing:{browser} --new %s"}) as server:
        wait_for((lab.path / "opened").exists)
        invitation = urllib.parse.urlsplit((lab.path / "opened").read_text().strip()).path
        assert invitation.strip("/") not in server.address
        assert server.get(invitation).headers["Location"] == server.parts.path
        assert server.get(invitation).status == 403


def test_source_comes_only_from_allowed_folders(lab, shop):
    with serve(lab, shop.path) as server:
        assert "outside the folders" in server.source("shop.c")["error"]
    with serve(lab, shop.path, "--source-dir", SOURCES) as server:
        assert server.source("shop.c")["text"] == (SOURCES / "shop.c").read_text()


def test_source_that_has_moved_is_found_but_not_through_a_link(lab):
    text = "#include <stdlib.h>\nint main(void) { return !malloc(9); }\n"
    recording = lab.record(lab.build("old/src/a.c", source=text))
    (lab.path / "old").rename(lab.path / "new")
    with serve(lab, recording.path, "--source-map", f"{lab.path}/old/=new") as server:
        assert server.source("a.c").items() >= {"text": text, "guessed": False}.items()
    with serve(lab, recording.path, "--source-dir", "new") as server:
        assert server.source("a.c").items() >= {"text": text, "guessed": True}.items()
        (lab.path / "new/src/a.c").unlink()
        assert "not found" in server.source("a.c")["error"]
        os.symlink(lab.write("newer/secret", "secret"), lab.path / "new/src/a.c")
        assert "outside the folders" in server.source("a.c")["error"]


@pytest.mark.parametrize("text, is_shown", [
    ("#include <stdlib.h>\nvoid *make_table(void) { return malloc(9); }\n"
     "int main(void) { return !make_table(); }\n", True),
    ("int something_else;\n" * 9, False),
    ("void *make_table(void);", False),
], ids=["same", "other functions", "too short"])
def test_source_of_the_same_base_name_must_fit_the_frames(lab, text, is_shown):
    recording = lab.record(lab.build("gone/a.c", source="""#include <stdlib.h>
        __attribute__((noinline)) void *make_table(void) { return malloc(9); }
        int main(void) { return !make_table(); }"""))
    (lab.path / "gone/a.c").unlink()
    lab.write("a.c", text)
    with serve(lab, recording.path) as server:
        answer = server.source("a.c")
    assert answer["text"] == text if is_shown else "may be another file" in answer["error"]


def test_a_baseline_is_asked_about_the_same_program(lab, program, shop):
    baseline = lab.record(program, "fewer")
    with serve(lab, shop.path, "--baseline", baseline.path) as server:
        child = server.ask("run")["processes"][1]["pid"]
        sides = server.ask("changes", metric="bytes", baseline=1, process=child)
    assert (sides["old"]["total"], sides["new"]["total"]) == (50000, 50000)


def test_every_text_narrows_and_need_not_be_a_pattern(lab, shop):
    with serve(lab, shop.path) as server:
        def total(filters):
            return json.loads(server.get(f"ask/totals?metric=bytes&{filters}").body)["total"]

        assert total("with=FILLED&with=take_orders") == 2048 * 4000
        assert total("with=shop.c:29") == total("with=^load_cat") == 6 << 20
        assert total("with=operator[]") == 0


@pytest.mark.parametrize("metric", ["peak", "calls", "bytes"])
def test_functions_and_calls_add_up_as_the_folded_stacks_do(lab, shop, metric):
    stacks = shop.folded(metric)
    with serve(lab, shop.path) as server:
        answer = server.ask("functions", metric=metric, wrappers=1)
    names = answer["names"]
    assert {names[row["label"]] for row in answer["functions"]} == set().union(*stacks)
    for row in answer["functions"]:
        name = names[row["label"]]
        assert row["total"] == stacks.total(name)
        assert row["self"] == sum(value for stack, value in stacks.items() if stack[-1] == name)
    for call in answer["calls"]:
        pair = names[call["caller"]], names[call["callee"]]
        assert call["figure"] == sum(stacks[stack] for stack in stacks if pair in zip(stack, stack[1:]))


def test_server_follows_a_running_recording(lab):
    script = "import sys\nfor line in sys.stdin: held = bytearray(int(line)); print(flush=True)"
    with lab.start(HEAPTALLY, "run", "-q", "-o", "live.tally", "--", "/usr/bin/python3", "-c", script) as run:
        def hold(size):
            print(size, file=run.stdin, flush=True)
            run.stdout.readline()
            lab.heaptally("ctl", run.pid, "snapshot")

        hold(10 << 20)
        wait_for((lab.path / "live.tally").exists)
        with serve(lab, "live.tally") as server:
            assert not server.ask("run")["complete"] and server.ask("totals")["total"] < 30 << 20
            hold(40 << 20)
            wait_for(lambda: server.get("generation") and server.ask("totals")["total"] > 40 << 20)
            run.communicate()
            wait_for(lambda: server.get("generation") and server.ask("run")["complete"])


def test_server_chooses_the_metric_that_the_report_does(lab, program):
    recording = lab.record(program, options=["--track", "memory,file,memtransfer"])
    with serve(lab, recording.path) as server:
        chosen = {resource["name"]: (resource["default_metric"], resource["default_timed_metric"])
                  for resource in server.ask("run")["resources"]}
    assert (chosen["memtransfer"], chosen["fd"]) == (("bytes", "bytes"), ("peak", "live"))


def test_a_changed_file_is_read_as_it_was_at_first(lab):
    leaker = lab.build(source="""#include <stdlib.h>
        void *volatile sink;
        __attribute__((noinline)) void hidden(int count) { while (count--) sink = malloc(1000); sink = 0; }
        int main(int count, char **words) { hidden(10 * count); }""")
    first, second = (lab.record(leaker, *words, options=["--leaks"]) for words in ([], ["more"]))
    lab.heaptally("export", first.path, "-f", "massif", "-o", "massif.out")
    with serve(lab, shutil.copy(first.path, lab.path / "served"), "--suppressions",
               lab.write("rules", "leak:hidden\n")) as server:
        for generation, (path, peak) in enumerate([(second.path, 20000), (lab.path / "massif.out", 10000)]):
            os.replace(path, lab.path / "served")
            assert server.get("generation").body == str(generation + 1)
            assert server.ask("totals", metric="peak")["total"] == peak
            assert generation or server.ask("totals", metric="lost")["total"] == 0


def test_suppressions_from_a_pipe_hold_for_every_profile(lab, shop):
    shutil.copy(shop.path, lab.path / "served")
    os.mkfifo(lab.path / "rules")
    with lab.start("sh", "-c", "echo leak:lose_parcels > rules"), \
            serve(lab, "served", "--baseline", shop.path, "--suppressions", "rules") as server:
        os.replace(shutil.copy(shop.path, lab.path / "next"), lab.path / "served")
        assert server.get("generation").body == "1"
        sides = server.ask("changes", metric="lost", baseline=1, focus="lose_parcels")
        assert (sides["old"]["total"], sides["new"]["total"]) == (0, 0)
    command = '"$0" diff "$1" "$1" --metric lost --json --suppressions <(echo leak:lose_parcels)'
    result = lab.run("bash", "-c", command, HEAPTALLY, shop.path)
    assert json.loads(result.stdout)["totals"]["lost"]["change"] == 0


def test_file_holds_source_only_on_request(lab, shop):
    for options, expected in [([], False), (["--with-source"], True)]:
        lab.heaptally("view", shop.path, "--html", "page.html", "--source-dir", SOURCES, *options)
        answers = carried(lab.path / "page.html")
        assert any("usleep(4000)" in text for text in answers.values()) == expected
        assert {"tree?&metric=peak", "tree?&metric=live&at=busy"} <= answers.keys()


@pytest.mark.parametrize("arguments, message", [
    (["--html", "other.tally"], "is a profile's name"),
    (["--html", "missing/page.html"], "No such file"),
    (["--html", "/dev/full"], "No space left"),
    (["--port", "70000"], "the highest port"),
    (["--source-dir", "nowhere"], "cannot use nowhere"),
    (["--source-map", "/build"], "not a map of paths"),
    (["--baseline", "gone.tally"], "gone.tally"),
    (["--at", "lunch"], "there is no moment 'lunch'"),
])
def test_bad_usage_is_explained(lab, shop, arguments, message):
    assert message in lab.heaptally("view", shop.path, *arguments, status=2).stderr


def test_port_in_use_is_explained(lab, shop):
    with serve(lab, shop.path) as server:
        result = lab.heaptally("view", shop.path, "--port", server.parts.port, status=2)
    assert "Address already in use" in result.stderr


def test_other_commands_do_not_load_the_http_library(lab):
    assert "microhttpd" not in lab.run("readelf", "--dynamic", HEAPTALLY).stdout
