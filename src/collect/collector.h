/// Records a process tree: reads its agents' rings, keeps the accounts, and writes the profile.
#pragma once

#include "collect/core/options.h"
#include "collect/intake/endpoint.h"

struct collector;

/// The calling thread is the one that must run it. `endpoint` and `options` must outlive the result.
MUST_USE struct error *collector_new(const struct endpoint *endpoint, const struct collector_options *options,
				     struct collector **out);
/// Returns once the recording has ended and its profile is saved.
MUST_USE struct error *collector_run(struct collector *collector);
void collector_free(struct collector *collector);
DEFINE_DROP(collector)
