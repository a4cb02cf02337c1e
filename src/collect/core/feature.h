/// A feature is a part of the collector that keeps its own state and is called at the events that concern it.
/// To add one, define a `const struct feature` in a file of its own and list it in collect/features.c.
#pragma once

#include "collect/core/acceptor.h"
#include "collect/intake/intake.h"

struct collector;

/// Any function may be NULL. They run on the collector's main thread, in the order of the table of features.
struct feature {
	size_t state_bytes; ///< Of `state`, which starts zeroed and lasts as long as the collector.
	size_t image_state_bytes; ///< See feature_image_state().
	/// If this is false, nothing else is called, and the feature costs nothing.
	bool (*is_wanted)(const struct collector_options *options);
	/// Before any agent connects. It may change the collector's settings and the accounts' observers.
	struct error *(*start)(void *state, struct collector *collector);

	const struct record_handler *records; ///< Ends with a zeroed one. The handlers get the state too.
	/// A thread waits for an answer to this record. True if the feature takes on giving it.
	bool (*sync)(void *state, struct reader *reader, struct sync_record record);
	/// Runs on the thread that accepts connections. True if the feature has dealt with this one.
	bool (*connection)(void *state, struct connection *connection);

	void (*round)(void *state); ///< After each round of reading the rings.
	/// At most every 10 ms, when the writer thread has nothing to do and every module's file is open.
	void (*writer_idle)(void *state);
	void (*snapshot)(void *state); ///< Just before a snapshot enters the accounts.
	void (*fork)(void *state, struct image *parent, struct image *child);
	void (*exit)(void *state, struct image *image); ///< Before the image is freed.
	void (*killed)(void *state, uint32_t row); ///< That process has ended without announcing it.
	/// Small sites, stacks, threads or processes were merged, so numbers that the feature keeps have
	/// changed.
	void (*renumber)(void *state, const struct renumbering *numbers);

	void (*stop)(void *state); ///< The last round is over.
	void (*finish)(void *state); ///< Before the final profile: completes the work that is under way.
	void (*save)(void *state, struct profile *profile); ///< Adds its rows to a profile, final or not.
	void (*saved)(void *state, const struct profile *named); ///< After the final profile was written.
	void (*free)(void *state); ///< Releases what the state holds, also if `start` has failed.
};

struct started_feature {
	const struct feature *feature;
	void *state;
};

/// Calls that function of every feature that has it.
#define FEATURES_CALL(collector, function, ...) \
	do { \
		ARRAY_EACH(each_, &(collector)->features) \
			if (each_->feature->function) \
				each_->feature->function(each_->state, ##__VA_ARGS__); \
	} while (0)

/// Starts the features of `table`, which ends with NULL, and connects them to the accounts and the process
/// tree.
MUST_USE struct error *features_start(struct collector *collector, const struct feature *const *table);
/// NULL if the recording does not use that feature. Any thread may call it.
void *feature_state(const struct collector *collector, const struct feature *feature);
/// What a feature that is in use keeps for one image. It starts zeroed, and is freed after the feature's
/// `exit`.
void *feature_image_state(const struct collector *collector, const struct feature *feature,
			  struct image *image);
