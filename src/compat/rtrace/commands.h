/// The commands in front_ends.c. Each gets its own `argv`, and gives its exit status.
#pragma once

int rtrace_main(int argc, char **argv);
int rtrace_start_main(int argc, char **argv);
int rtrace_preload_main(int argc, char **argv);
int rtrace_postproc_main(int argc, char **argv);
int rtrace_resolve_main(int argc, char **argv);
int rtrace_module_gen_main(int argc, char **argv);
int rtrace_rename_main(int argc, char **argv);
int rtrace_sort_main(int argc, char **argv);
int rtrace_stats_main(int argc, char **argv);
int rtrace_from_function_main(int argc, char **argv);
int rtrace_calltree_main(int argc, char **argv);
int rtrace_allocmap_main(int argc, char **argv);
int rtrace_allocmap_list_main(int argc, char **argv);
int rtrace_timeline_main(int argc, char **argv);
int rtrace_pagemap_main(int argc, char **argv);
