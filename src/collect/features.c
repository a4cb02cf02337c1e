/// Lists the collector's features.
#include "collect/features.h"

// Features are called in this order. Requests are served before a checkpoint is considered, and the log
// finishes last.
#define FEATURES(X) \
	X(process_records) \
	X(resources) \
	X(access_usage) \
	X(deep_stacks) \
	X(moments) \
	X(requests) \
	X(triggers) \
	X(page_dump) \
	X(patch_server) \
	X(tracing) \
	X(resident_notes) \
	X(rss_monitor) \
	X(scans) \
	X(checkpoints) \
	X(publisher) \
	X(log_writer)

#define DECLARE(name) extern const struct feature name##_feature;
FEATURES(DECLARE)

#define ADDRESS(name) &name##_feature,
const struct feature *const all_features[] = { FEATURES(ADDRESS) NULL };
