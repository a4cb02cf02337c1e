/// Reads other tools' text files a line at a time, also as editors and terminals leave them.
#pragma once

#include "base/array.h"

#include <stdio.h>

/// The next line, which lives in `room`, or NULL at the end. It may end in LF, CRLF or CR, and comes without
/// that, trailing blanks, a byte-order mark or colour codes.
char *line_read(FILE *file, struct buffer *room);
