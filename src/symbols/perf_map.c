/// Names JIT-compiled code from /tmp/perf-PID.map files.
#include "symbols/perf_map.h"

#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

enum {
	/// Longer lines are skipped.
	BLOCK_BYTES = 64 << 10
};

bool perf_map_is_path(const char *path)
{
	return fnmatch("/tmp/perf-[0-9]*.map", path, FNM_PATHNAME) == 0;
}

/// Cuts `:NUMBER` off the end, and returns the number, or 0.
static uint32_t cut_number(char *text)
{
	char *colon = strrchr(text, ':');
	if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
		return 0;
	*colon = '\0';
	return (uint32_t)strtoul(colon + 1, NULL, 10);
}

/// HotSpot writes `TYPE CLASS.METHOD(PARAMETERS)`. Cuts out `CLASS.METHOD`, or returns NULL.
static char *cut_java_method(char *name)
{
	char *method = strchr(name, ' '), *parameters = strchr(name, '(');
	if (!method++ || !parameters || parameters < method || name[strlen(name) - 1] != ')')
		return NULL;
	size_t length = (size_t)(parameters - method);
	if (strcspn(method, " :") < length || !memchr(method, '.', length))
		return NULL;
	*parameters = '\0';
	return method;
}

/// V8 writes `KIND:` and a sign for the tier, the function, and `FILE:LINE:COLUMN`. Other names are plain.
static struct place parse_name(char *name, struct string_pool *strings)
{
	static const char *const kinds[] = { "JS:",     "LazyCompile:", "Function:", "InterpretedFunction:",
					     "Script:", "Eval:" };
	struct place place = { .language = LANGUAGE_OTHER };
	for (size_t i = 0; i < LENGTH(kinds); i++) {
		if (!starts_with(name, kinds[i]))
			continue;
		place.language = LANGUAGE_JAVASCRIPT;
		name += strlen(kinds[i]);
		name += strspn(name, "~*^+'");
		char *space = strstr(name, " /");
		space = space ? space : strrchr(name, ' ');
		if (space) {
			*space = '\0';
			uint32_t last = cut_number(space + 1), first = cut_number(space + 1);
			place.line = first ? first : last;
			place.file = string_pool_intern(strings, space + 1);
		}
		break;
	}
	char *method = place.language == LANGUAGE_OTHER ? cut_java_method(name) : NULL;
	if (method) {
		place.language = LANGUAGE_JAVA;
		name = method;
	}
	place.function = string_pool_intern(strings, *name ? name : "(anonymous)");
	return place;
}

static void read_line(char *line, struct batch *batch, struct string_pool *strings)
{
	char *at;
	uint64_t start = strtoull(line, &at, 16), bytes = strtoull(at, &at, 16);
	struct place place = { 0 };
	BATCH_EACH(item, batch, start, *at == ' ' ? start + bytes : start) {
		if (!place.function)
			place = parse_name(at + 1, strings);
		item->is_reused |= item->place.function &&
				   (item->place.function != place.function || item->place.file != place.file);
		item->place = place;
	}
}

bool perf_map_resolve(const struct module *module, struct batch *batch, struct string_pool *strings)
{
	if (module->held_fd <= 0)
		return false;
	SCOPED(memory) char *block = NEW_ARRAY(char, BLOCK_BYTES);
	ssize_t got;
	for (off_t offset = 0;
	     (got = TEMP_FAILURE_RETRY(pread(module->held_fd, block, BLOCK_BYTES, offset))) > 0;) {
		char *line = block;
		for (char *end; (end = memchr(line, '\n', (size_t)(block + got - line))); line = end + 1) {
			*end = '\0';
			read_line(line, batch, strings);
		}
		offset += line == block ? got : line - block;
	}
	return true;
}
