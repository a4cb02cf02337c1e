/// What a tracker is generated from. docs/modules.md describes the file, in both of its forms.
#pragma once

#include "base/array.h"
#include "base/error.h"

#include <stdbool.h>
#include <stdio.h>

/// A piece of the file. `text` is NULL if it was not given.
struct excerpt {
	char *text;
	unsigned line;
};

struct described_resource {
	unsigned line;
	struct excerpt name, description, flags;
	bool sized, counted;
};

struct prototype {
	char *result, *name, *parameters;
	ARRAY(char *) arguments; ///< The parameters' names.
};

/// A parameter that goes into a resource's text.
struct shown_argument {
	struct excerpt name;
	char conversion; ///< `s`, `d` or `x`.
};

/// The expressions are C.
struct described_function {
	unsigned line;
	struct excerpt declaration, resource_name, symbol, shown_name, id, size, text, fail;
	ARRAY(struct shown_argument) shown;
	struct prototype prototype;
	size_t resource;
	bool releases;
	bool is_rtrace; ///< Its section was [function].
};

struct description {
	const char *path;
	struct excerpt name;
	ARRAY(struct excerpt) includes, libraries;
	ARRAY(struct described_resource) resources;
	ARRAY(struct described_function) functions;
};

/// `description` starts with only its `path`, and must be dropped even after an error.
MUST_USE struct error *description_load(struct description *description);
void drop_description(struct description *description);

/// Writes the tracker's C source, marked so that a compiler's errors name the description's lines.
void description_write_source(const struct description *description, FILE *out);
