/// `heaptally doctor`: what this machine allows, and how to mend what it does not.
#include "base/descriptors.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/pagemap.h"
#include "base/proc.h"
#include "base/terminal.h"
#include "cli/command.h"
#include "collect/intake/endpoint.h"
#include "launch/spawn.h"
#include "patch/decoder_library.h"
#include "profile/store.h"
#include "wire/system.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <paths.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>

enum health {
	HEALTH_GOOD,
	HEALTH_LIMITED,
	HEALTH_BROKEN
};

struct diagnosis {
	enum health health;
	char *text; ///< What was found, and any remedy.
};

#define DIAGNOSIS(health, ...) ((struct diagnosis){ HEALTH_##health, string_format(__VA_ARGS__) })

static bool all_can_read(const char *path)
{
	SCOPED(memory) char *part = string_copy(path);
	struct stat file;
	for (mode_t needed = S_IROTH; *part; needed = S_IXOTH, *strrchr(part, '/') = '\0')
		if (stat(part, &file) < 0 || !(file.st_mode & needed))
			return false;
	return true;
}

static struct diagnosis check_agent(void)
{
	SCOPED(memory) char *path = NULL;
	SCOPED(error) struct error *err = spawn_find_agent(&path);
	if (err)
		return DIAGNOSIS(BROKEN, "%s", error_text(err));
	if (!all_can_read(path))
		return DIAGNOSIS(LIMITED,
				 "other users cannot read %s, so what a process runs after changing its user "
				 "is not recorded; install heaptally under /usr/local",
				 path);
	return DIAGNOSIS(GOOD, "%s, with glibc %s", path, gnu_get_libc_version());
}

static struct diagnosis check_channel(void)
{
	SCOPED(endpoint) struct endpoint *endpoint = NULL;
	SCOPED(error) struct error *err = endpoint_open(&endpoint);
	if (err)
		return DIAGNOSIS(BROKEN, "%s", error_text(err));
	endpoint_remove(endpoint);
	if (endpoint->listeners[1] < 0)
		return DIAGNOSIS(LIMITED, "no socket can be made under TMPDIR, so programs in a new network "
					  "namespace are not recorded; set it to a writable folder");
	return DIAGNOSIS(GOOD, "shared memory and sockets work");
}

static bool has_shell(void)
{
	return access(_PATH_BSHELL, X_OK) == 0;
}

/// Records a shell that forks and runs a program, with none of the user's settings. What goes wrong is said
/// on `message_fd`. A container may have no shell, and then there is no fork.
static void record_self(const char *output, int message_fd)
{
	SCOPED(memory) char *self = realpath("/proc/self/exe", NULL);
	SCOPED(array) ARRAY(char *) environment = { 0 };
	for (char **entry = environ; *entry; entry++)
		if (strncmp(*entry, "HEAPTALLY_", strlen("HEAPTALLY_")) != 0)
			array_add(&environment, *entry);
	array_add(&environment, NULL);
	pid_t child = self ? fork() : -1;
	if (child == 0) {
		descriptor_silence(STDOUT_FILENO);
		dup2(message_fd, STDERR_FILENO);
		if (has_shell())
			execle(self, "heaptally", "run", "-q", "--literal-output", "-o", output, "--",
			       _PATH_BSHELL, "-c", "text=$(\"$0\" --version) && test \"$text\"", self, NULL,
			       environment.items);
		else
			execle(self, "heaptally", "run", "-q", "--literal-output", "-o", output, "--", self,
			       "--version", NULL, environment.items);
		_exit(1);
	}
	if (child > 0)
		waitpid(child, NULL, 0);
}

/// Only this shows an agent that the loader refuses, as on a noexec mount or under an older glibc.
static struct diagnosis check_trial(void)
{
	const char *scratch = getenv("TMPDIR");
	SCOPED(memory)
	char *path = string_format("%s/heaptally-XXXXXX", scratch && *scratch ? scratch : "/tmp");
	SCOPED(fd) int file = mkostemp(path, O_CLOEXEC);
	if (file < 0)
		return DIAGNOSIS(LIMITED, "not made, for lack of a place for its profile; set TMPDIR to a "
					  "writable folder");
	SCOPED(fd) int message_fd = memfd_create("messages", MFD_CLOEXEC);
	record_self(path, message_fd);
	SCOPED(profile) struct profile *profile = NULL;
	SCOPED(error) struct error *err = profile_load(path, PART_CORE, &profile);
	unlink(path);
	// The last process is heaptally itself. The shell may be static.
	if (!err && profile->processes.count == 2u + has_shell() &&
	    profile->processes.items[profile->processes.count - 1].recorded && !profile->run.exit)
		return DIAGNOSIS(GOOD, "a program%s was recorded, and its profile read",
				 has_shell() ? " that forks" : "");
	char message[512];
	bool has_message = file_peek(message, sizeof message, "/proc/self/fd/%d", message_fd);
	return DIAGNOSIS(BROKEN,
			 "a program could not be recorded%s%.*s; mend what is broken above, or install "
			 "heaptally anew on a file system that is not noexec",
			 has_message ? ": " : "", (int)strcspn(message, "\n"), message);
}

static struct diagnosis check_clock(void)
{
	char source[64];
	file_peek(source, sizeof source, "/sys/devices/system/clocksource/clocksource0/current_clocksource");
	source[strcspn(source, "\n")] = '\0';
	if (strcmp(source, CYCLE_CLOCK_SOURCE) == 0)
		return DIAGNOSIS(GOOD, "the cycle counter orders events");
	return DIAGNOSIS(LIMITED,
			 "the clock source is '%s', not " CYCLE_CLOCK_SOURCE
			 ", so recording many threads costs more; --sample avoids that",
			 source);
}

/// In a child of its own, since a seccomp filter may answer by killing.
static bool succeeds_in_child(bool (*attempt)(void))
{
	pid_t child = fork();
	if (child == 0)
		_exit(!attempt());
	int status = 1;
	if (child > 0 && waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
		kill(child, SIGKILL);
		waitpid(child, NULL, 0);
	}
	return status == 0;
}

static bool ask_to_be_traced(void)
{
	return ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0;
}

/// It needs the same right as attaching to a process that is no descendant.
static bool read_parent(void)
{
	char byte = 0;
	struct iovec place = { &byte, 1 };
	return process_vm_readv(getppid(), &place, 1, &place, 1, 0) == 1;
}

static struct diagnosis check_ptrace(void)
{
	if (!succeeds_in_child(ask_to_be_traced))
		return DIAGNOSIS(LIMITED, "denied, so attach and --pages do not work; allow it (docker run "
					  "--cap-add=SYS_PTRACE, or sysctl kernel.yama.ptrace_scope=0)");
	if (!succeeds_in_child(read_parent))
		return DIAGNOSIS(LIMITED, "allowed for children only, so attach needs sudo, docker run "
					  "--cap-add=SYS_PTRACE, or sysctl kernel.yama.ptrace_scope=0");
	return DIAGNOSIS(GOOD, "allowed, for attach and --pages");
}

static struct diagnosis check_kernel(void)
{
	if (!pagemap_exists())
		return DIAGNOSIS(LIMITED,
				 "it has no pagemap, so resident memory stays unexplained; in place of "
				 "gVisor, use docker run --runtime=runc");
	if (!proc_can_wipe_on_fork())
		return DIAGNOSIS(LIMITED,
				 "it lacks MADV_WIPEONFORK, so attach does not work; use heaptally run");
	if (!succeeds_in_child(spawn_can_fix_addresses))
		return DIAGNOSIS(LIMITED,
				 "personality() is denied, so --pages leaves addresses random; in Docker, "
				 "--security-opt seccomp=unconfined allows it");
	return DIAGNOSIS(GOOD, "it shows every page, and can fix addresses");
}

static struct diagnosis check_seccomp(void)
{
	char status[4096];
	if (!file_peek(status, sizeof status, "/proc/self/status"))
		return DIAGNOSIS(BROKEN, "/proc is not mounted; mount -t proc proc /proc");
	if (strstr(status, "\nSeccomp:\t2"))
		return DIAGNOSIS(GOOD, "a filter is in force; the other checks show what it allows");
	return DIAGNOSIS(GOOD, "no filter");
}

/// The system keeps debug files under the build id, which the note segment has.
static int find_libc_debug_file(struct dl_phdr_info *object, size_t size, void *found)
{
	(void)size;
	if (!strstr(object->dlpi_name, "/libc.so"))
		return 0;
	for (const Elf64_Phdr *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
	     segment++) {
		const Elf64_Nhdr *note = (const Elf64_Nhdr *)(object->dlpi_addr + segment->p_vaddr);
		if (segment->p_type != PT_NOTE || note->n_type != NT_GNU_BUILD_ID || note->n_descsz > 32)
			continue;
		char id[65] = "";
		for (size_t i = 0; i < note->n_descsz; i++)
			snprintf(id + 2 * i, 3, "%02x", ((const uint8_t *)(note + 1))[sizeof "GNU" + i]);
		SCOPED(memory)
		char *path = string_format("/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2);
		*(bool *)found = access(path, R_OK) == 0;
	}
	return 1;
}

static struct diagnosis check_debug_files(void)
{
	bool found = false;
	dl_iterate_phdr(find_libc_debug_file, &found);
	if (found)
		return DIAGNOSIS(GOOD, "libc's are installed; build your own code with -g for lines");
	return DIAGNOSIS(LIMITED, "libc has none, so its inner functions show as offsets; install libc6-dbg, "
				  "or use --debuginfod");
}

static struct diagnosis check_libraries(void)
{
	static const struct {
		const char *file, *needed_for;
	} libraries[] = {
		{ "libmicrohttpd.so.12", "serving the web view" },
#ifdef __x86_64__
		{ decoder_library, "allocators linked into a program" },
#endif
		{ "libdebuginfod.so.1", "--debuginfod" },
	};
	struct diagnosis diagnosis = DIAGNOSIS(GOOD, "all that single features need are installed");
	for (size_t i = 0; i < LENGTH(libraries); i++) {
		if (dlopen(libraries[i].file, RTLD_LAZY))
			continue;
		SCOPED(memory) char *before = diagnosis.text;
		diagnosis = DIAGNOSIS(LIMITED, "%s%s %s for %s", diagnosis.health ? before : "",
				      diagnosis.health ? ", and" : "install", libraries[i].file,
				      libraries[i].needed_for);
	}
	return diagnosis;
}

static struct diagnosis check_runtimes(void)
{
	static const char *const programs[] = { "python3", "Rscript", "julia" };
	char *text = NULL, path[PATH_MAX];
	for (size_t i = 0; i < LENGTH(programs); i++) {
		if (!program_search(programs[i], getenv("PATH"), path))
			continue;
		SCOPED(memory) char *before = text;
		text = string_format("%s%s%s", before ? before : "", before ? ", " : "", path);
	}
	SCOPED(memory) char *found = text;
	return DIAGNOSIS(GOOD, "%s; a run says if it does not know a version",
			 found ? found : "none on PATH");
}

static const struct {
	const char *name;
	struct diagnosis (*check)(void);
} checks[] = {
	{ "agent", check_agent },         { "channel", check_channel },
	{ "trial", check_trial },         { "clock", check_clock },
	{ "ptrace", check_ptrace },       { "kernel", check_kernel },
	{ "seccomp", check_seccomp },     { "debug files", check_debug_files },
	{ "libraries", check_libraries }, { "runtimes", check_runtimes },
};

static struct error *doctor(struct invocation *call)
{
	static const char *const words[] = { "ok", "limited", "broken" };
	static const enum style styles[] = { STYLE_GREEN, STYLE_YELLOW, STYLE_RED };
	for (size_t i = 0; i < LENGTH(checks); i++) {
		struct diagnosis diagnosis = checks[i].check();
		make_printable(diagnosis.text);
		printf("%s%-8s%s %-12s %s\n", terminal_style(stdout, styles[diagnosis.health]),
		       words[diagnosis.health], terminal_style(stdout, STYLE_PLAIN), checks[i].name,
		       diagnosis.text);
		free(diagnosis.text);
		call->status |= diagnosis.health == HEALTH_BROKEN;
	}
	return NULL;
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "Check what this machine allows, and say how to mend the rest",
	.description = "Exits with 1 if nothing could be recorded here.",
	.run = doctor,
};
