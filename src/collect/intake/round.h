/// A round is one pass over all threads' ring buffers, which puts their events in one order.
///
/// It reads the clock, then the rings' heads, and enters only what was stamped before that reading.
/// An event that caused one of those was published before it was stamped, so it is among them.
/// Stragglers go in the next round: an idle, stopped or killed thread holds nothing back.
#pragma once

#include "collect/intake/intake.h"

/// Returns how many events it entered.
uint64_t round_run(struct intake *intake);
/// The same with a given reading of the clock, and `us_per_stamp` as it is. For replaying streams.
uint64_t round_run_until(struct intake *intake, uint64_t cut);
