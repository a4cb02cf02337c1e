/* A toy server with two faults and an optional third, for docs/hunts.md. Each -D flag mends or makes one. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	REQUESTS = 20000,
	PAGES = 2000,
	PAGE_BYTES = 50000
};

struct request {
	char *path;
};

char *volatile titles[PAGES];

static struct request *parse_request(int number)
{
	struct request *request = malloc(sizeof *request);
	request->path = malloc(100);
	snprintf(request->path, 100, "/page/%d", number);
	return request;
}

static void write_log(const struct request *request)
{
#ifdef COPY_FOR_LOG
	char *line = strdup(request->path);
	puts(line);
	free(line);
#else
	puts(request->path);
#endif
}

static void serve(int number)
{
	struct request *request = parse_request(number);
	write_log(request);
#ifndef FREE_ON_ERROR
	if (number % 10 == 0) // Not found.
		return; // NOLINT(clang-analyzer-unix.Malloc): the leak that the first hunt finds.
#endif
	free(request->path);
	free(request);
}

static void index_pages(void)
{
	static char *pages[PAGES];
	for (int i = 0; i < PAGES; i++) {
		pages[i] = memset(malloc(PAGE_BYTES), 'x', PAGE_BYTES);
		titles[i] = strndup(pages[i], 40);
	}
	for (int i = 0; i < PAGES; i++) {
		free(pages[i]);
		pages[i] = NULL;
	}
#ifdef TRIM
	malloc_trim(0);
#endif
}

int main(void)
{
	index_pages();
	for (int number = 0; number < REQUESTS; number++)
		serve(number);
	return 0;
}
