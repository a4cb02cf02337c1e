/// Finds out which CPython a process has, and where that version keeps what the agent reads.
#include "agent/core/modules.h"
#include "agent/runtimes/python.h"

#include <string.h>

static bool read_published(const char *table)
{
	if (!table || memcmp(table, "xdebugpy", 8) != 0)
		return false;
	python.is_free_threaded = FIELD_AT(uint64_t, table, PYTHON_PUBLISHED_FREE_THREADED);
	uint16_t *offsets = (uint16_t *)&python.layout.at;
	for (size_t i = 0; i < sizeof python.layout.at / sizeof *offsets; i++) {
		uint64_t offset = offsets[i] ? FIELD_AT(uint64_t, table, offsets[i]) : 0;
		if (offset > WINDOW_PAGE_BYTES / 4)
			return false;
		offsets[i] = (uint16_t)offset;
	}
	return true;
}

bool python_find_layout(struct link_map *object)
{
	// Before 3.11 the only way to ask also formats the answer, but into a buffer of its own.
	const uint32_t *number = runtime_symbol(object, "Py_Version");
	const char *(*get_version)(void) = runtime_symbol(object, "Py_GetVersion");
	const char *text = number ? "" : get_version();
	unsigned minor = number && *number >> 24 == 3 ? *number >> 16 & 0xff : 0;
	if (strncmp(text, "3.", 2) == 0)
		minor = (unsigned)text_read_number(text + 2);
	for (size_t i = 0; i < LENGTH(python_layouts); i++) {
		if (python_layouts[i].minor != minor)
			continue;
		python = (struct python){ python_layouts[i] };
		return !python.layout.is_published || read_published(runtime_symbol(object, "_PyRuntime"));
	}
	return false;
}

/// Reports know the interpreter by the same names.
bool python_is_whole_object(const struct link_map *object)
{
	static char path[PATH_MAX]; // Only one thread starts a runtime, and its stack may be small.
	module_path(object, path);
	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
	return strncmp(name, "libpython3", strlen("libpython3")) == 0 ||
	       strncmp(name, "python3", strlen("python3")) == 0 || strcmp(name, "python") == 0;
}
