/// Sets up a helper process's file descriptors, without the profiled program's pipes.
#include "base/descriptors.h"

#include "base/scope.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

void descriptors_reserve_standard(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDWR | O_CLOEXEC);
}

void descriptors_close_others(const int *kept, size_t kept_count)
{
	SCOPED(dir) DIR *folder = opendir("/proc/self/fd");
	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);
		bool keep = fd <= STDERR_FILENO || fd == dirfd(folder);
		for (size_t i = 0; i < kept_count; i++)
			keep |= fd == kept[i];
		if (!keep)
			close(fd);
	}
}

void descriptor_silence(int fd)
{
	SCOPED(fd) int null = open("/dev/null", O_RDWR);
	if (null == fd)
		take_fd(&null);
	else
		dup2(null, fd);
}
