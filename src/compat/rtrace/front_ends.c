/// The commands of sp-rtrace.
#include "compat/front_end.h"
#include "compat/rtrace/commands.h"

// The build reads the names from here, one to a line.
// clang-format off
const struct front_end rtrace_front_ends[] = {
	{ "sp-rtrace", rtrace_main },
	{ "sp-rtrace-postproc", rtrace_postproc_main },
	{ "sp-rtrace-resolve", rtrace_resolve_main },
	{ "rtrace-start", rtrace_start_main },
	{ 0 },
};
// clang-format on
