/// Reads other tools' text files a line at a time, also as editors and terminals leave them.
#pragma once

#include "base/array.h"
#include "base/error.h"

#include <stdio.h>

/// The next line, which lives in `room`, or NULL at the end. It may end in LF, CRLF or CR, and comes without
/// that, trailing blanks, a byte-order mark or colour codes.
char *line_read(FILE *file, struct buffer *room);
/// Fails if that line was too long, so that line_read() kept only its start.
MUST_USE struct error *line_check_length(const struct buffer *room);
