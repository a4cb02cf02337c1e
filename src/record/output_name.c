/// Expands the patterns in the names of a recording's output files.
#include "record/output_name.h"

#include "base/array.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/scope.h"
#include "base/terminal.h"

#include <string.h>

static char *short_host(const struct step *step)
{
	return string_copy_n(step->node, strcspn(step->node, "./"));
}

static char *expand(const char *pattern, const struct output_owner *owner, pid_t pid)
{
	int32_t rank = owner->is_node ? owner->starter_rank : GREATER(owner->step.rank, 0);
	struct buffer name = { 0 };
	for (; *pattern; pattern++) {
		if (*pattern != '%' || !pattern[1] || !strchr("rhp", pattern[1])) {
			array_add(&name, (uint8_t)*pattern);
			continue;
		}
		pattern++;
		SCOPED(memory)
		char *part = *pattern == 'h' ? short_host(&owner->step)
					     : string_format("%d", *pattern == 'p' ? pid : rank);
		buffer_add(&name, part, strlen(part));
	}
	array_add(&name, 0);
	return (char *)name.items;
}

/// Process ids repeat between nodes, so %p alone tells nothing apart.
static const char *missing_parts(const char *pattern, const struct output_owner *owner)
{
	bool has_host = strstr(pattern, "%h");
	if (owner->step.rank < 0 || strstr(pattern, "%r") || (has_host && strstr(pattern, "%p")))
		return "";
	if (!owner->is_node)
		return ".%r";
	if (owner->is_second)
		return has_host ? ".%r" : ".%h.%r";
	return has_host ? "" : ".%h";
}

char *output_name(const char *pattern, const struct output_owner *owner, pid_t pid)
{
	if (!pattern || !*pattern || file_is_stream(pattern))
		return pattern ? string_copy(pattern) : NULL;
	const char *dot = strrchr(basename(pattern), '.');
	dot = dot ? dot : strchr(pattern, '\0');
	SCOPED(memory)
	char *whole =
		string_format("%.*s%s%s", (int)(dot - pattern), pattern, missing_parts(pattern, owner), dot);
	return expand(whole, owner, pid);
}

char *output_default_name(const char *program, const struct output_owner *owner, pid_t pid)
{
	SCOPED(memory)
	char *tail = expand(owner->step.rank < 0 ? "%p" : owner->is_node ? "%h.%p" : "%r.%h.%p", owner, pid);
	char *name = string_format("%.100s.%s.tally", basename(program), tail);
	make_printable(name);
	return name;
}
