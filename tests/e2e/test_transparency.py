"""Programs that use threads, signals, processes and stacks in ways that trip up a hook."""
import os
import signal

import pytest

from harness import MIB, need
from snippets import ALL_TRACKERS, ONE_BLOCK, figures, program, said
from users import OWNER, need_root


def test_the_last_destructors_of_a_thread_are_recorded(lab):
    recording = lab.record(program(lab, """#include <limits.h>
        static pthread_key_t key;
        SITE static void site_destructor(void *block) {
            free(block);
            pthread_setspecific(key, malloc(10));
        }
        static void *work(void *unused) { return pthread_setspecific(key, malloc(1)), NULL; }
        int main(void) {
            _Static_assert(PTHREAD_DESTRUCTOR_ITERATIONS == 4, "");
            pthread_key_create(&key, site_destructor);
            pthread_t threads[10];
            for (int round = 0; round < 20; round++) {
                for (int i = 0; i < 10; i++) pthread_create(&threads[i], 0, work, 0);
                for (int i = 0; i < 10; i++) pthread_join(threads[i], 0);
            }
        }"""))
    assert figures(recording, "site_destructor") == [800, 8000, 2000] and not said(recording)


def test_libc_may_allocate_under_its_own_locks(lab):
    """Each of these is the first to allocate in its thread, or allocates with a lock of libc's held."""
    built = program(lab, """#include <locale.h>
        #include <time.h>
        static void nothing(void) {}
        SITE static void *site_locked(void *unused) {
            pthread_attr_t attributes;
            CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0);
            for (int i = 0; i < 100; i++) atexit(nothing), pthread_atfork(nothing, nothing, nothing);
            setenv("TZ", "UTC0", 1), tzset(), setlocale(LC_ALL, "C.UTF-8");
            puts(dlopen("missing.so", RTLD_NOW) ? "" : dlerror());
            return 0;
        }
        int main(void) {
            pthread_t thread;
            pthread_create(&thread, 0, site_locked, 0), pthread_join(thread, 0);
            site_locked(0);
        }""")
    recording = lab.record(built, options=ALL_TRACKERS)
    assert recording.stdout == lab.run(built).stdout
    assert recording.total("site_locked", "pthread_getattr_np", metric="calls") >= 2


def test_blocks_are_where_and_as_large_as_they_would_be_alone(lab):
    built = program(lab, """#include <malloc.h>
        int main(void) {
            char *first = malloc(1), *blocks[] = { malloc(0), calloc(3, 41), realloc(malloc(9), 999),
                aligned_alloc(64, 100), memalign(24, 7), malloc(24) };
            for (int i = 0; i < 6; i++)
                printf("%td %zu\\n", (blocks[i] - first) % 16, malloc_usable_size(blocks[i]));
            printf("%zu\\n", mallinfo2().uordblks);
        }""")
    assert lab.record(built).stdout == lab.run(built).stdout


@pytest.mark.parametrize("start", [
    "syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)",
    "clone(replace, stack + sizeof stack, CLONE_VM | SIGCHLD, 0)",
    "clone(leave, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, 0)",
], ids=["bare fork", "shared memory, then exec", "shared memory, then exit"])
def test_a_child_that_libc_does_not_know_of_leaves_its_parent_whole(lab, start):
    recording = lab.record(program(lab, ONE_BLOCK + f"""#include <sched.h>
        static char stack[1 << 16] __attribute__((aligned(16)));
        SITE void site_parent(void) {{ CHECK(malloc(7)); }}
        int replace(void *unused) {{ return execl("missing", "", NULL), execl("program", "", "", NULL); }}
        int leave(void *unused) {{ site_one(), _exit(0); }}
        int main(int count, char **words) {{
            if (count > 1) leave(0);
            site_parent();
            int status, child = {start};
            if (!child) leave(0);
            CHECK(waitpid(child, &status, 0) == child && status == 0);
            site_parent();
        }}"""))
    assert (figures(recording, "site_parent"), recording.total("site_one")) == ([2, 14, 14], 100)
    assert recording.report["complete"] and not said(recording)


def test_a_child_may_change_its_folder_and_clear_its_environment(lab):
    program(lab, ONE_BLOCK + "int main(void) { site_one(); }", output="program")
    lab.heaptally("run", "-q", "-o", "here.tally", "--", "env", "-i", "-C", "/", lab.path / "program")
    folded = lab.heaptally("export", "here.tally", "--format", "folded", "--metric", "bytes").stdout
    assert "main;site_one 100\n" in folded


@pytest.mark.parametrize("start", [
    "posix_spawn(&child, path, 0, 0, words, entries)",
    "if (!(child = vfork())) execve(path, words, entries)"], ids=["posix_spawn", "vfork"])
def test_a_small_stack_may_start_a_program_with_a_large_environment(lab, start):
    recording = lab.record(program(lab, ONE_BLOCK + f"""#include <spawn.h>
        static char *entries[20001], *words[] = {{ "", "", 0 }};
        static void *launch(void *path) {{
            for (int i = 0, child, status; i < 3; i++) {{
                {start};
                CHECK(waitpid(child, &status, 0) == child && status == 0);
            }}
            return 0;
        }}
        int main(int count, char **arguments) {{
            if (count > 1) return site_one(), strcmp(environ[19999], "A=1");
            for (int i = 0; i < 20000; i++) entries[i] = "A=1";
            pthread_attr_t small; pthread_t thread;
            pthread_attr_init(&small), pthread_attr_setstacksize(&small, 128 << 10);
            pthread_create(&thread, &small, launch, *arguments), pthread_join(thread, 0);
        }}"""))
    assert recording.total("site_one") == 300


def test_a_static_program_is_named_before_it_starts(lab):
    built = program(lab, 'int main(void) { fputs("started\\n", stderr); }', "-static")
    first, second = lab.record(built, quiet=False).stderr.splitlines()[:2]
    assert "program is statically linked" in first and second == "started"


def test_closed_standard_descriptors_stay_free_and_get_no_message(lab):
    recording = lab.record(program(lab, ONE_BLOCK + """int main(int count, char **words) {
        if (count == 1) close(0), close(1), close(2), execl(*words, "", "", NULL);
        for (int fd = 0; fd < 3; fd++) CHECK(open("own", O_WRONLY | O_CREAT, 0600) == fd);
        if (!fork()) site_one(), execl("/", "", NULL), exit(0);
        wait(0);
        CHECK(dlmopen(LM_ID_NEWLM, "libm.so.6", RTLD_NOW) && dup(0) == 3);
    }"""))
    assert recording.total("site_one") == 100 and "dlmopen" in said(recording)
    assert (lab.path / "own").read_text() == ""


def test_a_program_with_one_free_descriptor_runs_and_is_named(lab):
    built = program(lab, ONE_BLOCK + "int main(void) { site_one(); CHECK(dup(0) == 3); }")
    recording = lab.record("prlimit", "--nofile=4", built)
    assert recording.total("site_one") == 0 and "program" in said(recording)["not_followed"]


def test_the_program_gains_no_thread_and_no_handler(lab):
    command = ["grep", "-E", "^(Threads|Sig[BIC]..):", "/proc/self/status"]
    assert lab.record(*command, options=ALL_TRACKERS).stdout == lab.run(*command).stdout


def test_a_storm_of_signals_changes_no_figure_and_no_errno(lab):
    recording = lab.record(program(lab, """#include <sys/time.h>
        static volatile int ticks;
        static void tick(int signal) { ticks++; }
        SITE static void site_small(void) { free(malloc(10)); }
        SITE static void site_large(void) { free(memset(malloc(4 << 20), 1, 4 << 20)); }
        int main(void) {
            sigaction(SIGALRM, &(struct sigaction){ .sa_handler = tick }, 0);
            setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 100 }, { 0, 100 } }, 0);
            for (int i = 0; i < 1000000; i++) {
                errno = EDOM;
                i % 100000 ? site_small() : site_large();
                CHECK(errno == EDOM);
            }
            while (!ticks) continue;
        }"""))
    assert figures(recording, "site_small") == [999_990, 9_999_900, 0]
    assert figures(recording, "site_large") == [10, 40 * MIB, 0] and recording.report["complete"]


def test_exceptions_and_jumps_leave_no_stale_frames(lab):
    recording = lab.record(program(lab, """#include <setjmp.h>
        static jmp_buf place;
        SITE static void descend(int depth, bool throws) {
            free(malloc(1));
            if (depth) descend(depth - 1, throws);
            else if (throws) throw 1;
            else longjmp(place, 1);
        }
        SITE static void site_thrown() { try { descend(5, true); } catch (int) { free(malloc(1000)); } }
        SITE static void site_jumped() { setjmp(place) ? free(malloc(1000)) : descend(5, false); }
        int main() { for (int i = 0; i < 100; i++) site_thrown(), site_jumped(); }""", name="program.cpp"))
    for site in "site_thrown", "site_jumped":
        own = {stack[stack.index("main"):]: size for stack, size in recording.folded().through(site).items()
               if stack[-1] in (site, "descend")}
        descents = {("main", site, *["descend"] * depth): 100 for depth in range(1, 7)}
        assert own == {("main", site): 100_000, **descents}


def test_what_glib_keeps_for_life_is_no_leak(lab):
    need("pkg-config")
    flags = lab.run("pkg-config", "--cflags", "--libs", "gobject-2.0").stdout.split()
    built = program(lab, """#include <glib-object.h>
        int main(void) { g_main_context_default(); g_object_unref(g_object_new(G_TYPE_OBJECT, NULL)); }""",
                    *flags)
    recording = lab.record(built, options=["--leaks", "--track", "memory,file"])
    assert recording.report["heap"]["unfreed"] > 0 == recording.report["leaks"]["definite"]["blocks"]
    descriptors = recording.json("--resource", "fd")["leaks"]
    assert (descriptors["definite"]["blocks"], descriptors["suppressed"]["blocks"]) == (0, 1)


def test_a_profile_does_not_grow_with_the_number_of_events(lab):
    built = program(lab, "int main(int count, char **words) { for (int i = atoi(words[1]); i--;) "
                         "free(malloc(i % 64)); }")
    short, long = (lab.record(built, calls) for calls in (1000, 3_000_000))
    assert long.report["heap"]["calls"] == 3_000_000
    assert long.path.stat().st_size < short.path.stat().st_size + 64 * 1024


def test_memory_that_is_not_mallocs_has_an_owner_and_needs_no_note(lab):
    built = program(lab, """int main(void) {
        CHECK(mmap(0, 32 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0));
    }""")
    recording = lab.record(built)
    assert recording.report["owners"][0]["function"] == "main"
    assert not said(recording)


@pytest.mark.slow
def test_a_collected_heap_is_said_not_to_be_mallocs(lab):
    need("go")
    lab.write("main.go", """package main
        // #include <stdlib.h>
        import "C"
        import "bytes"
        var kept []byte
        func main() { kept = bytes.Repeat([]byte{1}, 64 << 20); C.exit(0) }""")
    lab.run("go", "build", "main.go", env={"GOCACHE": lab.path / "cache"})
    assert "Go heap" in said(lab.record("./main"))["outside_heap"]


def test_generated_code_is_counted_while_tables_are_registered(lab):
    """The code is a copy of a function without a frame pointer."""
    recording = lab.record(program(lab, """void __register_frame(void *), __deregister_frame(void *);
        extern char __start_generated[], __stop_generated[];
        SITE __attribute__((section("generated"))) void *model(void *(*call)(size_t)) { return call(100); }
        static void *churn(void *unused) {
            // A CIE without FDEs, and the end of the table.
            static uint32_t table[] = { 12, 0, 0x78010001, 0x00000010, 0 };
            for (int i = 0; i < 20000; i++) __register_frame(table), __deregister_frame(table);
            return 0;
        }
        int main(void) {
            int rights = PROT_READ | PROT_WRITE | PROT_EXEC;
            char *code = mmap(0, 4096, rights, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            memcpy(code, __start_generated, __stop_generated - __start_generated);
            __builtin___clear_cache(code, code + 4096);
            pthread_t thread;
            pthread_create(&thread, 0, churn, 0);
            for (int i = 0; i < 20000; i++) free(((__typeof__(model) *)code)(malloc));
            pthread_join(thread, 0);
        }""", "-lgcc_s"))
    generated = {stack: size for stack, size in recording.folded().items() if stack[-1].startswith("0x")}
    assert sum(generated.values()) == 2_000_000
    assert all(stack[0] == "[truncated]" or "main" in stack for stack in generated)


@pytest.mark.parametrize("steps", [
    "ALU(DIV | BPF_X, 0), RETURN(ALLOW)",
    "ALU(MUL, 0), ALU(ADD, 3), ALU(LSH, 4), ALU(XOR, 1), ALU(OR, 2), ALU(SUB, 1), ALU(DIV, 5), ALU(RSH, 1),"
    "ALU(NEG, 0), BPF_STMT(BPF_ST, 3), BPF_STMT(BPF_LDX | BPF_MEM, 3), BPF_STMT(BPF_LD | BPF_IMM, -5),"
    "BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_X, 0, 0, 1), RETURN(KILL_PROCESS), RETURN(ALLOW)",
    "BPF_STMT(BPF_RET | BPF_K, 0x12340000)",
], ids=["division by zero", "arithmetic", "unknown action"])
def test_a_seccomp_filter_is_read_as_the_kernel_reads_it(lab, steps):
    """Each kills for tgkill, which the agent would call for a new thread."""
    built = program(lab, ONE_BLOCK + f"""#include <linux/filter.h>
        #include <linux/seccomp.h>
        #include <sys/prctl.h>
        #define ALU(operation, k) BPF_STMT(BPF_ALU | BPF_##operation, k)
        #define RETURN(action) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)
        static void *work(void *calls) {{ site_one(); return calls ? (void *)syscall(SYS_tgkill, 0) : 0; }}
        int main(int count, char **words) {{
            struct sock_filter steps[] = {{ BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_tgkill, 1, 0), RETURN(ALLOW), {steps} }};
            struct sock_fprog filter = {{ sizeof steps / sizeof *steps, steps }};
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), prctl(PR_SET_DUMPABLE, 0);
            CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
            pthread_t thread;
            pthread_create(&thread, 0, work, 0), pthread_join(thread, 0);
            work(words[1]);
        }}""")
    lab.run(built, "call it", status=128 + signal.SIGSYS)
    assert lab.record(built).total("site_one") == 200


@pytest.mark.parametrize("launcher, is_seen", [
    ([], False), (["setpriv", "--no-new-privs"], True),
    (["unshare", "-m", "sh", "-c", 'mount --bind -o nosuid "$0" "$0" && "$0"'], True),
], ids=["honoured", "no_new_privs", "nosuid"])
def test_setuid_hides_a_program_only_where_the_kernel_honours_it(lab, launcher, is_seen):
    built = program(lab, ONE_BLOCK + 'int main(void) { site_one(); printf("%d", geteuid() == getuid()); }')
    need_root()
    os.chown(built, OWNER, OWNER)
    built.chmod(0o4755)
    if lab.run(*launcher, built, status=None).stdout != str(int(is_seen)):
        pytest.skip("this machine does not allow that")
    recording = lab.record(*launcher, built)
    assert (recording.total("site_one"), "setuid" in said(recording)) == (100 * is_seen, not is_seen)


def test_a_program_that_inherits_another_effective_group_is_named(lab):
    need_root()
    built = program(lab, ONE_BLOCK + "int main(void) { site_one(); }")
    recording = lab.record("setpriv", f"--egid={OWNER}", "--keep-groups", built)
    assert recording.total("site_one") == 0 and "setuid" in said(recording)
