/// The options that choose which language runtimes a recording looks into.
#include "record/options.h"

#include "base/memory.h"
#include "base/scope.h"
#include "wire/runtimes.h"

#include <string.h>

struct part_name {
	const char *name;
	uint32_t parts;
};

// clang-format off
#define RUNTIME_ROW(NAME, name, ...) { #name, RUNTIME_##NAME },
#define RUNTIME_LISTED(NAME, name, ...) ", " #name
static const struct part_name runtimes[] = {
	{ "auto", RUNTIME_ALL }, { "all", RUNTIME_ALL }, { "none", 0 }, RUNTIMES(RUNTIME_ROW) { "jit", RUNTIME_JIT }, { 0 },
};
// clang-format on

static const struct part_name domains[] = {
	{ "all", PYTHON_ALL_DOMAINS },
	{ "none", 0 },
	{ "raw", PYTHON_RAW },
	{ "mem", PYTHON_MEM },
	{ "object", PYTHON_OBJECT },
	{ "obj", PYTHON_OBJECT },
	{ 0 },
};

static const struct part_name stack_lengths[] = { { "auto", PYTHON_SHORT_STACKS }, { "full", 0 }, { 0 } };

/// The first of `names` stands for all parts.
static struct error *parse_parts(const char *text, const struct part_name *names, const char *usage,
				 uint32_t *off)
{
	static const char separators[] = ", \t\r";
	uint32_t wanted = 0;
	const char *at = text + strspn(text, separators);
	do {
		size_t length = strcspn(at, separators);
		const struct part_name *row = names;
		while (row->name && (strlen(row->name) != length || strncasecmp(row->name, at, length) != 0))
			row++;
		if (!row->name)
			return error_new("'%.*s' is unknown; give %s", (int)LESSER(length, 100), at, usage);
		wanted |= row->parts;
		at += length + strspn(at + length, separators);
	} while (*at);
	*off = (*off | names->parts) & ~wanted;
	return NULL;
}

struct error *parse_runtimes(const char *text, void *field)
{
	SCOPED(memory)
	char *usage =
		string_format("auto, none, or a list of %s and jit", &RUNTIMES(RUNTIME_LISTED)[strlen(", ")]);
	return parse_parts(text, runtimes, usage, field);
}

struct error *parse_python_domains(const char *text, void *field)
{
	return parse_parts(text, domains, "all, none, or a list of raw, mem and object", field);
}

struct error *parse_python_stacks(const char *text, void *field)
{
	return parse_parts(text, stack_lengths, "auto or full", field);
}
