/// Finds the fields of a record, in the order that perf_event_open(2) gives.
#include "open/perf/record.h"

/// These are newer than the oldest kernel headers that we build with.
enum {
	SAMPLE_CGROUP = 1 << 21,
	SAMPLE_DATA_PAGE_SIZE = 1 << 22,
	SAMPLE_WEIGHT_STRUCT = 1 << 24,
	FORMAT_LOST = 1 << 4,
	BRANCH_HW_INDEX = 1 << 17,
	BRANCH_COUNTERS = 1 << 19,
};

enum {
	WORD = sizeof(uint64_t)
};

static size_t bit_count(uint64_t bits)
{
	return (size_t)__builtin_popcountll(bits);
}

bool perf_record_take(struct cursor *records, struct perf_record *out)
{
	struct perf_event_header header;
	if (records->left < sizeof header)
		return false;
	memcpy(&header, records->at, sizeof header);
	records->has_failed |= header.size < sizeof header;
	if (records->has_failed || header.size > records->left)
		return false;
	*out = (struct perf_record){ header.type, header.misc, cursor_take(records, header.size, 1) };
	cursor_take(&out->body, sizeof header, 1);
	return true;
}

/// A sample has its identifying fields at its start, and any other record at its end. `before` and `after`
/// are the fields that may lie between this one and that start or end.
static uint64_t field_of(const struct perf_record *record, const struct perf_event_attr *attr, uint64_t field,
			 uint64_t before, uint64_t after)
{
	struct cursor body = record->body;
	bool is_sample = record->type == PERF_RECORD_SAMPLE;
	if (!(attr->sample_type & field) || (!is_sample && !attr->sample_id_all))
		return 0;
	cursor_take(&body,
		    is_sample ? bit_count(attr->sample_type & before)
			      : body.left / WORD - 1 - bit_count(attr->sample_type & after),
		    WORD);
	return cursor_u64(&body);
}

bool perf_record_identify(struct perf_record *record, const struct perf_header *header)
{
	const uint64_t before_time = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
	const uint64_t after_id = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
	if (!header->events.count)
		return false;
	// perf sees to it that all events have their id in the same place. The records that it makes up have
	// 0.
	const struct perf_event_attr *attr = &header->events.items[0].attr;
	uint64_t id = attr->sample_type & PERF_SAMPLE_IDENTIFIER
			      ? field_of(record, attr, PERF_SAMPLE_IDENTIFIER, 0, 0)
			      : field_of(record, attr, PERF_SAMPLE_ID,
					 before_time | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR, after_id);
	uint32_t number = id && header->events.count > 1 ? map_get(&header->event_of_id, id) : 1;
	if (!number)
		return record->type != PERF_RECORD_SAMPLE;
	record->event = number - 1;
	record->time = field_of(record, &header->events.items[record->event].attr, PERF_SAMPLE_TIME,
				before_time, PERF_SAMPLE_ID | after_id);
	return true;
}

int32_t perf_record_tid(const struct perf_record *record, const struct perf_header *header)
{
	const uint64_t after = PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
			       PERF_SAMPLE_IDENTIFIER;
	uint64_t ids = field_of(record, &header->events.items[record->event].attr, PERF_SAMPLE_TID,
				PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP, after);
	return (int32_t)(ids >> 32);
}

static void take_chain(struct cursor *body, struct perf_sample *sample)
{
	struct cursor end = sample->chain = cursor_take(body, cursor_u64(body), WORD);
	cursor_take(&end, end.left / WORD - 2, WORD);
	sample->is_deferred = cursor_u64(&end) == CONTEXT_USER_DEFERRED;
	sample->cookie = cursor_u64(&end);
}

static void skip_counters(struct cursor *body, uint64_t format)
{
	uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(body) : 1;
	cursor_take(body,
		    bit_count(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)),
		    WORD);
	cursor_take(body, count, WORD * (1 + bit_count(format & (PERF_FORMAT_ID | FORMAT_LOST))));
}

static struct cursor take_branches(struct cursor *body, uint64_t branch_type)
{
	uint64_t count = cursor_u64(body);
	cursor_take(body, bit_count(branch_type & BRANCH_HW_INDEX), WORD);
	struct cursor branches = cursor_take(body, count, sizeof(struct perf_branch_entry));
	cursor_take(body, branch_type & BRANCH_COUNTERS ? count : 0, WORD);
	return branches;
}

static void take_stack(struct cursor *body, struct perf_sample *sample)
{
	sample->stack_room_bytes = cursor_u64(body);
	struct cursor room = cursor_take(body, sample->stack_room_bytes, 1);
	sample->stack = cursor_take(&room, sample->stack_room_bytes ? cursor_u64(body) : 0, 1);
	body->has_failed |= room.has_failed;
}

static uint64_t take_page_size(struct cursor *body, const struct perf_event_attr *attr)
{
	uint64_t type = attr->sample_type;
	cursor_take(body,
		    bit_count(type & (PERF_SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_DATA_SRC |
				      PERF_SAMPLE_TRANSACTION)),
		    WORD);
	if (type & PERF_SAMPLE_REGS_INTR && cursor_u64(body))
		cursor_take(body, bit_count(attr->sample_regs_intr), WORD);
	cursor_take(body, bit_count(type & (PERF_SAMPLE_PHYS_ADDR | SAMPLE_CGROUP)), WORD);
	return cursor_u64(body);
}

bool perf_sample_parse(const struct perf_record *record, const struct perf_event_attr *attr,
		       struct perf_sample *out)
{
	struct cursor body = record->body;
	uint64_t type = attr->sample_type;
	*out = (struct perf_sample){ .period = attr->freq ? 1 : attr->sample_period };
	cursor_take(&body, bit_count(type & PERF_SAMPLE_IDENTIFIER), WORD);
	if (type & PERF_SAMPLE_IP)
		out->ip = cursor_u64(&body);
	if (type & PERF_SAMPLE_TID) {
		out->pid = (int32_t)cursor_u32(&body);
		out->tid = (int32_t)cursor_u32(&body);
	}
	cursor_take(&body,
		    bit_count(type & (PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
				      PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)),
		    WORD);
	if (type & PERF_SAMPLE_PERIOD)
		out->period = cursor_u64(&body);
	if (type & PERF_SAMPLE_READ)
		skip_counters(&body, attr->read_format);
	if (type & PERF_SAMPLE_CALLCHAIN)
		take_chain(&body, out);
	if (type & PERF_SAMPLE_RAW)
		cursor_take(&body, cursor_u32(&body), 1);
	if (type & PERF_SAMPLE_BRANCH_STACK)
		out->branches = take_branches(&body, attr->branch_sample_type);
	if (type & PERF_SAMPLE_REGS_USER && (out->registers_abi = cursor_u64(&body)))
		out->registers = cursor_take(&body, bit_count(attr->sample_regs_user), WORD);
	if (type & PERF_SAMPLE_STACK_USER)
		take_stack(&body, out);
	if (type & SAMPLE_DATA_PAGE_SIZE)
		out->page_bytes = take_page_size(&body, attr);
	return !body.has_failed;
}
