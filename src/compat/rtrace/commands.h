/// The commands in front_ends.c. Each gets its own `argv`, and gives its exit status.
#pragma once

int rtrace_main(int argc, char **argv);
int rtrace_start_main(int argc, char **argv);
int rtrace_postproc_main(int argc, char **argv);
int rtrace_resolve_main(int argc, char **argv);
