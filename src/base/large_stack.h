/// Runs heaptally on a stack that is large enough for libdw, whatever `ulimit -s` the user has chosen.
#pragma once

/// Calls `function` in the calling thread, on a larger stack if the limit is small, and then gives later
/// threads such stacks too. The limit itself stays, so programs that we start inherit it. Call it once.
int large_stack_call(int (*function)(int argc, char **argv), int argc, char **argv);
