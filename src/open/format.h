/// Another tool's file, read as a profile. A format is one `struct input_format`, and a row in open.c.
#pragma once

#include "base/error.h"
#include "profile/profile.h"

enum {
	FORMAT_HEAD_BYTES = 4096
};

struct input_format {
	/// `head` is the start of the file, after any byte-order mark, with a NUL added after `size` bytes.
	bool (*recognises)(const char *head, size_t size);
	/// Gives a whole profile with valid references. Errors name the file.
	struct error *(*read)(const char *path, struct profile **out);
	bool decompresses; ///< It reads through compressed_open().
	bool reads_pipes; ///< It opens the file once, through file_open_input(), and reads it in order.
};
