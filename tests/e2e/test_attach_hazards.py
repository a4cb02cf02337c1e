"""Processes in which `attach` could pick the wrong code, or disturb a call."""
import contextlib
import socket
import time

import pytest

from snippets import library, program, said
from test_attach import assert_ends_well, attached, refusal, running, tell

SERVE = """SITE void site_request(void) { free(malloc(100)); }
    static int serve(void) {
        for (char line[9]; puts("0"), fflush(stdout), fgets(line, sizeof line, stdin);) site_request();
        return 0;
    }
    """


@pytest.mark.parametrize("start", [
    'dlmopen(LM_ID_NEWLM, "libc.so.6", RTLD_NOW)',
    '(dladdr(puts, &libc), mmap(0, 8 << 20, PROT_READ, MAP_PRIVATE, open(libc.dli_fname, O_RDONLY), 0))',
], ids=["second namespace", "read by a symbolizer"])
def test_a_second_copy_of_libc_is_not_the_one_that_is_called(lab, start):
    built = program(lab, SERVE + f"int main(void) {{ Dl_info libc; CHECK({start}); return serve(); }}",
                    "-fPIC")
    with running(lab, built) as server:
        with attached(lab, server.pid) as recording:
            tell(server, "")
        assert recording.total("site_request") == 100
        assert_ends_well(server)


def test_a_pointer_that_was_copied_before_is_said_to_be_unseen(lab):
    built = program(lab, """void (*volatile release)(void *);
        int main(void) {
            release = free;
            for (char line[9]; puts("0"), fflush(stdout), fgets(line, sizeof line, stdin);)
                release(malloc(100));
        }""")
    with running(lab, built) as server:
        with attached(lab, server.pid, "--no-older") as recording:
            tell(server, "")
        assert recording.report["heap"]["unfreed"] == 100 and "copied earlier" in said(recording)["attached"]
        assert_ends_well(server)


def test_a_static_program_that_has_opened_libc_is_refused(lab):
    built = program(lab, SERVE + 'int main(void) { CHECK(dlopen("libm.so.6", RTLD_NOW)); return serve(); }',
                    "-static")
    with running(lab, built) as server:
        assert "statically linked" in refusal(lab, server.pid)
        assert_ends_well(server)


def test_a_program_that_was_started_through_the_loader(lab):
    built = program(lab, SERVE + "int main(void) { return serve(); }")
    with running(lab, lab.run("readelf", "-p", ".interp", built).stdout.split()[-1], built) as server:
        with attached(lab, server.pid) as recording:
            tell(server, "")
        assert recording.total("main", "site_request") == 100
        assert_ends_well(server)


def test_a_process_without_room_for_our_tls_is_told_so_and_runs_on(lab):
    filler = library(lab, "filler.so", """static __thread char bytes[32];
        char *use(void) { return bytes; }""", "-ftls-model=initial-exec")
    for index in range(200):
        lab.write(f"{index}.so", filler.read_bytes())
    built = program(lab, SERVE + """int main(void) {
        char name[16];
        for (int i = 0; sprintf(name, "./%d.so", i), dlopen(name, RTLD_NOW); i++) continue;
        CHECK(strstr(dlerror(), "static TLS"));
        return serve();
    }""")
    with running(lab, built) as server:
        assert "thread-local" in refusal(lab, server.pid)
        tell(server, "")
        assert_ends_well(server)


def test_thousands_of_groups_do_not_hide_a_seccomp_filter(lab):
    built = program(lab, SERVE + """#include <grp.h>
        #include <linux/filter.h>
        #include <linux/seccomp.h>
        #include <sys/prctl.h>
        int main(void) {
            static gid_t groups[5000];
            for (int i = 0; i < 5000; i++) groups[i] = 60000 + i;
            setgroups(5000, groups); // Where it may.
            struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 1, &allow }) == 0);
            return serve();
        }""")
    with running(lab, built) as server:
        assert "seccomp" in refusal(lab, server.pid)


@pytest.mark.parametrize("call", [
    "connect(socket_with_limit(), (void *)&address, sizeof address) == 0",
    "preadv2(fd, &(struct iovec){ &byte, 1 }, 1, -1, 0) == 1",
    "splice(fd, 0, ends[1], 0, 1, 0) == 1",
], ids=lambda call: call.split("(")[0])
def test_a_call_on_a_socket_with_a_time_limit_is_made_again(lab, call):
    """signal(7): a mere stop makes these fail with EINTR."""
    built = program(lab, f"""#include <sys/socket.h>
        #include <sys/uio.h>
        #include <sys/un.h>
        static int socket_with_limit(void) {{
            int fd = socket(AF_UNIX, SOCK_STREAM, 0);
            setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){{ 100 }}, sizeof(struct timeval));
            setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){{ 100 }}, sizeof(struct timeval));
            return fd;
        }}
        int main(void) {{
            struct sockaddr_un address = {{ AF_UNIX, "socket" }};
            int fd = socket_with_limit(), ends[2];
            char byte;
            CHECK(connect(fd, (void *)&address, sizeof address) == 0 && pipe(ends) == 0);
            puts("0"), fflush(stdout);
            CHECK({call});
        }}""")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(lab.path / "socket"))
        listener.listen(0)
        with running(lab, built) as client:
            lab.heaptally("attach", "-q", "--for", "0", client.pid)
            with listener.accept()[0] as connection:
                with contextlib.suppress(BrokenPipeError):  # The accept is all that connect waits for.
                    connection.send(b"x")
                assert_ends_well(client)


@pytest.mark.parametrize("call", [
    "epoll_wait(epoll_create1(0), &(struct epoll_event){ 0 }, 1, 1500) == 0",
    "read(ends[0], ends, 1) < 0 && errno == EAGAIN",
], ids=lambda call: call.split("(")[0])
def test_a_timeout_does_not_start_over(lab, call):
    built = program(lab, f"""#include <sys/epoll.h>
        #include <sys/socket.h>
        #include <sys/time.h>
        int main(void) {{
            int ends[2];
            struct timeval limit = {{ 1, 500000 }}, start, end;
            socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
            setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
            puts("0"), fflush(stdout), gettimeofday(&start, NULL);
            CHECK({call});
            gettimeofday(&end, NULL);
            timersub(&end, &start, &end);
            printf("%ld\\n", end.tv_sec * 1000 + end.tv_usec / 1000), fflush(stdout);
            getchar();
        }}""")
    with running(lab, built) as process:
        time.sleep(0.6)  # So long would it be late.
        for _ in range(2):
            lab.heaptally("attach", "-q", "--for", "0", process.pid)
        assert 1490 <= int(process.stdout.readline()) < 2000
        assert_ends_well(process)


def test_a_thread_with_little_stack_left_is_passed_over(lab, glibc):
    """From glibc 2.42 on, the stacks and their guard pages are one mapping. The last thread has room."""
    built = program(lab, """static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
        static pthread_barrier_t all_deep;
        static void *wait_deep(void *depth) {
            volatile char *frame = __builtin_alloca((size_t)depth);
            frame[0] = 0;
            pthread_barrier_wait(&all_deep);
            if ((size_t)depth > 1) pause();
            puts("0"), fflush(stdout), getchar(), exit(0);
        }
        int main(void) {
            pthread_t thread;
            pthread_attr_t small;
            pthread_attr_init(&small), pthread_attr_setstacksize(&small, 64 << 10);
            pthread_barrier_init(&all_deep, NULL, 5);
            pthread_mutex_lock(&lock);
            for (int i = 0; i < 5; i++)
                pthread_create(&thread, &small, wait_deep, (void *)(i < 4 ? 56000L : 1));
            pthread_mutex_lock(&lock);
        }""", "-Wl,-z,now")
    with running(lab, built) as process:
        lab.heaptally("attach", "-q", "--for", "0", process.pid)
        assert_ends_well(process)
