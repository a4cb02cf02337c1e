"""Starting another program works as it would without the agent."""
import pytest

from snippets import program, said

LOCKER = """#include <fcntl.h>
    #include <spawn.h>
    #include <sys/wait.h>
    extern char **environ;
    static int is_locked(const char *path) {
        struct flock lock = { F_WRLCK };
        CHECK(fcntl(open(path, O_RDONLY), F_OFD_GETLK, &lock) == 0);
        return lock.l_type != F_UNLCK;
    }
    int main(int count, char **words) {
        char *how = words[1], *locked = words[2], *started = words[3];
        if (!strcmp(how, "helper")) return 0;
        if (!strcmp(how, "again")) return !is_locked(locked) || lseek(50, 0, SEEK_CUR) != 7;
        int fd = open(locked, O_RDONLY);
        CHECK(dup2(fd, 50) == 50 && close(fd) == 0 && lseek(50, 7, SEEK_SET) == 7);
        CHECK(fcntl(50, F_SETLK, &(struct flock){ F_RDLCK }) == 0);
        if (!strcmp(how, "exec")) execl(started, started, "again", locked, NULL);
        pid_t child;
        CHECK(!posix_spawn(&child, started, 0, 0, (char *[]){ started, "helper", 0 }, environ) && wait(0));
        return !is_locked(locked);
    }"""

FILLER = """#include <errno.h>
    #include <spawn.h>
    #include <sys/wait.h>
    #include <sys/resource.h>
    extern char **environ;
    static char first[100000], second[100000];
    static int starts(const char *how, size_t length, char **environment) {
        memset(second, 'x', length), second[length] = 0;
        char *words[] = { "true", first, second, 0 };
        pid_t child;
        int status;
        if (!strcmp(how, "spawn") && posix_spawn(&child, "/bin/true", 0, 0, words, environment)) return 0;
        if (!strcmp(how, "exec") && !(child = fork())) execve("/bin/true", words, environment), _exit(1);
        return waitpid(child, &status, 0) == child && status == 0;
    }
    int main(int count, char **words) {
        setrlimit(RLIMIT_STACK, &(struct rlimit){ 512 << 10, 512 << 10 });
        memset(first, 'x', sizeof first - 1);
        size_t low = 0, high = sizeof second - 1;
        while (low + 1 < high)
            *(starts(words[1], (low + high) / 2, count > 2 ? environ : 0) ? &low : &high) = (low + high) / 2;
        printf("%zu\\n", low);
    }"""


@pytest.mark.parametrize("how, locked, started, options", [
    ("spawn", "./program", "./program", []),
    ("exec", "./program", "./program", []),
    ("spawn", "./script", "./script", []),
    ("spawn", "./program", "./script", []),
    ("exec", "./program", "./program", ["--wrap", "malloc:absent"])])
def test_a_lock_on_a_file_that_the_agent_reads_is_kept(lab, how, locked, started, options):
    lab.write("script", "#!./program helper\n").chmod(0o755)
    program(lab, LOCKER)
    lab.run("./program", how, locked, started)
    lab.record("./program", how, locked, started, options=options)


@pytest.mark.parametrize("how", ["spawn", "exec"])
@pytest.mark.parametrize("inherits", [[], ["inherit"]])
def test_the_longest_command_line_still_fits(lab, how, inherits):
    built = program(lab, FILLER)
    alone = lab.run(built, how, *inherits).stdout
    recording = lab.record(built, how, *inherits)
    assert 0 < int(alone) < 99998 and recording.stdout == alone
    assert "ARG_MAX" in said(recording)["arguments_too_long"]
