/// INI files as people save them: with a byte-order mark, in UTF-16, with any line ends, indented, with
/// quoted values and with comments that start with ';' or '#', on their own line or after a blank.
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

enum {
	INI_MAX_FILE_BYTES = 1 << 20,
	INI_MAX_SECTION_BYTES = 48,
	INI_MAX_KEY_BYTES = 128,
};

/// Valid during the visit only. Names are spelled as in the file; compare them with ini_name_is().
struct ini_entry {
	const char *section; ///< "" before the first heading.
	const char *key;
	const char *value; ///< Without its quotes and comment. Of any length, and maybe empty.
	unsigned line;
	unsigned section_line; ///< Of its heading, which tells repeated sections apart.
};

/// An error stops the reading, and gets "PATH:LINE: " put before it.
typedef struct error *ini_visitor(const struct ini_entry *entry, void *context);

MUST_USE struct error *ini_load(const char *path, ini_visitor *visit, void *context);
/// The same for bytes in memory. `origin` stands for the path in errors.
MUST_USE struct error *ini_scan(const char *bytes, size_t size, const char *origin, ini_visitor *visit,
				void *context);

/// The bytes of any text file as terminated UTF-8, or NULL if they are not text. The caller frees it.
char *ini_decode(const char *bytes, size_t size);

/// Ignores case, and takes '-', '_' and ' ' as the same.
bool ini_name_is(const char *name, const char *wanted);
