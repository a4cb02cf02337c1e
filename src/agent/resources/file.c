/// `--track file`: records descriptors and streams. The descriptor under a stream or a directory counts
/// too.
#include "agent/resources/descriptors.h"
#include "agent/resources/tracker.h"
#include "wire/open_files.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

enum {
	CLOSE_RANGE_ONLY_MARKS = 1 << 2,
	/// SCM_PIDFD, which older headers lack.
	MESSAGE_PIDFD = 4,
};

static struct resource_type types[] = { { "fd", "file descriptors" }, { "fp", "streams (FILE *)" } };
static struct resource_type *const descriptors = &types[0], *const streams = &types[1];

static NOINLINE void opened(const char *entry, int fd, const char *path, struct caller caller)
{
	char text[DESCRIPTOR_TEXT_BYTES];
	if (fd < 0 || !descriptors_are_own() || !resources_are_recorded())
		return;
	descriptor_describe(fd, path, text);
	resource_created(descriptors, (struct creation){ entry, (uint64_t)fd, 1, text }, caller);
}

static void closing(unsigned first, unsigned last)
{
	if (first <= last && first <= INT32_MAX && descriptors_are_own())
		resource_released_range(descriptors, first, last);
}

static NOINLINE void describe(struct thread *self, int fd, enum resource_update update)
{
	char text[DESCRIPTOR_TEXT_BYTES];
	descriptor_describe(fd, NULL, text);
	resource_report_update(self, descriptors, update, (uint64_t)fd, text);
}

// clang-format off
/// These return a descriptor. The second column is the argument that is a path.
#define OPENING(X) \
	X(open, a) X(open64, a) X(__open, a) X(__open64, a) X(__open_2, a) X(__open64_2, a) X(creat, a) X(creat64, a) \
	X(openat, b) X(openat64, b) X(__openat_2, b) X(__openat64_2, b) X(openat2, b) X(open_by_handle_at, 0) \
	X(mkstemp, a) X(mkstemp64, a) X(mkostemp, a) X(mkostemp64, a) \
	X(mkstemps, a) X(mkstemps64, a) X(mkostemps, a) X(mkostemps64, a) \
	X(memfd_create, a) X(shm_open, a) X(mq_open, a) X(__mq_open_2, a) X(dup, 0) \
	X(socket, 0) X(accept, 0) X(accept4, 0) X(epoll_create, 0) X(epoll_create1, 0) X(eventfd, 0) \
	X(timerfd_create, 0) X(inotify_init, 0) X(inotify_init1, 0) X(fanotify_init, 0) \
	X(posix_openpt, 0) X(getpt, 0) X(pidfd_open, 0) X(pidfd_getfd, 0) \
	X(fsopen, 0) X(fsmount, 0) X(fspick, b) X(open_tree, b)

/// These return 0, and fill in the two descriptors that the other columns point to.
#define OPENING_TWO(X) \
	X(pipe, a, a + sizeof(int)) X(pipe2, a, a + sizeof(int)) X(socketpair, d, d + sizeof(int)) X(openpty, a, b)

/// These return a stream with a new descriptor, or with none.
#define STREAMING(X) \
	X(fopen, a) X(fopen64, a) X(popen, a) X(tmpfile, 0) X(tmpfile64, 0) X(setmntent, a) \
	X(fmemopen, 0) X(open_memstream, 0) X(open_wmemstream, 0)

/// Calls that programs make through syscall(), because libc has no function for them, or had none.
#define OPENING_CALLS(X) \
	X(openat) X(openat2) X(memfd_create) X(pidfd_open) X(pidfd_getfd) X(io_uring_setup) X(perf_event_open) \
	X(userfaultfd) X(eventfd2) X(epoll_create1) X(inotify_init1) X(timerfd_create) X(socket) X(accept4) X(dup) X(dup3)

#define OTHERS(X) \
	X(close) X(__close) X(mq_close) X(close_range) X(closefrom) X(dup2) X(dup3) X(fcntl) X(fcntl64) X(signalfd) \
	X(bind) X(connect) X(listen) X(recvmsg) X(recvmmsg) X(forkpty) X(opendir) X(closedir) X(fdopen) X(freopen) \
	X(freopen64) X(fclose) X(pclose) X(endmntent) X(fcloseall) X(syscall) \
	X(pidfd_spawn) X(pidfd_spawnp)

// NOLINTBEGIN(bugprone-macro-parentheses)
#define X(name, path) \
	WORD_HOOK(name) \
	{ \
		word result = CALL_REAL(name); \
		opened(#name, (int)result, (const char *)(path), CALLER()); \
		return result; \
	}
OPENING(X)
#undef X

#define X(name, first, second) \
	WORD_HOOK(name) \
	{ \
		word result = CALL_REAL(name); \
		if ((int)result == 0) { \
			opened(#name, *(int *)(first), NULL, CALLER()); \
			opened(#name, *(int *)(second), NULL, CALLER()); \
		} \
		return result; \
	}
OPENING_TWO(X)
#undef X

#define PIDFD_SPAWN_HOOK(name) \
	WORD_HOOK(name) \
	{ \
		word result = CALL_REAL(name); \
		if ((int)result == 0 && a) \
			opened(#name, *(int *)a, NULL, CALLER()); \
		return result; \
	}

#define CLOSE_HOOK(name) \
	WORD_HOOK(name) \
	{ \
		closing((unsigned)a, (unsigned)a); \
		return CALL_REAL(name); \
	}

/// The result is a new descriptor if `condition` holds. One that had its number has ended.
#define OPEN_IF_HOOK(name, condition) \
	WORD_HOOK(name) \
	{ \
		word result = CALL_REAL(name); \
		if (condition) \
			opened(#name, (int)result, NULL, CALLER()); \
		return result; \
	}

/// A socket gets its address after it was made.
#define ADDRESS_HOOK(name) \
	WORD_HOOK(name) \
	{ \
		word result = CALL_REAL(name); \
		struct thread *self = descriptors_are_own() ? thread_enter() : NULL; \
		if (self) \
			describe(self, (int)a, UPDATE_CHANGED); \
		thread_leave(self); \
		return result; \
	}
// NOLINTEND(bugprone-macro-parentheses)

PIDFD_SPAWN_HOOK(pidfd_spawn)
PIDFD_SPAWN_HOOK(pidfd_spawnp)
CLOSE_HOOK(close)
CLOSE_HOOK(__close)
CLOSE_HOOK(mq_close)
OPEN_IF_HOOK(dup2, (int)a != (int)b)
OPEN_IF_HOOK(dup3, true)
OPEN_IF_HOOK(fcntl, (int)b == F_DUPFD || (int)b == F_DUPFD_CLOEXEC)
OPEN_IF_HOOK(fcntl64, (int)b == F_DUPFD || (int)b == F_DUPFD_CLOEXEC)
OPEN_IF_HOOK(signalfd, (int)a == -1)
ADDRESS_HOOK(bind)
ADDRESS_HOOK(connect)
ADDRESS_HOOK(listen)
// clang-format on

/// A kernel without the call, or a filter, refuses it; programs then close one by one, or not at all.
static void closing_range(unsigned first, unsigned last, unsigned flags)
{
	if (flags < CLOSE_RANGE_ONLY_MARKS && SYSTEM(close_range, UINT32_MAX, UINT32_MAX, 0) == 0)
		closing(first, last);
}

WORD_HOOK(close_range)
{
	closing_range((unsigned)a, (unsigned)b, (unsigned)c);
	return CALL_REAL(close_range);
}

WORD_HOOK(closefrom)
{
	closing((int)a < 0 ? 0 : (unsigned)a, UINT32_MAX);
	return CALL_REAL(closefrom);
}

WORD_HOOK(forkpty)
{
	word result = CALL_REAL(forkpty);
	if ((int)result > 0)
		opened("forkpty", *(int *)a, NULL, CALLER());
	return result;
}

static void received(const char *entry, struct msghdr *message, struct caller caller)
{
	const char *at = message->msg_control, *end = at + (at ? message->msg_controllen : 0);
	while (end - at >= (ptrdiff_t)sizeof(struct cmsghdr)) {
		const struct cmsghdr *part = (const struct cmsghdr *)at;
		if (part->cmsg_len < sizeof *part || part->cmsg_len > (size_t)(end - at))
			return;
		if (part->cmsg_level == SOL_SOCKET &&
		    (part->cmsg_type == SCM_RIGHTS || part->cmsg_type == MESSAGE_PIDFD))
			for (const int *fd = (const int *)(part + 1);
			     (const char *)(fd + 1) <= at + part->cmsg_len; fd++)
				opened(entry, *fd, NULL, caller);
		at += CMSG_ALIGN(part->cmsg_len);
	}
}

WORD_HOOK(recvmsg)
{
	word result = CALL_REAL(recvmsg);
	if ((ssize_t)result >= 0)
		received("recvmsg", (struct msghdr *)b, CALLER());
	return result;
}

WORD_HOOK(recvmmsg)
{
	word result = CALL_REAL(recvmmsg);
	for (int i = 0; i < (int)result; i++)
		received("recvmmsg", &((struct mmsghdr *)b)[i].msg_hdr, CALLER());
	return result;
}

/// glibc keeps a directory's descriptor first.
WORD_HOOK(opendir)
{
	word result = CALL_REAL(opendir);
	if (result)
		opened("opendir", *(int *)result, (const char *)a, CALLER());
	return result;
}

WORD_HOOK(closedir)
{
	if (a)
		closing(*(unsigned *)a, *(unsigned *)a);
	return CALL_REAL(closedir);
}

/// Negative for a stream in memory.
static int descriptor_of(word stream)
{
	int saved_errno = errno, fd = fileno_unlocked((FILE *)stream);
	errno = saved_errno;
	return fd;
}

static NOINLINE void stream_opened(const char *entry, word stream, const char *path, struct caller caller)
{
	char text[DESCRIPTOR_TEXT_BYTES] = "in memory";
	if (descriptor_of(stream) >= 0)
		descriptor_describe(descriptor_of(stream), path, text);
	resource_created(streams, (struct creation){ entry, stream, 1, text }, caller);
}

static void stream_closing(word stream)
{
	if (!stream)
		return;
	resource_released(streams, stream);
	closing((unsigned)descriptor_of(stream), (unsigned)descriptor_of(stream));
}

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses)
#define STREAM_HOOK(name, path, replaced) \
	WORD_HOOK(name) \
	{ \
		stream_closing(replaced); \
		word stream = CALL_REAL(name); \
		if (stream) { \
			opened(#name, descriptor_of(stream), (const char *)(path), CALLER()); \
			stream_opened(#name, stream, (const char *)(path), CALLER()); \
		} \
		return stream; \
	}
#define X(name, path) STREAM_HOOK(name, path, 0)
STREAMING(X)
#undef X
STREAM_HOOK(freopen, a, c)
STREAM_HOOK(freopen64, a, c)

#define STREAM_CLOSE_HOOK(name) \
	WORD_HOOK(name) \
	{ \
		stream_closing(a); \
		return CALL_REAL(name); \
	}
STREAM_CLOSE_HOOK(fclose)
STREAM_CLOSE_HOOK(pclose)
STREAM_CLOSE_HOOK(endmntent)
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

WORD_HOOK(fdopen)
{
	word stream = CALL_REAL(fdopen);
	if (stream)
		stream_opened("fdopen", stream, NULL, CALLER());
	return stream;
}

/// glibc's leaves the descriptors open.
WORD_HOOK(fcloseall)
{
	resource_released_range(streams, 0, UINT64_MAX);
	return CALL_REAL(fcloseall);
}

static long (*real_syscall)(long, word, word, word, word, word, word);

static NOINLINE long opening_call(const char *entry, long number, const word *with)
{
	long result = real_syscall(number, with[0], with[1], with[2], with[3], with[4], with[5]);
	opened(entry, (int)result, NULL, CALLER());
	return result;
}

static NOINLINE long watched_call(long number, word a, word b, word c, word d, word e, word f)
{
	switch (number) {
#define X(name) \
	case SYS_##name: \
		return opening_call(#name, number, (word[]){ a, b, c, d, e, f });
		OPENING_CALLS(X)
#undef X
	case SYS_close:
		closing((unsigned)a, (unsigned)a);
		break;
	default:
		closing_range((unsigned)a, (unsigned)b, (unsigned)c);
		break;
	}
	return real_syscall(number, a, b, c, d, e, f);
}

/// Other calls leave no frame of ours behind, since some return twice or on another stack.
static long hook_syscall(long number, word a, word b, word c, word d, word e, word f)
{
#define X(name) || number == SYS_##name
	if (number == SYS_close || number == SYS_close_range OPENING_CALLS(X))
#undef X
		return watched_call(number, a, b, c, d, e, f);
	return real_syscall(number, a, b, c, d, e, f);
}

/// It is described at the end, if it lasts. After a fork, this finds those that another thread was opening.
static void note_inherited(int fd, void *self)
{
	resource_report_update(self, descriptors, UPDATE_INHERITED, (uint64_t)fd, NULL);
}

static void note_open(int fd, void *self)
{
	describe(self, fd, UPDATE_PRESENT);
}

static void start(struct thread *self)
{
	descriptors_each(note_inherited, self);
}

static void finish(struct thread *self)
{
	if (!agent.is_excluded && descriptors_each(note_open, self))
		resource_report_update(self, descriptors, UPDATE_NO_OTHERS, 0, NULL);
}

// clang-format off
#define X(name, ...) TRACKER_ROW(name),
static const struct redirection hooks[] = { OPENING(X) OPENING_TWO(X) STREAMING(X) OTHERS(X) };
#undef X
// clang-format on

const struct tracker file_tracker = { TRACKER_TYPES(types), TRACKER_HOOKS(hooks), .start = start,
				      .after_fork = start, .finish = finish };
