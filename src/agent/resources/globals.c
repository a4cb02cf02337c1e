/// Reports each binary's data segments at exit, for `--track globals` and `--track pagemap`.
#include "agent/resources/globals.h"

#include "agent/core/modules.h"
#include "agent/core/writer.h"
#include "agent/resources/tracker.h"
#include "wire/layout_records.h"

enum {
	MUCH_DATA_BYTES = 1 << 20,
	MAX_OBJECTS = 4096
};

const struct tracker globals_tracker = { 0 }, pagemap_tracker = { 0 };

static struct globals_record data_of(const struct link_map *object)
{
	struct globals_record record = { 0 };
	size_t count;
	for (const Elf64_Phdr *segment = object_segments(object, &count); count--; segment++) {
		if (segment->p_type == PT_TLS)
			record.thread_local_bytes = segment->p_memsz;
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
			continue;
		record.start = record.start ? record.start : object->l_addr + segment->p_vaddr;
		record.end = object->l_addr + segment->p_vaddr + segment->p_memsz;
		record.bytes += segment->p_memsz;
	}
	return record;
}

/// Another thread may be unloading a library, so each link is probed before it is followed.
static bool report_globals(struct thread *self, uint64_t least_bytes)
{
	bool any = false;
	const struct link_map *object = objects_first();
	for (int i = 0; i < MAX_OBJECTS && object && nolibc_readable((uintptr_t)object) &&
			nolibc_readable((uintptr_t)object->l_ld);
	     i++, object = object->l_next) {
		struct globals_record record = data_of(object);
		if (record.bytes + record.thread_local_bytes < least_bytes || object == objects_own() ||
		    !modules_find(record.start))
			continue;
		writer_put(self, RECORD_GLOBALS, &record, sizeof record);
		any = true;
	}
	return any;
}

void globals_before_exit(struct thread *self)
{
	bool wants_all = agent.settings.trackers & TRACKER_BIT(globals), is_forked = *agent.generation > 1;
	bool has_globals = (wants_all || !is_forked) && report_globals(self, wants_all ? 1 : MUCH_DATA_BYTES);
	if (has_globals || agent.settings.trackers & TRACKER_BIT(pagemap))
		writer_sync(self, SYNC_PAGEMAP_AT_EXIT);
}
