/// Classifies CPython's code objects by their file and name, and remembers the answers.
#include "agent/runtimes/python_imports.h"

#include <string.h>

enum {
	/// A path that is installed only by a later part of it counts as the user's, which merely costs time.
	MAX_PATH_BYTES = 255
};

_Atomic uintptr_t python_code_kinds[1 << CODE_KIND_BITS];

static const char *read_text(const void *code, size_t offset, char text[MAX_PATH_BYTES + 1])
{
	struct script_name name = { text, text + MAX_PATH_BYTES };
	python_add_string(&name, FIELD_AT(const void *, code, offset));
	*name.at = '\0';
	return text;
}

/// The folders are those that profile/install_paths.c takes for installed.
static enum code_kind kind_of(const void *code)
{
	char text[MAX_PATH_BYTES + 1];
	const char *file = read_text(code, python.layout.at.file, text);
	if (strcmp(file, PYTHON_IMPORT_FILE) == 0)
		return strcmp(read_text(code, python.layout.at.name, text), "_find_and_load") == 0
			       ? CODE_IMPORT
			       : CODE_INSTALLED;
	bool is_generated = *file == '<' && !strstr(file, "input") && !strstr(file, "stdin");
	bool is_installed =
		strstr(file, "-packages/") || strstr(file, "/lib/python3") || strstr(file, "/lib64/python3");
	// From 3.13, calling a class may push a frame whose file is this.
	return is_generated || is_installed || strcmp(file, "__init__") == 0 ? CODE_INSTALLED : CODE_OWN;
}

enum code_kind python_code_classify(const void *code)
{
	if (!python_is_live_code(code))
		return CODE_INSTALLED;
	enum code_kind kind = kind_of(code);
	size_t place = python_code_place(code);
	// Taking turns keeps two objects with the same places from evicting each other for ever.
	static _Atomic unsigned turn;
	if (python_code_kinds[place])
		place ^= python_code_kinds[place ^ 1] ? turn++ % 2 : 1;
	python_code_kinds[place] = (uintptr_t)code | kind;
	return kind;
}

void python_code_forget(const void *code)
{
	for (size_t place = python_code_place(code) & ~(size_t)1, end = place + 2; place < end; place++)
		if ((python_code_kinds[place] ^ (uintptr_t)code) <= CODE_KIND_MASK)
			python_code_kinds[place] = 0;
}

void python_code_forget_all(void)
{
	for (size_t place = 0; place < LENGTH(python_code_kinds); place++)
		if (python_code_kinds[place])
			python_code_kinds[place] = 0;
}
