/* Closes every descriptor above 2, then puts its own file on low and high numbers. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 34)
#define close_range(...) syscall(436, __VA_ARGS__)
#endif

#define NOINLINE __attribute__((noipa))

static void *volatile kept;

NOINLINE static void site_before(void)
{
	for (int i = 0; i < 99; i++)
		free(malloc(100));
	kept = malloc(100);
}

NOINLINE static void site_after(void)
{
	for (int i = 0; i < 19999; i++)
		free(malloc(50));
	kept = malloc(50);
}

static int wanted(int fd)
{
	return fd < 32 || fd == 100 || fd == 255 || fd == 512 || fd >= 1000;
}

int main(void)
{
	struct stat status;
	int lost = 0;
	site_before();
	if (close_range(3, ~0U, 0) != 0)
		for (int fd = 3; fd < 1024; fd++)
			close(fd);
	int file = open("own.dat", O_RDWR | O_CREAT | O_TRUNC, 0600);
	for (int fd = 3; fd < 1024; fd++)
		if (wanted(fd) && dup2(file, fd) != fd)
			return 1;
	site_after();
	for (int fd = 3; fd < 1024; fd++)
		lost += wanted(fd) && fcntl(fd, F_GETFD) < 0;
	if (fstat(file, &status) != 0)
		return 2;
	printf("descriptors lost: %d, file is %s\n", lost, status.st_size ? "written to" : "empty");
	return 0;
}
