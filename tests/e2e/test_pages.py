"""`run --pages`: the exact resident peak from tracing system calls."""
import os
import signal
import time
from pathlib import Path

import pytest
from harness import HEAPTALLY, KIB, MIB, ROOT, need

PAGES = ["--pages"]
HEADERS = "".join(f"#include <{name}.h>\n" for name in (
    "errno", "pthread", "signal", "stdio", "stdlib", "string", "sys/mman", "sys/wait", "unistd"))
FILL = HEADERS + """
static char *fill(size_t mib)
{
    char *start = mmap(0, mib << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memset(start, 1, mib << 20);
}
"""


@pytest.fixture
def stage(lab):
    source = (ROOT / "tests/cases/resident/pipeline/stage.c").read_text()
    return lab.build("stage.c", "-static", source=source)


def anonymous_peak(lab, *command, **options):
    return lab.record(*command, options=PAGES, **options).report["resident"]["peak_anonymous"]


def wait_until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("it never happened")


def status_field(pid, name):
    return Path(f"/proc/{pid}/status").read_text().split(f"\n{name}:")[1].split()[0]


@pytest.mark.parametrize("runs", [3, pytest.param(20, marks=pytest.mark.slow)])
def test_a_pipeline_has_the_same_peak_in_every_run(lab, stage, runs):
    pipeline = f"{stage} hold 20 2 0 | {stage} second 15 1 0"
    peaks = [anonymous_peak(lab, "sh", "-c", pipeline) for _ in range(runs)]
    assert 38 * MIB <= min(peaks) <= max(peaks) <= min(peaks) * 1.001 < 39 * MIB


def test_growth_between_many_small_releases_is_still_found_to_the_page(lab):
    program = lab.build(source=FILL + """
        int main(int argc, char **argv)
        {
            for (int i = 0; i < 400; i++) {
                fill(1);
                for (int k = 0; k < 4 && (argc > 1 || i == 399); k++)
                    munmap(memset(mmap(0, 8192, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 8192), 8192);
            }
        }""")
    once, often = (lab.record(program, *words, options=PAGES).report["resident"] for words in ([], ["often"]))
    assert often["peak_anonymous"] == pytest.approx(once["peak_anonymous"], abs=4 * KIB)
    assert often["at_peak"]["mappings"] == pytest.approx(once["at_peak"]["mappings"], rel=0.001)


def test_forked_pages_count_once(lab, stage):
    assert 30 * MIB <= anonymous_peak(lab, stage, "fork", 30, 0, 20) < 31 * MIB


def test_the_peak_survives_sigkill(lab, stage):
    assert 31 * MIB <= anonymous_peak(lab, stage, "killed", 30, 1, 0, status=137) < 32 * MIB


@pytest.mark.parametrize("release", [
    "munmap(fill(24), 24 << 20)",
    "madvise(fill(24), 24 << 20, MADV_DONTNEED)",
    "mremap(fill(24), 24 << 20, 4096, 0)",
    "mmap(fill(24), 24 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0)",
    "memset(sbrk(24 << 20), 1, 24 << 20), sbrk(-(24 << 20))",
    'fill(24), execlp("true", "true", NULL)',
    'fill(24), system("true")',
])
def test_the_peak_is_seen_before_any_release(lab, release):
    program = lab.build("brief.c", "-D_GNU_SOURCE", "-w", source=FILL + f"int main(void) {{ {release}; }}")
    assert 24 * MIB <= anonymous_peak(lab, program) < 25 * MIB


@pytest.mark.parametrize("ending", ["exit(0)", 'execlp("true", "true", NULL)'])
def test_a_thread_may_outlive_the_first(lab, ending):
    program = lab.build("late.c", source=FILL + f"""
        static void *idle(void *unused) {{ for (;;) pause(); }}
        static void *work(void *first) {{ pthread_join((pthread_t)first, 0); fill(24); {ending}; return 0; }}
        int main(void)
        {{
            pthread_t thread;
            pthread_create(&thread, NULL, idle, NULL);
            pthread_create(&thread, NULL, work, (void *)pthread_self());
            pthread_exit(NULL);
        }}""")
    recording = lab.record(program, options=PAGES)
    assert 24 * MIB <= recording.report["resident"]["peak_anonymous"] < 25 * MIB
    assert recording.total("work", metric="resident") == 24 * MIB
    assert recording.report["complete"]


def test_the_peak_agrees_with_the_kernel(lab):
    program = lab.build("own.c", source=FILL + """
        int main(void)
        {
            char line[256];
            fill(40);
            for (FILE *status = fopen("/proc/self/status", "r"); fgets(line, sizeof line, status);)
                fputs(line, stdout);
        }""")
    recording = lab.record(program, options=PAGES)
    highest = int(recording.stdout.split("VmHWM:")[1].split()[0]) * KIB
    resident = recording.report["resident"]
    assert resident["peak"] == pytest.approx(highest, rel=0.02)
    assert resident["at_peak"]["total"] == resident["peak"]


def test_a_static_program_has_stacks_and_resident_bytes(lab):
    recording = lab.record(lab.build("layout/ranges.c", "-static"), options=PAGES)
    assert recording.total("main", "reserved_64_touched_16", metric="peak") == 64 * MIB
    assert recording.total("reserved_64_touched_16", metric="resident") == 16 * MIB
    assert recording.total("heap_32", metric="resident") == pytest.approx(32 * MIB, abs=16 * KIB)
    assert "heap_32" in recording.text("--show", "summary")
    assert [gap["kind"] for gap in recording.report["not_seen"]] == ["heap_untracked"]


def test_go_stacks_reach_the_goroutine(lab):
    need("go")
    lab.write("grow.go", """package main
        var kept []byte
        //go:noinline
        func grow() {
            kept = make([]byte, 48<<20)
            for i := 0; i < len(kept); i += 4096 { kept[i] = 1 }
        }
        func main() { grow() }""")
    lab.run("go", "build", "grow.go", env={"GOCACHE": lab.path / "cache", "CGO_ENABLED": 0})
    recording = lab.record("./grow", options=PAGES)
    assert 48 * MIB <= recording.report["resident"]["peak_anonymous"] < 60 * MIB
    assert recording.total("main.main", "main.grow", metric="resident") >= 44 * MIB


def test_the_program_keeps_its_environment_and_status(lab):
    script = 'trap "echo caught" USR1; kill -USR1 $$; echo "[$LD_PRELOAD$HEAPTALLY_COLLECTOR]"; exit 7'
    recording = lab.record("sh", "-c", script, options=PAGES, status=7, env={"LD_PRELOAD": None})
    assert recording.stdout == "caught\n[]\n"
    assert recording.report["exit"] == 7


def test_a_stopped_program_stays_stopped_until_it_is_continued(lab):
    program = lab.build("parent.c", source=HEADERS + """
        int main(void)
        {
            int status, ends[2];
            pid_t child = pipe(ends) ? -1 : fork();
            if (!child)
                return raise(SIGSTOP), read(ends[0], &status, 1);
            waitpid(child, &status, WUNTRACED);
            printf("%d ", WIFSTOPPED(status) && WSTOPSIG(status) == SIGSTOP);
            usleep(50000);
            printf("%d ", waitpid(child, &status, WNOHANG | WCONTINUED) == 0);
            kill(child, SIGCONT);
            waitpid(child, &status, WCONTINUED);
            printf("%d ", WIFCONTINUED(status));
            printf("%d", write(ends[1], "", 1) && waitpid(child, &status, 0) && WEXITSTATUS(status));
        }""")
    assert lab.record(program, options=PAGES).stdout == "1 1 1 1"


def test_the_whole_job_can_be_stopped_continued_and_ended(lab):
    with lab.start(HEAPTALLY, "run", "--pages", "-o", "a.tally", "sh", "-c", "echo $$; exec cat") as job:
        pid = int(job.stdout.readline())
        os.killpg(job.pid, signal.SIGSTOP)
        wait_until(lambda: status_field(pid, "State") in "tT" and status_field(job.pid, "State") == "T")
        os.killpg(job.pid, signal.SIGCONT)
        print("again", file=job.stdin, flush=True)
        assert job.stdout.readline() == "again\n"
        job.terminate()
        assert job.wait() == 128 + signal.SIGTERM


def test_the_program_outlives_its_tracer(lab):
    script = "echo $$; read word; /bin/echo $word"
    with lab.start(HEAPTALLY, "run", "--pages", "-o", "a.tally", "sh", "-c", script) as job:
        tracer = int(status_field(int(job.stdout.readline()), "TracerPid"))
        os.kill(int(status_field(tracer, "Tgid")), signal.SIGKILL)
        stdout, stderr = job.communicate("alive\n")
    assert stdout == "alive\n" and "exited with 0" in stderr


@pytest.mark.unsanitized("its search for leaks needs ptrace", only="address")
def test_a_denied_ptrace_is_told_before_the_program_starts(lab):
    sandbox = lab.build("layout/no_ptrace.c")
    result = lab.run(sandbox, HEAPTALLY, "run", "--pages", "touch", "ran", status=125)
    assert "needs ptrace" in result.stderr and "not started" in result.stderr
    assert not (lab.path / "ran").exists() and not list(lab.path.glob("*.tally*"))


def test_addresses_are_fixed_unless_the_user_says(lab):
    def personality(*options):
        return int(lab.record("cat", "/proc/self/personality", options=[*PAGES, *options]).stdout, 16)
    assert personality() & ~personality("--keep-aslr") == 0x40000


@pytest.mark.parametrize("option, value", [("--sample", "1M"), ("--skip", "sh"), ("--snapshot-every", "1s")])
def test_options_that_need_an_agent_are_refused(lab, option, value):
    assert option in lab.heaptally("run", "--pages", option, value, "true", status=125).stderr


def test_a_missing_program_is_reported_as_usual(lab):
    assert "cannot run" in lab.heaptally("run", "--pages", "./absent", status=127).stderr


def test_many_short_processes_are_all_seen(lab):
    script = "for i in $(seq 40); do /bin/true & done; wait"
    report = lab.record("sh", "-c", script, options=PAGES).report
    assert report["complete"] and [process["exit"] for process in report["processes"]] == [0] * 42
