"""`top`, in a real terminal."""
import contextlib
import re
import shlex

from harness import HEAPTALLY, need
from serving import serve, wait_for


class Terminal:
    def __init__(self, lab):
        self.lab = lab

    def tmux(self, *words):
        return self.lab.run("tmux", "-f", "/dev/null", "-S", "tmux.socket", *words).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def expect(self, pattern):
        screens = []

        def look():
            screens[:] = [self.tmux("capture-pane", "-p")]
            return re.search(pattern, screens[0])
        try:
            wait_for(look)
        except AssertionError:
            raise AssertionError(f"no {pattern!r} in\n{screens[0]}") from None


@contextlib.contextmanager
def top(lab, pid):
    need("tmux")
    terminal = Terminal(lab)
    command = f"{shlex.quote(str(HEAPTALLY))} top {pid} --every 100ms; echo status $?; read line"
    terminal.tmux("new-session", "-d", "-x", "100", "-y", "30", "sh", "-c", command)
    try:
        yield terminal
    finally:
        terminal.tmux("kill-server")


def test_top_shows_sorts_and_details_places(lab):
    with serve(lab) as server, top(lab, server.pid) as terminal:
        terminal.expect(r"recording[\s\S]*data in use +8\.0 MiB[\s\S]*place\n +8\.0 MiB +0 +1 .*load_tables")
        server.ask(*["login"] * 64, "search")
        terminal.press("g")
        terminal.expect(r"\*growth.*\n +62\.5 KiB +\+62\.5 KiB +64 .*handle_login +server\.c:\d+")
        terminal.press("Enter")
        terminal.expect(r"Stack 1 of 1: 62\.5 KiB live in 64 blocks, 64 calls\n +handle_login.*\n +main")
        terminal.press("Enter", "z")
        terminal.expect(r"62\.5 KiB +0 +64")
        terminal.press("l", "Down", "Down", "Up", "Up", "Enter")
        terminal.expect(r"Stack 1 of 1: 8\.0 MiB")
        terminal.press("Escape")

        for width, height in ((7, 2), (70, 20)):
            terminal.tmux("resize-window", "-x", width, "-y", height)
            terminal.expect("heap")
        server.ctl("stop")
        terminal.expect(r"paused, [\s\S]*place")
        recording = server.finish()
        terminal.expect("ended")
        terminal.press("q")
        terminal.expect("status 0")
    assert recording.total("handle_login") == 64000 and recording.report["complete"]


def test_top_refuses_to_run_without_a_terminal(lab):
    with serve(lab) as server:
        assert "needs a terminal" in lab.heaptally("top", server.pid, status=2).stderr
        server.finish()


def test_top_names_the_allocator_that_keeps_freed_memory(lab):
    program = lab.build("keeps.c", "-ljemalloc", source="""#include <stdio.h>\n#include <stdlib.h>
        void *volatile blocks[20000];
        int main(void) {
            for (int i = 0; i < 20000; i++) blocks[i] = calloc(1, 200);
            for (int i = 0; i < 20000; i++) free(i % 10 ? blocks[i] : 0);
            puts("ready"), fflush(stdout), getchar();
        }""")
    with lab.start(HEAPTALLY, "run", "-q", program) as run:
        run.stdout.readline()
        command = ("top", run.pid, "--batch", "--count", "1")
        wait_for(lambda: "kept by jemalloc" in lab.heaptally(*command).stdout)
        run.communicate("\n")


def test_top_prints_to_a_pipe_in_batch_mode(lab):
    with serve(lab) as server:
        text = lab.heaptally("top", server.pid, "--batch", "--count", "2", "--every", "100ms").stdout
        server.finish()
    assert len(re.findall(r"place\n +8\.0 MiB +0 +1 .*load_tables", text)) == 2 and "\x1b" not in text
