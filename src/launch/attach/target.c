/// Checks whether a running process can be attached to, and finds libc's functions in it.
#include "launch/attach/target.h"

#include "base/file.h"
#include "base/memory.h"
#include "launch/attach/arch.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

/// What libc's own dlopen, from before glibc 2.34, wants among its flags.
#define RTLD_FROM_LIBC 0x80000000

enum {
	MAX_CGROUPS_BYTES = 16 << 10
};

static struct error *check_state(const char *status, int32_t pid)
{
	const char *line = strstr(status, "\nState:\t");
	char state = line ? line[strlen("\nState:\t")] : '?';
	if (proc_field(status, "Tgid:") != (uint64_t)pid)
		return error_new("it is a thread of process %d", (int)proc_field(status, "Tgid:"));
	if (proc_field(status, "TracerPid:"))
		return error_new("process %d is tracing it", (int)proc_field(status, "TracerPid:"));
	if (state == 'T')
		return error_new("it is stopped; continue it first, with fg, bg or kill -CONT");
	if (state == 'Z' || state == 'X')
		return error_new("it has ended, or its first thread has");
	const char *features = strstr(status, "\nx86_Thread_features:");
	if (features && memmem(features + 1, strcspn(features + 1, "\n"), "shstk", strlen("shstk")))
		return error_new(
			"it has a shadow stack, and would crash on returning from the loader; start it with "
			"GLIBC_TUNABLES=glibc.cpu.hwcaps=-SHSTK, or under heaptally run");
	char events[256];
	SCOPED(memory) char *path = string_format("/proc/%d/cgroup", pid), *groups = NULL;
	error_free(file_read(path, MAX_CGROUPS_BYTES, &groups, NULL));
	const char *group = groups ? strstr(groups, "0::/") : NULL;
	if (group &&
	    file_peek(events, sizeof events, "/sys/fs/cgroup%.*s/cgroup.events",
		      (int)strcspn(group + 3, "\n"), group + 3) &&
	    proc_field(events, "frozen"))
		return error_new("its control group is frozen");
	return NULL;
}

/// A filter that we are under too, as in a container, has let this very command make the same calls.
static struct error *check_seccomp(const char *status, bool despite_seccomp)
{
	SCOPED(memory) char *own = proc_read_status(getpid());
	if (despite_seccomp || !proc_field(status, "Seccomp:") ||
	    (own && proc_field(status, "Seccomp:") == proc_field(own, "Seccomp:") &&
	     proc_field(status, "Seccomp_filters:") == proc_field(own, "Seccomp_filters:")))
		return NULL;
	return error_new(
		"it runs under a seccomp filter, which might kill it for loading a library or opening a "
		"socket; if you know that it does not, use --despite-seccomp");
}

static struct error *open_memory(struct target *target)
{
	SCOPED(memory) char *path = string_format("/proc/%d/mem", target->request.pid);
	target->memory = open(path, O_RDWR | O_CLOEXEC); // The kernel asks the same as for ptrace.
	if (target->memory >= 0)
		return NULL;
	int failure = errno;
	char scope[8];
	if (failure != EACCES && failure != EPERM)
		return error_from_errno(failure, "cannot reach its memory");
	if (file_peek(scope, sizeof scope, "/proc/sys/kernel/yama/ptrace_scope") && *scope != '0')
		return error_new("you may not trace it: kernel.yama.ptrace_scope is %c, so %s", *scope,
				 *scope == '3' ? "nobody can" : "that takes root or CAP_SYS_PTRACE");
	return error_new("you may not trace it; run heaptally as its user, or as root");
}

/// Whether a library starts here. A symbolizer maps the same file, but none of it as code.
static bool starts_library(const struct proc_areas *areas, const struct proc_area *start)
{
	for (const struct proc_area *area = start; area < areas->items + areas->count; area++) {
		if (area->inode != start->inode || (area == start) != !area->offset)
			break;
		if (area->executable)
			return true;
	}
	return false;
}

static const struct proc_area *first_area_named(const struct target *target, const char *prefix)
{
	ARRAY_EACH(area, &target->areas)
		if (area_is_named(area, prefix) && starts_library(&target->areas, area))
			return area;
	return NULL;
}

/// The one on the loader's first list. dlmopen() brings others, and so does a static program's dlopen().
static const struct proc_area *find_libc(const struct target *target)
{
	const struct proc_area *area = first_area_named(target, "ld-linux");
	if (!area && !(area = first_area_named(target, "ld-2.")))
		return NULL;
	SCOPED(remote_library)
	struct remote_library loader = remote_library_read(target->memory, area->start);
	struct r_debug debug = { 0 };
	remote_read(target->memory, remote_address(&loader, "_r_debug"), &debug, sizeof debug);
	struct link_map object = { .l_next = debug.r_map };
	for (size_t i = 0; i < target->areas.count &&
			   remote_read(target->memory, (uintptr_t)object.l_next, &object, sizeof object);
	     i++) {
		area = area_at(&target->areas, object.l_addr);
		if (area && (area_is_named(area, "libc.so.6") || area_is_named(area, "libc-2.")))
			return area;
	}
	return NULL;
}

static struct error *examine_program(struct target *target)
{
	SCOPED(memory) char *path = string_format("/proc/%d/exe", target->request.pid);
	SCOPED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	Elf64_Ehdr header;
	struct stat file;
	if (fd < 0 || read(fd, &header, sizeof header) != sizeof header || fstat(fd, &file) < 0)
		return error_from_errno(errno, "cannot read its program");
	if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != NATIVE_MACHINE)
		return error_new("it is a 32-bit program, or one for another processor");
	ARRAY_EACH(area, &target->areas) {
		if (area->inode != file.st_ino || area->offset)
			continue;
		SCOPED(remote_library)
		struct remote_library program = remote_library_read(target->memory, area->start);
		if (remote_symbol(&program, "malloc"))
			target->program_inode = area->inode;
	}
	return NULL;
}

static struct error *examine_libc(struct target *target)
{
	const struct proc_area *area = find_libc(target);
	if (!area)
		return error_new("it is statically linked, or uses another C library than glibc");
	SCOPED(remote_library) struct remote_library libc = remote_library_read(target->memory, area->start);
	if (!remote_symbol(&libc, "fcntl64"))
		return error_new("its glibc is older than 2.28");
	target->dlopen_flags = RTLD_NOW;
	if (!(target->dlopen = remote_address(&libc, "dlopen"))) {
		target->dlopen = remote_address(&libc, "__libc_dlopen_mode");
		target->dlopen_flags |= RTLD_FROM_LIBC;
	}
	target->signal_return = arch_find_signal_return(target->memory, &target->areas, &libc);
	if (!target->dlopen || !target->signal_return ||
	    !remote_thread_offset(target->memory, &libc, "errno", arch_thread_offset_relocation,
				  &target->errno_offset))
		return error_new("its C library is built in a way that heaptally does not know");
	return NULL;
}

/// The last of the four ids on a line of the status is the one that files are checked against.
static unsigned file_system_id(const char *status, const char *key)
{
	char *at = (char *)strstr(status, key);
	unsigned long id = 0;
	at = at ? at + strlen(key) : NULL;
	for (int i = 0; at && i < 4; i++)
		id = strtoul(at, &at, 10);
	return (unsigned)id;
}

static bool user_can_read(const char *status, const char *path)
{
	uid_t user = file_system_id(status, "\nUid:");
	if (user == geteuid())
		return true;
	SCOPED(array) ARRAY(gid_t) groups = { 0 };
	char *at = (char *)strstr(status, "\nGroups:\t");
	for (at = at ? at + strlen("\nGroups:\t") : NULL; at && *at >= '0'; at++)
		array_add(&groups, (gid_t)strtoul(at, &at, 10));
	pid_t child = fork();
	if (child == 0) // If we cannot become that user, the loader will have to tell.
		_exit(setgroups(groups.count, groups.items) == 0 &&
		      setgid(file_system_id(status, "\nGid:")) == 0 && setuid(user) == 0 &&
		      access(path, R_OK) < 0);
	int result = 0;
	return child < 0 || waitpid(child, &result, 0) < 0 || result == 0;
}

/// Whether /proc/PID/`theirs` is the file `ours`.
static bool is_shared(int32_t pid, const char *folder, const char *theirs, const char *ours)
{
	SCOPED(memory) char *path = string_format("/proc/%d/%s%s", pid, folder, theirs);
	struct stat a, b;
	return stat(path, &a) == 0 && stat(ours, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static struct error *check_surroundings(const struct target_request *request, const char *status)
{
	const char *agent = request->agent_path, *socket = request->collector->path;
	if (!is_shared(request->pid, "root", agent, agent))
		return error_new(
			"it has its own view of the files, without the agent %s; run heaptally inside its "
			"container or root folder",
			agent);
	if (!user_can_read(status, agent))
		return error_new("its user may not read the agent %s", agent);
	if (!is_shared(request->pid, "ns/", "net", "/proc/self/ns/net") &&
	    !is_shared(request->pid, "root", socket, socket))
		return error_new(
			"it has its own network namespace and temporary folder, so it cannot reach the "
			"collector; set TMPDIR to a folder that it shares");
	return NULL;
}

static bool is_being_recorded(const struct target *target, const struct attach_post *post)
{
	uint64_t address = 0;
	struct control control;
	return remote_read(target->memory, (uintptr_t)post->control, &address, sizeof address) && address &&
	       remote_read(target->memory, address, &control, sizeof control) && !control.abandoned &&
	       !control_collector_died(&control);
}

struct error *target_refresh(struct target *target)
{
	drop_proc_areas(&target->areas);
	target->areas = (struct proc_areas){ 0 };
	if (!proc_read_areas(target->request.pid, &target->areas) || !target->areas.count)
		return error_new("it has ended");
	const struct proc_area *area = first_area_named(target, basename(target->request.agent_path));
	if (!area)
		return NULL;
	SCOPED(remote_library) struct remote_library agent = remote_library_read(target->memory, area->start);
	struct attach_post post = { 0 };
	remote_read(target->memory, remote_address(&agent, ATTACH_POST_SYMBOL), &post, sizeof post);
	if (post.version != WIRE_VERSION || strcmp(area->name, target->request.agent_path) != 0)
		return error_new("it holds the agent of another installation or version, %s", area->name);
	if (is_being_recorded(target, &post))
		return error_new("it is being recorded already");
	if (post.is_preloaded)
		return error_new(
			"it was started under heaptally, and that recording cannot be taken up again");
	target->attach_function = (uintptr_t)post.attach;
	return NULL;
}

struct error *target_open(const struct target_request *request, struct target **out)
{
	SCOPED(memory) char *status = proc_read_status(request->pid);
	if (!status)
		return error_new("there is no such process");
	if (request->pid == getpid())
		return error_new("that is this command");
	TRY(check_state(status, request->pid));
	SCOPED(target) struct target *target = NEW(struct target);
	*target = (struct target){ *request, -1 };
	TRY(open_memory(target));
	TRY(target_refresh(target));
	TRY(examine_program(target));
	TRY(examine_libc(target));
	TRY(check_seccomp(status, request->despite_seccomp));
	TRY(check_surroundings(request, status));
	*out = TAKE(target);
	return NULL;
}

void target_free(struct target *target)
{
	if (!target)
		return;
	drop_fd(&target->memory);
	drop_proc_areas(&target->areas);
	array_free(&target->transfers);
	free(target);
}
