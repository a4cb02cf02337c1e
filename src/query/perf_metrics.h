/// The metrics of the events that perf sampled: `samples`, `period`, and for page faults `touched`.
#pragma once

#include "query/metric.h"

extern const struct metric metric_samples, metric_period, metric_touched;
