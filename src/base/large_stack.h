/// Room for our own calls and those of libdw, whatever `ulimit -s` the user has chosen for the program.
#pragma once

/// Calls `function` in the calling thread, on a larger stack if the limit is small, and then gives later
/// threads such stacks too. The limit itself stays, so programs that we start inherit it. Call it once.
int large_stack_call(int (*function)(int argc, char **argv), int argc, char **argv);
