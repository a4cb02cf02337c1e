/// The metrics of --access, which tell how blocks were read and written. They cover the whole run.
#pragma once

#include "query/groups.h"

extern const struct metric metric_read, metric_written, metric_unread, metric_idle;

/// The sum for each row of a grouping. The caller frees them.
struct usage *usage_of_groups(const struct query *query, enum grouping grouping);

/// The mean time from a used block's last use to its end.
uint64_t usage_mean_idle_ns(const struct usage *usage);
