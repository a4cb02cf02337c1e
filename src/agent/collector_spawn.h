/// Starts a collector process for a program that was run with LD_PRELOAD alone, without `heaptally run`.
#pragma once

#include "wire/handshake.h"

/// Runs `heaptally collect` from beside the agent, as no child of the program, and waits for its address.
bool collector_spawn(const char *agent_path, char address[ADDRESS_MAX_BYTES]);
