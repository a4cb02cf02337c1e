#include "compat/foreign.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

extern const struct foreign_reader rtrace_reader;

extern const struct foreign_reader malt_reader, massif_reader;

// clang-format off
static const struct foreign_reader *const readers[] = {
	&malt_reader,
	&massif_reader,
	&rtrace_reader,
	NULL,
};
// clang-format on

const struct foreign_reader *foreign_reader_for(const char *path)
{
	struct stat status;
	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
		return NULL; // Looking into a pipe would take its bytes.
	SCOPED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	char head[FOREIGN_HEAD_BYTES + 1] = "";
	ssize_t size = fd < 0 ? -1 : read(fd, head, FOREIGN_HEAD_BYTES);
	if (size <= 0)
		return NULL;
	size_t skipped = strncmp(head, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
	const struct foreign_reader *const *reader = readers;
	while (*reader && !(*reader)->recognises(head + skipped, (size_t)size - skipped))
		reader++;
	return *reader;
}
