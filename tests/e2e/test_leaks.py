"""--leaks: classes, holders, threads, forks, snapshots and suppressions."""
import platform
import re

import pytest

from harness import HEAPTALLY, ROOT, TIME_LIMIT_S, Recording, need

PRELUDE = r"""
#define _GNU_SOURCE
#include <heaptally.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#define APART __attribute__((noipa))
void *volatile kept;
APART void lose(size_t size) { kept = malloc(size); kept = NULL; }
APART void wipe(void) { char area[1 << 14]; explicit_bzero(area, sizeof area); }
"""
CLASSES = ("definite", "indirect", "possible", "reachable")


def record(lab, source, *options, name="program.c", **run_options):
    program = lab.build(name, "-w", source=PRELUDE + source)
    return lab.record(program, options=["--leaks", *options], **run_options)


def classes(recording, *options):
    leaks = recording.json(*options)["leaks"]
    return {name: leaks[name]["bytes"] for name in CLASSES}


def lost(recording, *options):
    return recording.total(metric="lost", options=options)


@pytest.fixture(scope="module")
def known(module_lab):
    program = module_lab.build(ROOT / "tests/cases/leaks/reachability/prog.c")
    return module_lab.record(program, options=["--leaks"], quiet=False)


def test_classes_and_holders(known):
    found = classes(known)
    assert (found["definite"], found["indirect"], found["possible"]) == (10032, 3168, 500)
    holders = {(row["kind"], row["name"]): row for row in known.report["leaks"]["holders"]}
    assert holders["global", "kept_list"]["bytes"] == 3200
    assert holders["global", "kept_interior"]["function"] == "site_interior"
    assert holders["stack", "prog"]["bytes"] == 900
    assert holders["thread_local", "prog"]["bytes"] >= 700
    assert "Lost at the end: 12.9 KiB in 200 blocks" in known.stderr and "suppressed 0 B" in known.stderr


@pytest.mark.parametrize("rules, suppressed", [
    ("leak:site_dropped$", 10000), ("\ufeff# old\r\n leak:^site_dr*_list  # why\r\n", 3200),
    ("leak:prog.c", 13700), ("leak:nothing", 0),
    ("{\nx\nMemcheck:Leak\nfun:malloc\nfun:site_dropped\n}", 10000),
    ("{\nx\nMemcheck:Leak\nfun:malloc\nfun:main\n}", 0), ("{\nx\nMemcheck:Cond\nfun:*\n}", 0),
    ("{\nx\nMemcheck:Leak\nmatch-leak-kinds: definite\nfun:calloc\n...\nsrc:prog.c\nfun:main\n}", 3200),
    ("{\nx\nMemcheck:Leak\nmatch-leak-kinds: possible, reachable\n...\nfun:site_?nterior\nobj:*/prog\n}",
     500)])
def test_suppressions(known, rules, suppressed):
    path = known.lab.write("rules.supp", rules)
    leaks = known.json("--suppressions", path)["leaks"]
    assert leaks["suppressed"]["bytes"] == suppressed
    assert sum(leaks[name]["bytes"] for name in CLASSES) + suppressed == known.report["heap"]["unfreed"]


@pytest.mark.parametrize("rules, line", [("leak:", 1), ("\nrace:f", 2), ("{\nx\nMemcheck:Leak\nfun:f\n", 4),
                                         ("{\nx\nMemcheck:Leak\nf\n}", 4), ("{", 1)])
def test_bad_suppressions_stop_the_run_before_it_starts(lab, rules, line):
    lab.write("bad.supp", rules)
    result = lab.record("echo", "ran", options=["--leaks", "--suppressions", "bad.supp"], status=125)
    assert f"bad.supp:{line}:" in result.stderr and not result.stdout


def test_cxx_layouts_and_mangled_suppressions(lab):
    lab.write("cxx.supp", "{\na\nMemcheck:Leak\nfun:_Znwm\nfun:_ZN5cache4fillEi\n}\n"
                          "{\nb\nMemcheck:Leak\nfun:_Zna*\nfun:_ZN5cache4grow*\n}\n")
    recording = record(lab, r"""
        struct Item { ~Item() { kept = this; } long field; } *items;
        struct First { virtual ~First() {} }; struct Second { virtual ~Second() {} } *second;
        struct Both : First, Second { long fields[3]; };
        namespace cache {
            APART void fill(int) { kept = new long; }
            APART void grow(int) { kept = new char[50]; }
        }
        int main() { items = new Item[10]; second = new Both; cache::fill(1); cache::grow(1); lose(7); }
        """, "--suppressions", "cxx.supp", name="program.cpp")
    (lab.path / "cxx.supp").unlink()
    assert classes(recording)["possible"] == 0
    assert (lost(recording), recording.report["leaks"]["suppressed"]["bytes"]) == (7, 58)


def test_stale_pointers_keep_nothing(lab):
    """In freed memory, in reused memory, in a thread's arena, and on the stack of a thread that has ended."""
    assert lost(record(lab, r"""
        void *reused;
        APART void *work(void *unused) {
            void *volatile local = malloc(1000), *volatile *freed = malloc(200);
            freed[5] = local;
            free((void *)freed);
            return NULL;
        }
        int main(void) {
            pthread_t thread;
            pthread_create(&thread, NULL, work, NULL);
            pthread_join(thread, NULL);
            work(NULL);
            reused = malloc(200);
            lose(24);
        }""")) == 2024


def test_callers_of_exit_still_hold_their_blocks(lab):
    assert lost(record(lab, r"""
        APART void leave(int now) { if (now) exit(0); }
        int main(void) { void *block = malloc(100); lose(5); wipe(); leave(1); free(block); }""")) == 5


def test_unreadable_and_huge_memory_is_no_danger(lab):
    assert lost(record(lab, r"""
        int main(void) {
            void **huge = mmap(NULL, 1L << 36, 3, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
            void **sealed = mmap(NULL, 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            if (huge != MAP_FAILED) huge[1L << 32] = malloc(100);
            *sealed = malloc(200);
            mprotect(sealed, 4096, PROT_READ);
            mmap(NULL, 1 << 20, 3, MAP_SHARED, open("empty", O_RDWR | O_CREAT, 0600), 0);
            static void *volatile guarded;
            mprotect(guarded = valloc(8192), 4096, PROT_NONE);
            lose(9);
        }""")) == 9


@pytest.mark.parametrize("hiding", [
    "void **page = mmap(NULL, 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);"
    "*page = block; mprotect(page, 4096, PROT_NONE);",
    "static void **volatile page; *(page = valloc(4096)) = block; mprotect(page, 4096, PROT_NONE);",
    "void **page = mmap(NULL, 1 << 16, 3, MAP_SHARED | MAP_ANONYMOUS, -1, 0);"
    "page[1000] = block; madvise(page, 1 << 16, MADV_DONTNEED);",
    "void **page = mmap(NULL, 4096, 3, MAP_SHARED | MAP_ANONYMOUS, -1, 0);"
    "*page = block; mprotect(page, 4096, PROT_READ);",
    "*(void **)sbrk(4096) = block;",
    "void **pool = kept = malloc(4000); heaptally_pool_add(pool, 4000);"
    "pool[0] = block; heaptally_pool_alloc(pool[1] = pool + 8, 32);",
    "sigaltstack(&(stack_t){ block, 0, 1 << 16 }, NULL);",
    "int ends[2]; pipe(ends);"
    "epoll_ctl(epoll_create(1), EPOLL_CTL_ADD, *ends, &(struct epoll_event){ EPOLLIN, { block } });",
    "syscall(SYS_timer_create, 0, &(struct sigevent){ { .sival_ptr = block }, SIGUSR1 }, &(int){ 0 });",
    "*(void **)block = block; syscall(SYS_set_robust_list, block, 24);",
], ids=["no_rights", "block_without_rights", "dropped_shared", "read_only_shared", "sbrk", "pool_header",
        "signal_stack", "epoll", "timer", "robust_list"])
def test_pointers_in_odd_places_are_followed(lab, hiding):
    recording = record(lab, f"""#include <sys/syscall.h>
        APART void hide(void) {{ void *block = calloc(1, 1 << 16); {hiding} }}
        int main(void) {{ hide(); lose(9); wipe(); }}""")
    assert lost(recording) == 9
    assert "leaks_unread" not in [note["kind"] for note in recording.report["not_seen"]]


def test_a_signal_stack_is_held_only_while_its_thread_lives(lab):
    assert lost(record(lab, r"""
        sem_t installed;
        APART void install(size_t size) { sigaltstack(&(stack_t){ malloc(size), 0, size }, NULL); }
        void *work(void *size) {
            install((size_t)size); wipe(); sem_post(&installed);
            while ((size_t)size == 70000) pause();
        }
        int main(void) {
            pthread_t thread;
            pthread_create(&thread, NULL, work, (void *)70000), sem_wait(&installed);
            pthread_create(&thread, NULL, work, (void *)60000), pthread_join(thread, NULL);
        }""")) == 60000


def test_requests_that_the_kernel_may_hold_are_stated(lab):
    recording = record(lab, r"""#include <sys/syscall.h>
        int main(void) { lose(9); wipe(); return syscall(SYS_io_setup, 1, &(long){ 0 }) != 0; }""",
                       status=None)
    if recording.returncode:
        pytest.skip("needs the kernel's asynchronous I/O")
    assert "asynchronous I/O" in recording.text()


def test_the_objects_of_a_pool_are_named_by_the_caller(lab):
    recording = record(lab, r"""
        APART void take(char *space) { heaptally_pool_alloc(space, 3000); }
        int main(void) { heaptally_pool_add(kept = malloc(4000), 4000); take(kept); }""", quiet=False)
    assert "heaptally.h" not in recording.stderr
    assert {site["place"]["function"] for site in recording.report["sites"]} == {"main", "take"}


def test_a_child_is_charged_only_for_its_own_blocks(lab):
    assert lost(record(lab, r"""
        void **inherited;
        int main(void) {
            inherited = calloc(1, 8);
            lose(1000);
            if (!fork()) { *inherited = malloc(300); lose(20); wipe(); _exit(0); }
            wait(NULL);
        }""")) == 1020


def test_the_first_thread_may_have_ended(lab):
    recording = record(lab, r"""
        void *last(void *first) { pthread_join((pthread_t)first, NULL); lose(11); wipe(); exit(0); }
        int main(void) {
            pthread_t thread;
            pthread_create(&thread, NULL, last, (void *)pthread_self());
            pthread_exit(NULL);
        }""")
    assert recording.total("lose", metric="lost") == 11
    assert not [note for note in recording.report["not_seen"] if note["kind"].startswith("leaks")]


def test_snapshots_stop_threads_unnoticed(lab):
    """Busy threads move their only pointers about. Sleepers, with all signals blocked, never wake."""
    recording = record(lab, r"""
        sem_t ready;
        void *sleeper(void *how) {
            sigset_t all; sigfillset(&all); pthread_sigmask(SIG_BLOCK, &all, NULL);
            struct epoll_event event; int poller = epoll_create1(0);
            void *block = malloc(100);
            sem_post(&ready);
            switch ((long)how) {
            case 0: pause(); break;
            case 1: sleep(1000); break;
            case 2: poll(NULL, 0, -1); break;
            case 3: epoll_wait(poller, &event, 1, -1); break;
            case 4: select(0, NULL, NULL, NULL, NULL); break;
            }
            free(block);
            _exit(10 + (long)how);
        }
        void *mover(void *unused) {
            void **table = calloc(1, 64);
            sem_post(&ready);
            for (unsigned i = 0;; i++) {
                free(*table);
                *table = malloc(40);
                table = realloc(table, 64 << i % 9);
            }
        }
        int main(void) {
            pthread_t thread;
            for (long i = 0; i < 7; i++) {
                pthread_create(&thread, NULL, i < 5 ? sleeper : mover, (void *)i);
                sem_wait(&ready);
            }
            for (int i = 0; i < 6; i++) { lose(1000); wipe(); heaptally_snapshot("round"); }
        }""")
    # The emulator runs its cores in turns, so a mover may be inside the allocator at every try.
    is_excused = platform.machine() == "aarch64" and "safe point" in recording.text("--show", "summary")
    moments = [*(["--at", f"round#{turn}"] for turn in range(1, 7)), []]
    assert [recording.total(*["lose"] * is_excused, metric="lost", options=moment) for moment in moments] == [
        *range(1000, 7000, 1000), 6000]
    assert "Lost at round#2: 2.0 KiB" in recording.text("--show", "leaks")


def test_a_signal_asks_for_a_scan(lab):
    recording = record(lab, "int main(void) { lose(10); wipe(); raise(SIGUSR2); lose(5); }",
                       "--snapshot-signal", "USR2")
    assert lost(recording, "--at", recording.report["marks"][0]["name"]) == 10


def test_a_snapshot_from_outside_is_scanned_at_the_next_call(lab):
    program = lab.build(source=PRELUDE + r"""
        int main(void) {
            void *block = malloc(500);
            char line;
            lose(10);
            wipe();
            dprintf(1, "%d\n", getpid());
            read(0, &line, 1);
            free(block);
            lose(5);
        }""")
    with lab.start(HEAPTALLY, "run", "-q", "--leaks", "-o", "out.tally", "--", program) as child:
        lab.heaptally("ctl", child.stdout.readline().strip(), "snapshot", "outside")
        child.communicate("\n", TIME_LIMIT_S)
    recording = Recording(lab, lab.path / "out.tally")
    assert (lost(recording, "--at", "outside"), lost(recording)) == (10, 15)


def test_glibc_still_gets_its_own_signal(lab):
    record(lab, r"""
        void *idle(void *unused) { for (;;) pause(); }
        int main(void) {
            pthread_t thread;
            pthread_create(&thread, NULL, idle, NULL);
            heaptally_snapshot("before");
            return setgid(getgid());
        }""")


def test_results_survive_the_merging_of_processes(lab):
    recording = record(lab, "int main(void) { for (int i = 0; i < 60; i++) { if (!fork()) "
                            "{ lose(10); wipe(); _exit(0); } wait(NULL); } }", "--max-processes", "16")
    assert recording.total("lose", metric="lost") == 600


def test_a_pause_makes_no_false_leak(lab):
    recording = record(lab, "void **unseen; int main(void) { heaptally_stop(); unseen = malloc(8); "
                            "heaptally_start(); *unseen = malloc(100); }")
    assert lost(recording) == 0
    assert "leaks_gaps" in [note["kind"] for note in recording.report["not_seen"]]


def test_no_scan_is_never_taken_for_no_leak(lab):
    killed = record(lab, "int main(void) { lose(1); raise(SIGKILL); }", status=137, quiet=False)
    assert "no process was scanned" in killed.stderr
    lab.heaptally("check", killed.path, "--max", "lost=0", status=2)
    assert "--leaks" in lab.heaptally("report", lab.record("true").path, "--metric", "lost", status=2).stderr
    assert "--sample" in lab.record("true", options=["--leaks", "--sample", "4K"], status=125).stderr


def test_a_budget_on_lost_turns_the_scan_on(lab):
    program = lab.build(source=PRELUDE + "int main(void) { lose(10); }")
    assert "FAIL lost is 10 B" in lab.record(program, options=["--max", "lost=0"], status=1).stderr


def test_suppressions_cover_descriptors(lab):
    lab.write("files.supp", "leak:open_log\n")
    recording = record(lab, 'APART void open_log(void) { open("/dev/null", 0); }\n'
                            'int main(void) { open_log(); open("/dev/null", 0); open("/dev/zero", 0); }',
                       "--track", "memory,file", "--suppressions", "files.supp")
    leaks = recording.json("--resource", "fd")["leaks"]
    assert (leaks["definite"]["blocks"], leaks["suppressed"]["blocks"]) == (2, 1)


def valgrind_classes(lab, *command):
    text = lab.run("valgrind", "--leak-check=summary", "--run-libc-freeres=no", "--run-cxx-freeres=no",
                   "--undef-value-errors=no", *command).stderr
    titles = ("definitely lost", "indirectly lost", "possibly lost", "still reachable")
    return {name: int(re.search(title + r": ([\d,]+) bytes", text)[1].replace(",", ""))
            for name, title in zip(CLASSES, titles)}


@pytest.mark.parametrize("seed", [1, 2, *(pytest.param(n, marks=pytest.mark.slow) for n in range(3, 21))])
def test_random_graphs_agree_with_valgrind(lab, seed):
    need("valgrind")
    command = [lab.build("leaks/graph.c"), seed, *["acyclic"] * (seed % 2)]
    ours, theirs = classes(lab.record(*command, options=["--leaks"])), valgrind_classes(lab, *command)
    assert all(theirs.values())
    if seed % 2 == 0:  # Which block of a cycle leads it depends on the addresses.
        for found in ours, theirs:
            found["definite"] += found.pop("indirect")
    assert ours == theirs


@pytest.mark.slow
@pytest.mark.parametrize("command", [
    ["ls", "-l", "/etc/apt"], ["sort", "/etc/passwd"], ["tar", "cf", "/dev/null", "/etc/passwd"],
    ["git", "--version"],
    ["grep", "-E", "r+o", "/etc/passwd"], ["sed", "s/a/b/", "/etc/passwd"],
    ["sqlite3", ":memory:", "select 1"], ["as", "/dev/null", "-o", "/dev/null"],
    ["perl", "-e", "my %h = map { $_ => 1 } 1..1000"],
    ["/usr/bin/python3", "-c", "import json"]], ids=lambda command: command[0])
def test_real_programs_agree_with_valgrind(lab, command):
    """Valgrind gives the program another environment, which some copy to the heap."""
    need("valgrind", command[0])
    ours = classes(lab.record(*command, options=["--leaks", "--runtimes", "none"]))
    theirs = valgrind_classes(lab, *command)
    assert (ours["definite"], ours["indirect"]) == (theirs["definite"], theirs["indirect"])
    # The loader aligns one of its blocks inside itself, so it is possibly lost or reachable by its address.
    assert ours == pytest.approx(theirs, abs=0.01 * sum(theirs.values()))
