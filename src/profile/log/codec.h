/// Turns events into a few columns of bytes that compress well, and back.
///
/// Both sides keep the same model of an allocator: it tends to give out what was last freed of that size,
/// programs tend to free what they last allocated, and one site tends to follow another.
#pragma once

#include "base/array.h"
#include "base/scope.h"
#include "profile/log/event.h"

enum {
	LOG_MAX_TEXT_BYTES = 4096
};

/// Serves one direction of one log, whose events must all pass through it in order.
struct log_codec;

struct log_codec *log_codec_new(void);
void log_codec_free(struct log_codec *codec);
DEFINE_DROP(log_codec)

/// Ignores the fields that follow from the tables or from earlier events: `old_id`, an allocation's
/// `resource`, `node` and `context`, and `process` where there is a thread.
void log_codec_put(struct log_codec *codec, const struct log_event *event);
/// About how many bytes log_codec_take() would give.
size_t log_codec_pending(const struct log_codec *codec);
/// Appends the events so far to `out`, as one block.
void log_codec_take(struct log_codec *codec, struct buffer *out);

/// Starts on a block, which is borrowed. False if it is malformed.
bool log_codec_open(struct log_codec *codec, const uint8_t *block, size_t bytes);
/// False at the end of the block, or with `*is_malformed` set. Rows are not checked.
bool log_codec_get(struct log_codec *codec, struct log_event *event, bool *is_malformed);
