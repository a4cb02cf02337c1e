/// The scans of --leaks and --holders, as other features see them.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct collector;

/// Whether a graph of a snapshot from before that time is still on its way into the profile.
bool scans_are_awaited(const struct collector *collector, uint64_t asked_us);
