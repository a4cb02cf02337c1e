/// Tells libdwfl of the files whose code a process has mapped. Its own reader would take a copy that is
/// mapped as data for the start of a library, and a path in another mount namespace for one in ours.
#pragma once

#include <elfutils/libdwfl.h>

/// Between dwfl_report_begin() and dwfl_report_end(). Each module's name is a path that we can open.
void traced_files_report(Dwfl *session, int32_t pid);
/// The path that the process knows the module by. It lies within `module_name`.
const char *traced_file_path(const char *module_name);
