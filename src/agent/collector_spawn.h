/// Starts a collector for a program that was given nothing but LD_PRELOAD.
#pragma once

#include "wire/handshake.h"

/// Runs `heaptally collect` from beside the agent, as no child of the program, and waits for its address.
bool collector_spawn(const char *agent_path, char address[ADDRESS_MAX_BYTES]);
