/// Uses whichever allocator's own functions are there, as programs that probe for them do.
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))
#define WEAK __attribute__((weak))

WEAK void *mallocx(size_t size, int flags);
WEAK void *rallocx(void *block, size_t size, int flags);
WEAK void sdallocx(void *block, size_t size, int flags);
WEAK void *tc_malloc(size_t size);
WEAK void *tc_realloc(void *block, size_t size);
WEAK void tc_free(void *block);
WEAK void *mi_malloc(size_t size);
WEAK void *mi_realloc(void *block, size_t size);
WEAK void mi_free(void *block);

static void *volatile kept;

NOINLINE static const char *site_own(void)
{
	if (mallocx) {
		sdallocx(rallocx(mallocx(100, 0), 900, 0), 900, 0);
		kept = mallocx(7, 0);
		return "jemalloc";
	}
	if (tc_malloc) {
		tc_free(tc_realloc(tc_malloc(100), 900));
		kept = tc_malloc(7);
		return "tcmalloc";
	}
	if (mi_malloc) {
		mi_free(mi_realloc(mi_malloc(100), 900));
		kept = mi_malloc(7);
		return "mimalloc";
	}
	free(realloc(malloc(100), 900));
	kept = malloc(7);
	return "glibc";
}

int main(void)
{
	puts(site_own());
}
