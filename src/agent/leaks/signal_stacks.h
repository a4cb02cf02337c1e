/// Remembers the threads' signal stacks for the leak scan, since no other thread can ask the kernel for them.
#pragma once

#include "wire/scan.h"

void signal_stacks_start(void);
/// Puts those of the living threads in `record`.
void signal_stacks_describe(struct scan_record *record);
