/// Encodes the events of an event log as columns of bytes, and decodes them.
#include "profile/log/codec.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/varint.h"

#include <string.h>

/// The low 3 bits of an operation. The rest holds a block's place among the recent ones, or an `enum other`.
enum operation {
	OP_ALLOCATE,
	OP_RESIZED,
	OP_RELEASE,
	OP_RESIZING,
	OP_STRAY,
	OP_STRAY_RESIZING,
	OP_OTHER,
	OP_BITS = 3,
};

/// Rare operations, each followed by one number. Those below LOG_KIND_COUNT are events; these describe the
/// events that follow.
enum other {
	SET_TIME = LOG_KIND_COUNT,
	SET_THREAD,
	SET_RESOURCE,
	NEXT_NODE,
	NEXT_TEXT,
};

enum stream {
	STREAM_OPERATIONS,
	STREAM_SITES,
	STREAM_SIZES,
	STREAM_NEW_IDS,
	STREAM_OLD_IDS,
	STREAM_TIMES,
	STREAM_OTHERS,
	STREAM_COUNT,
};

enum {
	RECENT_COUNT = 16,
	PLACE_ALIGNED = RECENT_COUNT, ///< Not recent: a distance follows, in units of the alignment.
	PLACE_UNALIGNED,
	ALIGNMENT = 16,
	SIZE_CLASSES = 65,
	THREAD_MODELS = 16,
	TABLE_SLOTS = 1 << 16,
	SITE_EXPECTED = 0,
	SITE_NEW = 1,
	SITE_BIAS = 2,
};

/// A stack of ids that forgets its oldest.
struct recent {
	uint64_t ids[RECENT_COUNT];
	uint64_t base; ///< From where an id that is not among them is measured.
	unsigned top;
};

struct thread_model {
	struct recent allocated, freed[SIZE_CLASSES];
	uint32_t last_site;
};

struct log_codec {
	struct buffer streams[STREAM_COUNT];
	const uint8_t *at[STREAM_COUNT], *end[STREAM_COUNT];
	bool is_malformed;
	char text[LOG_MAX_TEXT_BYTES + 1];

	uint64_t time_us;
	uint32_t thread, highest_site;
	uint16_t resource;
	struct thread_model threads[THREAD_MODELS];
	struct {
		uint64_t size;
		uint32_t successor;
	} sites[TABLE_SLOTS];
	uint8_t classes[TABLE_SLOTS]; ///< By the hash of an id.
};

struct log_codec *log_codec_new(void)
{
	return NEW(struct log_codec);
}

void log_codec_free(struct log_codec *codec)
{
	for (size_t i = 0; codec && i < STREAM_COUNT; i++)
		array_free(&codec->streams[i]);
	free(codec);
}

static uint64_t *recent_at(struct recent *recent, unsigned place)
{
	return &recent->ids[(recent->top - place) % RECENT_COUNT];
}

static void recent_push(struct recent *recent, uint64_t id)
{
	recent->ids[++recent->top % RECENT_COUNT] = id;
}

static uint64_t recent_take(struct recent *recent, unsigned place)
{
	uint64_t id = *recent_at(recent, place);
	for (; place; place--)
		*recent_at(recent, place) = *recent_at(recent, place - 1);
	*recent_at(recent, 0) = 0;
	recent->top--;
	return id;
}

static struct thread_model *model_of(struct log_codec *codec)
{
	return &codec->threads[codec->thread % THREAD_MODELS];
}

/// Sizes that glibc's malloc serves from one list have one class.
static uint8_t class_of(uint64_t size)
{
	return (uint8_t)LESSER((GREATER(size, 9) + 7) / ALIGNMENT, SIZE_CLASSES - 1u);
}

static uint8_t *class_slot(struct log_codec *codec, uint64_t id)
{
	return &codec->classes[hash_mix(id) % TABLE_SLOTS];
}

static void learn_allocation(struct log_codec *codec, const struct log_event *event)
{
	struct thread_model *model = model_of(codec);
	codec->sites[model->last_site % TABLE_SLOTS].successor = event->site;
	codec->sites[event->site % TABLE_SLOTS].size = event->size;
	codec->highest_site = GREATER(codec->highest_site, event->site);
	model->last_site = event->site;
	*class_slot(codec, event->id) = class_of(event->size);
	recent_push(&model->allocated, event->id);
}

static void learn_release(struct log_codec *codec, uint64_t id)
{
	recent_push(&model_of(codec)->freed[*class_slot(codec, id)], id);
}

static void put_other(struct log_codec *codec, unsigned other, uint64_t number)
{
	array_add(&codec->streams[STREAM_OPERATIONS], (uint8_t)(other << OP_BITS | OP_OTHER));
	buffer_add_varint(&codec->streams[other == SET_TIME ? STREAM_TIMES : STREAM_OTHERS], number);
}

static void put_id(struct log_codec *codec, enum operation operation, struct recent *recent, uint64_t id)
{
	unsigned place = 0;
	while (place < RECENT_COUNT && *recent_at(recent, place) != id)
		place++;
	if (place < RECENT_COUNT) {
		recent_take(recent, place);
	} else {
		int64_t distance = (int64_t)(id - recent->base);
		place = distance % ALIGNMENT ? PLACE_UNALIGNED : PLACE_ALIGNED;
		buffer_add_varint(
			&codec->streams[operation <= OP_RESIZED ? STREAM_NEW_IDS : STREAM_OLD_IDS],
			zigzag_encode((uint64_t)(place == PLACE_ALIGNED ? distance / ALIGNMENT : distance)));
		recent->base = id;
	}
	array_add(&codec->streams[STREAM_OPERATIONS], (uint8_t)(place << OP_BITS | operation));
}

static void put_allocation(struct log_codec *codec, const struct log_event *event)
{
	struct thread_model *model = model_of(codec);
	uint32_t site = event->site;
	buffer_add_varint(&codec->streams[STREAM_SITES],
			  site == codec->sites[model->last_site % TABLE_SLOTS].successor ? SITE_EXPECTED
			  : site == codec->highest_site + 1                              ? SITE_NEW
							    : (uint64_t)site + SITE_BIAS);
	buffer_add_varint(&codec->streams[STREAM_SIZES],
			  event->size == codec->sites[site % TABLE_SLOTS].size ? 0 : event->size + 1);
	put_id(codec, event->is_resize ? OP_RESIZED : OP_ALLOCATE, &model->freed[class_of(event->size)],
	       event->id);
	learn_allocation(codec, event);
}

static void put_release(struct log_codec *codec, const struct log_event *event)
{
	if (event->resource != codec->resource)
		put_other(codec, SET_RESOURCE, codec->resource = event->resource);
	if (event->node)
		put_other(codec, NEXT_NODE, event->node);
	put_id(codec, (event->is_unmatched ? OP_STRAY : OP_RELEASE) + event->is_resize,
	       &model_of(codec)->allocated, event->id);
	learn_release(codec, event->id);
}

void log_codec_put(struct log_codec *codec, const struct log_event *event)
{
	if (event->time_us > codec->time_us) {
		put_other(codec, SET_TIME, event->time_us - codec->time_us);
		codec->time_us = event->time_us;
	}
	if (event->kind <= LOG_CONTEXT && event->thread != codec->thread)
		put_other(codec, SET_THREAD, codec->thread = event->thread);
	if (event->text && *event->text) {
		size_t length = strnlen(event->text, LOG_MAX_TEXT_BYTES);
		put_other(codec, NEXT_TEXT, length);
		buffer_add(&codec->streams[STREAM_OTHERS], event->text, length);
	}
	if (event->kind == LOG_ALLOCATE)
		put_allocation(codec, event);
	else if (event->kind == LOG_RELEASE)
		put_release(codec, event);
	else
		put_other(codec, event->kind,
			  event->kind == LOG_RESTORE   ? event->id
			  : event->kind == LOG_CONTEXT ? event->context
						       : event->process);
}

size_t log_codec_pending(const struct log_codec *codec)
{
	return codec->streams[STREAM_OPERATIONS].count * 3 + codec->streams[STREAM_OTHERS].count;
}

void log_codec_take(struct log_codec *codec, struct buffer *out)
{
	for (struct buffer *stream = codec->streams; stream < codec->streams + STREAM_COUNT; stream++) {
		uint8_t length[VARINT_MAX_BYTES];
		buffer_add(out, length, (size_t)(varint_put(length, stream->count) - length));
		buffer_add(out, stream->items, stream->count);
		stream->count = 0;
	}
}

bool log_codec_open(struct log_codec *codec, const uint8_t *block, size_t bytes)
{
	const uint8_t *end = block + bytes;
	for (size_t i = 0; i < STREAM_COUNT; i++) {
		uint64_t length;
		if (!varint_get(&block, end, &length) || length > (size_t)(end - block))
			return false;
		codec->at[i] = block;
		codec->end[i] = block += length;
	}
	return true;
}

static uint64_t get_number(struct log_codec *codec, enum stream stream)
{
	uint64_t number = 0;
	codec->is_malformed |= !varint_get(&codec->at[stream], codec->end[stream], &number);
	return number;
}

static uint64_t get_id(struct log_codec *codec, enum stream stream, struct recent *recent, unsigned place)
{
	if (place < RECENT_COUNT)
		return recent_take(recent, place);
	return recent->base +=
	       zigzag_decode(get_number(codec, stream)) * (place == PLACE_ALIGNED ? ALIGNMENT : 1);
}

static void get_allocation(struct log_codec *codec, unsigned place, struct log_event *event)
{
	struct thread_model *model = model_of(codec);
	uint64_t site = get_number(codec, STREAM_SITES), size = get_number(codec, STREAM_SIZES);
	event->site = site == SITE_EXPECTED ? codec->sites[model->last_site % TABLE_SLOTS].successor
		      : site == SITE_NEW    ? codec->highest_site + 1
					    : (uint32_t)(site - SITE_BIAS);
	event->size = size ? size - 1 : codec->sites[event->site % TABLE_SLOTS].size;
	event->id = get_id(codec, STREAM_NEW_IDS, &model->freed[class_of(event->size)], place);
	learn_allocation(codec, event);
}

static const char *get_text(struct log_codec *codec, uint64_t length)
{
	const uint8_t **at = &codec->at[STREAM_OTHERS];
	if (length > LOG_MAX_TEXT_BYTES || length > (size_t)(codec->end[STREAM_OTHERS] - *at)) {
		codec->is_malformed = true;
		return NULL;
	}
	*(char *)mempcpy(codec->text, *at, length) = '\0';
	*at += length;
	return codec->text;
}

/// True if it is an event.
static bool get_other(struct log_codec *codec, unsigned other, struct log_event *event)
{
	uint64_t number = get_number(codec, other == SET_TIME ? STREAM_TIMES : STREAM_OTHERS);
	if (other == SET_TIME)
		codec->time_us += number;
	else if (other == SET_THREAD)
		codec->thread = (uint32_t)number;
	else if (other == SET_RESOURCE)
		codec->resource = (uint16_t)number;
	else if (other == NEXT_NODE)
		event->node = (uint32_t)number;
	else if (other == NEXT_TEXT)
		event->text = get_text(codec, number);
	else if (other == LOG_RESTORE)
		event->id = number;
	else if (other == LOG_CONTEXT)
		event->context = (uint32_t)number;
	else if (other > LOG_CONTEXT && other < LOG_KIND_COUNT)
		event->process = (uint32_t)number;
	else
		codec->is_malformed = true;
	event->kind = other < LOG_KIND_COUNT ? other : event->kind;
	return other < LOG_KIND_COUNT;
}

static bool get_operation(struct log_codec *codec, struct log_event *event)
{
	uint8_t byte = *codec->at[STREAM_OPERATIONS]++;
	unsigned operation = byte % (1 << OP_BITS), place = byte >> OP_BITS;
	if (operation >= OP_OTHER)
		return get_other(codec, place, event);
	event->is_resize = operation % 2;
	if (operation <= OP_RESIZED) {
		get_allocation(codec, place, event);
		return true;
	}
	event->kind = LOG_RELEASE;
	event->is_unmatched = operation >= OP_STRAY;
	event->resource = codec->resource;
	event->id = get_id(codec, STREAM_OLD_IDS, &model_of(codec)->allocated, place);
	learn_release(codec, event->id);
	return true;
}

bool log_codec_get(struct log_codec *codec, struct log_event *event, bool *is_malformed)
{
	*event = (struct log_event){ LOG_ALLOCATE };
	bool found = false;
	while (!found && !codec->is_malformed && codec->at[STREAM_OPERATIONS] < codec->end[STREAM_OPERATIONS])
		found = get_operation(codec, event);
	event->time_us = codec->time_us;
	event->thread = event->kind <= LOG_CONTEXT ? codec->thread : 0;
	*is_malformed = codec->is_malformed;
	return found && !codec->is_malformed;
}
