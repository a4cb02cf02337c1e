#include "cli/output_name.h"

#include "base/array.h"
#include "base/memory.h"
#include "base/rank.h"
#include "base/scope.h"
#include "base/terminal.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>

static char *expand(const char *pattern, int32_t rank, const char *host, pid_t pid)
{
	struct buffer name = { 0 };
	for (; *pattern; pattern++) {
		if (*pattern != '%' || !pattern[1] || !strchr("rhp", pattern[1])) {
			array_add(&name, (uint8_t)*pattern);
			continue;
		}
		pattern++;
		SCOPED(memory)
		char *part = *pattern == 'h' ? string_copy(host)
					     : string_format("%d", *pattern == 'p' ? pid : GREATER(rank, 0));
		buffer_add(&name, part, strlen(part));
	}
	array_add(&name, 0);
	return (char *)name.items;
}

static char *with_rank(const char *path, int32_t rank)
{
	const char *slash = strrchr(path, '/'), *dot = strrchr(slash ? slash : path, '.');
	dot = dot ? dot : strchr(path, '\0');
	return string_format("%.*s.%d%s", (int)(dot - path), path, rank, dot);
}

char *output_name(const char *pattern, const char *program, pid_t pid)
{
	int32_t rank = rank_in_environment(environ);
	struct utsname system = { 0 };
	uname(&system);
	system.nodename[strcspn(system.nodename, "./")] = '\0';
	if (pattern) {
		SCOPED(memory) char *name = expand(pattern, rank, system.nodename, pid);
		struct stat file;
		bool is_device = stat(name, &file) == 0 && !S_ISREG(file.st_mode);
		bool is_shared =
			rank >= 0 && *name && !is_device && !strstr(pattern, "%r") && !strstr(pattern, "%p");
		return is_shared ? with_rank(name, rank) : TAKE(name);
	}
	const char *slash = strrchr(program, '/');
	program = slash ? slash + 1 : program;
	char *name = rank < 0 ? string_format("%.100s.%d.tally", program, pid)
			      : string_format("%.100s.%d.%s.%d.tally", program, rank, system.nodename, pid);
	make_printable(name);
	return name;
}
