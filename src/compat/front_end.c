/// Finds the commands that stand in for other profilers by their names.
#include "compat/front_end.h"

#include "base/array.h"
#include "base/memory.h"

#include <errno.h>
#include <string.h>

extern const struct front_end malt_front_ends[], massif_front_ends[], rtrace_front_ends[];

/// Each list ends with a row without a name.
static const struct front_end *const tools[] = {
	malt_front_ends,
	massif_front_ends,
	rtrace_front_ends,
};

const struct front_end *front_end_find(const char *name)
{
	for (size_t i = 0; i < LENGTH(tools); i++)
		for (const struct front_end *front_end = tools[i]; front_end->name; front_end++)
			if (strcmp(front_end->name, name) == 0)
				return front_end;
	return NULL;
}

char *front_end_names(void)
{
	struct buffer names = { 0 };
	for (size_t i = 0; i < LENGTH(tools); i++) {
		for (const struct front_end *front_end = tools[i]; front_end->name; front_end++) {
			if (front_end->is_hidden)
				continue;
			buffer_add(&names, ", ", names.count ? 2 : 0);
			buffer_add(&names, front_end->name, strlen(front_end->name));
		}
	}
	buffer_add(&names, "", 1);
	return (char *)names.items;
}

struct error *front_end_exec(const char *const *arguments)
{
	SCOPED(memory) char *program = realpath("/proc/self/exe", NULL);
	if (!program)
		return error_from_errno(errno, "cannot find the heaptally program");
	SCOPED(array) struct text_list words = { 0 };
	array_add(&words, "heaptally");
	do
		array_add(&words, *arguments);
	while (*arguments++);
	execv(program, (char *const *)words.items);
	return error_from_errno(errno, "cannot run %s", program);
}
