/// Keeps the lines of the file that Rscript runs. R would keep them only under an option that also changes
/// how functions print and serialize. So they are noted as R reads the text, and R's objects stay as they
/// are.
#pragma once

#include "agent/runtimes/r.h"

/// A primitive such as `<-` or `+` that R's interpreter is running. It has no context of its own.
struct r_primitive_call {
	const void *call, *context;
};

/// The innermost one. After an error it may be out of date, so its pointers are only to be compared.
extern HIDDEN struct r_primitive_call r_primitive_call;

void r_script_find_symbols(struct link_map *object);
/// For when R has chosen its console, and has read nothing. It does nothing unless R runs a file.
void r_script_start(void);
/// The file's name, as on the command line.
const char *r_script_file(void);
/// An address in the native frame of the loop that runs the file.
const void *r_script_anchor(void);
/// The line where the running top-level expression starts, or 0.
uint32_t r_script_top_line(void);
/// The line of a position in the closure, or with NULL at the top level. False if the file has not defined
/// the closure. The line is 0 if it is unknown.
bool r_script_line(const void *closure, struct r_position position, uint32_t *line);
