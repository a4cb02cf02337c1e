/// Starts the features that a recording uses, and finds the state of each.
#include "collect/core/feature.h"

#include "base/memory.h"
#include "collect/core/state.h"

#include <assert.h>

static void on_fork(void *collector, struct image *parent, struct image *child)
{
	FEATURES_CALL((struct collector *)collector, fork, parent, child);
}

static void on_exit_of(void *collector, struct image *image)
{
	FEATURES_CALL((struct collector *)collector, exit, image);
}

static void on_killed(void *collector, uint32_t row)
{
	FEATURES_CALL((struct collector *)collector, killed, row);
}

static void on_renumbered(void *context, const struct renumbering *numbers)
{
	struct collector *collector = context;
	process_tree_renumber(&collector->tree, numbers);
	ARRAY_EACH(reader, &collector->intake.readers)
		reader_renumber(*reader, numbers);
	FEATURES_CALL(collector, renumber, numbers);
}

struct error *features_start(struct collector *collector, const struct feature *const *table)
{
	collector->tree.observer = (struct process_observer){ on_fork, on_exit_of, on_killed, collector };
	collector->accounts->observers.renumbered = on_renumbered;
	collector->accounts->observers.renumbered_context = collector;
	for (const struct feature *feature; (feature = *table); table++) {
		if (feature->is_wanted && !feature->is_wanted(collector->options))
			continue;
		void *state = memory_new(1, feature->state_bytes);
		array_add(&collector->features, { feature, state });
		assert(collector->features.count <= MAX_FEATURES);
		intake_add_handlers(&collector->intake, feature->records, state);
		if (feature->start)
			TRY(feature->start(state, collector));
	}
	return NULL;
}

void *feature_state(const struct collector *collector, const struct feature *feature)
{
	ARRAY_EACH(started, &collector->features)
		if (started->feature == feature)
			return started->state;
	return NULL;
}

void *feature_image_state(const struct collector *collector, const struct feature *feature,
			  struct image *image)
{
	size_t index = 0;
	while (collector->features.items[index].feature != feature)
		index++;
	if (!image->feature_states[index])
		image->feature_states[index] = memory_new(1, feature->image_state_bytes);
	return image->feature_states[index];
}
