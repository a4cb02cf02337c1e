/// Groups the events of an sp-rtrace trace by their backtrace.
#include "compat/rtrace/groups.h"

#include "base/memory.h"
#include "compat/rtrace/text_writer.h"
#include "compat/rtrace/tool.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum {
	MAX_WAITING_BYTES = 4 << 20
};

/// Lines that were moved to the disk.
struct piece {
	uint64_t offset, bytes;
};

struct group {
	uint64_t count, bytes;
	uint32_t number;
	uint16_t tie_rank;
	uint32_t frame_count;
	uint64_t *frames;
	char *names;
	ARRAY(struct piece) pieces;
	struct buffer lines;
};

struct trace_groups {
	const struct trace *trace;
	ARRAY(struct group) list;
	struct map by_hash;
	size_t waiting_bytes;
	FILE *spool;
};

struct trace_groups *trace_groups_new(const struct trace *trace)
{
	struct trace_groups *groups = NEW(struct trace_groups);
	groups->trace = trace;
	return groups;
}

void trace_groups_free(struct trace_groups *groups)
{
	if (!groups)
		return;
	ARRAY_EACH(group, &groups->list) {
		free(group->frames);
		free(group->names);
		array_free(&group->pieces);
		array_free(&group->lines);
	}
	array_free(&groups->list);
	map_free(&groups->by_hash);
	drop_file(&groups->spool);
	free(groups);
}

/// sp-rtrace lists equal groups in the order of this 16-bit digest of their frames.
static uint16_t tie_rank_of(const struct trace_event *event)
{
	uint64_t all = 0, digest = 0;
	for (uint32_t i = 0; i < event->frame_count; i++)
		all ^= event->frames[i];
	for (unsigned shift = 0; shift < 64; shift += 3)
		digest ^= all >> shift;
	return (uint16_t)digest;
}

static struct group *group_of(struct trace_groups *groups, const struct trace_event *event)
{
	size_t bytes = event->frame_count * sizeof *event->frames;
	uint64_t hash = event->frame_count;
	for (uint32_t i = 0; i < event->frame_count; i++)
		hash = hash_mix(hash ^ event->frames[i]) + i;
	for (uint32_t number; (number = map_get(&groups->by_hash, hash)); hash++) {
		struct group *group = &groups->list.items[number - 1];
		if (group->frame_count == event->frame_count &&
		    (!bytes || memcmp(group->frames, event->frames, bytes) == 0))
			return group;
	}
	struct group *group = array_extend(&groups->list, 1);
	group->number = (uint32_t)groups->list.count;
	group->tie_rank = tie_rank_of(event);
	group->frame_count = event->frame_count;
	group->frames = bytes ? memory_copy(event->frames, bytes) : NULL;
	group->names = string_copy(event->names);
	map_put(&groups->by_hash, hash, group->number);
	return group;
}

static struct error *move_to_disk(struct trace_groups *groups)
{
	if (!groups->spool)
		TRY(scratch_open(&groups->spool));
	uint64_t offset = (uint64_t)ftello(groups->spool);
	ARRAY_EACH(group, &groups->list) {
		if (!group->lines.count)
			continue;
		array_add(&group->pieces, { offset, group->lines.count });
		offset += group->lines.count;
		text_flush(&group->lines, groups->spool);
		array_free(&group->lines);
	}
	groups->waiting_bytes = 0;
	return stream_check(groups->spool, scratch_folder());
}

struct error *trace_groups_add(struct trace_groups *groups, const struct trace_event *event)
{
	struct group *group = group_of(groups, event);
	size_t old_bytes = group->lines.count;
	group->count++;
	group->bytes += event->size;
	text_format_call(groups->trace, event, &group->lines);
	groups->waiting_bytes += group->lines.count - old_bytes;
	return groups->waiting_bytes > MAX_WAITING_BYTES + 256 * groups->list.count ? move_to_disk(groups)
										    : NULL;
}

static int compare_groups(const void *left, const void *right, void *context)
{
	const struct group *a = left, *b = right;
	const struct group_order *order = context;
	int result = order->by_count ? COMPARE(a->count, b->count) : COMPARE(a->bytes, b->bytes);
	if (result)
		return order->descending ? -result : result;
	return a->tie_rank != b->tie_rank ? COMPARE(a->tie_rank, b->tie_rank) : COMPARE(a->number, b->number);
}

struct error *trace_groups_write(struct trace_groups *groups, struct group_order order, FILE *out)
{
	SCOPED(array) struct buffer text = { 0 };
	if (groups->list.count)
		qsort_r(groups->list.items, groups->list.count, sizeof(struct group), compare_groups, &order);
	ARRAY_EACH(group, &groups->list) {
		ARRAY_EACH(piece, &group->pieces) {
			if (pread(fileno(groups->spool), array_extend(&text, piece->bytes), piece->bytes,
				  (off_t)piece->offset) != (ssize_t)piece->bytes)
				return error_from_errno(errno, "cannot read a file in %s", scratch_folder());
			text_flush(&text, out);
		}
		text_flush(&group->lines, out);
		fprintf(out, "# allocation summary: %" PRIu64 " block(s) with total size %" PRIu64 "\n",
			group->count, group->bytes);
		struct trace_event shared = { .frames = group->frames,
					      .frame_count = group->frame_count,
					      .names = group->names };
		text_format_frames(&shared, &text);
		array_add(&text, '\n');
		text_flush(&text, out);
	}
	return NULL;
}
