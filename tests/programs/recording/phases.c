/// A child and two phases that each free their memory before the run's peak.
#include <heaptally.h>

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define SITE(name) \
	static __attribute__((noinline)) void *name(size_t bytes) \
	{ \
		return malloc(bytes); \
	}

SITE(site_kept)
SITE(site_child)
SITE(site_parse)
SITE(site_tokens)
SITE(site_largest)

int main(void)
{
	void *kept = site_kept(1 * MIB);
	if (fork() == 0) {
		free(site_child(7 * MIB));
		_exit(0);
	}
	wait(NULL);

	heaptally_mark("parse");
	heaptally_enter_context("parser");
	void *text = site_parse(3 * MIB);
	heaptally_enter_context("lexer");
	free(site_tokens(2 * MIB));
	free(text);
	free(site_tokens(4 * MIB));
	heaptally_leave_context();
	heaptally_leave_context();

	heaptally_mark("solve");
	free(site_largest(20 * MIB));
	free(kept);
	return 0;
}
