#include "launch/attach/transfer.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define FIRST_LOOKS_NS (5 * NS_PER_MS)
#define REMEMBERED_NS (250 * NS_PER_MS)

static bool write_can_be_cut(int32_t tid, int fd, uint64_t bytes)
{
	SCOPED(memory) char *path = string_format("/proc/%d/fd/%d", tid, fd);
	struct stat file;
	if (stat(path, &file) < 0)
		return true;
	return S_ISFIFO(file.st_mode) ? bytes > PIPE_BUF : S_ISSOCK(file.st_mode) || S_ISCHR(file.st_mode);
}

/// `at` is the text of /proc/TID/syscall.
static bool is_transfer(int32_t tid, char *at)
{
	long call = strtol(at, &at, 10);
	uint64_t arguments[4];
	for (size_t i = 0; i < LENGTH(arguments); i++)
		arguments[i] = strtoull(at, &at, 16);

	switch (call) {
	case SYS_write:
		return write_can_be_cut(tid, (int)arguments[0], arguments[2]);
	case SYS_writev:
	case SYS_sendfile:
		return write_can_be_cut(tid, (int)arguments[0], UINT64_MAX);
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendmmsg:
		return true;
	case SYS_recvfrom:
		return arguments[3] & MSG_WAITALL;
	case SYS_recvmsg:
		return arguments[2] & MSG_WAITALL;
	default:
		return false;
	}
}

bool transfer_is_likely(struct transfer_watch *watch, int32_t tid)
{
	char text[256];
	if (!file_peek(text, sizeof text, "/proc/%d/syscall", tid))
		return false;
	uint64_t now_ns = clock_now_ns();
	if (!watch->started_ns)
		watch->started_ns = now_ns;
	struct transfer_sighting *last = NULL;
	ARRAY_EACH(sighting, watch)
		if (sighting->tid == tid)
			last = sighting;
	if (strncmp(text, "running", strlen("running")) == 0)
		return now_ns - watch->started_ns < FIRST_LOOKS_NS ||
		       (last && now_ns - last->time_ns < REMEMBERED_NS);
	if (!is_transfer(tid, text))
		return false;
	if (last)
		last->time_ns = now_ns;
	else
		array_add(watch, { tid, now_ns });
	return true;
}
