/// Lists the process's descriptors, and looks among them for a file before opening it.
#include "wire/open_files.h"

#include "wire/system.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdalign.h>
#include <sys/resource.h>
#include <sys/stat.h>

/// Every number below the limit is taken then, so trying them all wastes nothing.
static bool probe_each(void (*visit)(int fd, void *context), void *context)
{
	struct rlimit limit = { 0 };
	SYSTEM(prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
	// Some may date from before the limit was lowered.
	for (int fd = 0; (rlim_t)fd < limit.rlim_cur + 1024 && fd < INT32_MAX; fd++)
		if (SYSTEM(fcntl, fd, F_GETFD) >= 0)
			visit(fd, context);
	return true;
}

bool descriptors_each(void (*visit)(int fd, void *context), void *context)
{
	long folder = SYSTEM(openat, AT_FDCWD, "/proc/thread-self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (folder < 0)
		return folder == -EMFILE && probe_each(visit, context);
	alignas(struct dirent64) char entries[512];
	long bytes;
	while ((bytes = SYSTEM(getdents64, folder, entries, sizeof entries)) > 0) {
		for (const char *at = entries; at < entries + bytes;
		     at += ((const struct dirent64 *)at)->d_reclen) {
			const char *name = at + offsetof(struct dirent64, d_name);
			int fd = 0;
			for (const char *digit = name; *digit >= '0' && *digit <= '9'; digit++)
				fd = fd * 10 + (*digit - '0');
			if (*name != '.' && fd != folder)
				visit(fd, context);
		}
	}
	SYSTEM(close, folder);
	return bytes == 0;
}

struct search {
	struct stat wanted;
	int found;
};

static void match_descriptor(int fd, void *context)
{
	struct search *search = context;
	struct stat file = { 0 };
	if (SYSTEM(newfstatat, fd, "", &file, AT_EMPTY_PATH) < 0 || file.st_dev != search->wanted.st_dev ||
	    file.st_ino != search->wanted.st_ino)
		return;
	// One that is only for writing may hold a lock too, so it is taken if there is no better.
	long flags = SYSTEM(fcntl, fd, F_GETFL);
	if (!(flags & O_PATH) && (search->found < 0 || (flags & O_ACCMODE) != O_WRONLY))
		search->found = fd;
}

struct readable_file readable_file_open(int directory, const char *path)
{
	struct search search = { .found = *path ? -1 : directory };
	if (*path && SYSTEM(newfstatat, directory, path, &search.wanted, 0) == 0)
		descriptors_each(match_descriptor, &search);
	if (search.found >= 0)
		return (struct readable_file){ search.found, true };
	return (struct readable_file){ (int)SYSTEM(openat, directory, path, O_RDONLY | O_CLOEXEC), false };
}

void readable_file_close(struct readable_file file)
{
	if (file.fd >= 0 && !file.is_borrowed)
		SYSTEM(close, file.fd);
}
