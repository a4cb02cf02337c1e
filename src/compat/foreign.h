/// Other tools' files, read as profiles. A format is one `struct foreign_reader`, and a row in foreign.c.
#pragma once

#include "base/error.h"
#include "profile/profile.h"

enum {
	FOREIGN_HEAD_BYTES = 4096
};

struct foreign_reader {
	/// `head` is the start of the file, after any byte-order mark, with a NUL added after `size` bytes.
	bool (*recognises)(const char *head, size_t size);
	/// Gives a whole profile with valid references. Errors name the file.
	struct error *(*read)(const char *path, struct profile **out);
};

/// NULL for our own files, for unknown ones, and for all but regular files that can be read.
const struct foreign_reader *foreign_reader_for(const char *path);
