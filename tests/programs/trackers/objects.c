// Uses the POSIX shared memory object that its argument names, and leaves it behind.
#define _GNU_SOURCE
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static size_t page;

NOINLINE static void removed(const char *name)
{
	close(shm_open(name, O_RDWR | O_CREAT, 0600));
	shm_unlink(name);
}

NOINLINE static void left_behind(const char *name)
{
	close(shm_open(name, O_RDWR | O_CREAT, 0600));
	int fd = shm_open(name, O_RDWR | O_CREAT, 0600);
	munmap(mmap(NULL, 4 * page, PROT_READ, MAP_SHARED, fd, 0), page);
}

NOINLINE static void other_mappings(void)
{
	(void)mmap(NULL, 100, PROT_READ, MAP_PRIVATE, open("/proc/self/exe", O_RDONLY), 0);
	mremap(mmap(NULL, page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), page, 8 * page,
	       MREMAP_MAYMOVE);
}

int main(int count, char **arguments)
{
	page = (size_t)getpagesize();
	removed(arguments[count - 1]);
	left_behind(arguments[count - 1]);
	other_mappings();
	return 0;
}
