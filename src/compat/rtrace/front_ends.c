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
	{ "rtrace-module-gen", rtrace_module_gen_main },
	{ "rtrace-rename", rtrace_rename_main },
	{ "rtrace-sort", rtrace_sort_main },
	{ "rtrace-stats", rtrace_stats_main },
	{ "rtrace-from-function", rtrace_from_function_main },
	{ "rtrace-calltree", rtrace_calltree_main },
	{ "rtrace-allocmap", rtrace_allocmap_main },
	{ "sp-rtrace-allocmap", rtrace_allocmap_list_main },
	{ "sp-rtrace-timeline", rtrace_timeline_main },
	{ "rtrace-timeline", rtrace_timeline_main },
	{ "sp-rtrace-pagemap", rtrace_pagemap_main },
	{ .name = "libsp-rtrace-main.so", .main = rtrace_preload_main, .is_hidden = true },
	{ 0 },
};
// clang-format on
