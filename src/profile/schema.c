/// Lists the tables and columns of a profile file, each with its rule for merging.
#include "profile/schema.h"

#include "base/macros.h"

#include <string.h>

// clang-format off
static const struct column run_columns[] = {
	TEXT_COLUMN(run, command, .merge = MERGE_FIRST),
	TEXT_COLUMN(run, host, .merge = MERGE_COMMON),
	TEXT_COLUMN(run, directory, .merge = MERGE_FIRST),
	TEXT_COLUMN(run, version, .merge = MERGE_FIRST),
	COLUMN(run, exit, .merge = MERGE_FIRST),
	COLUMN(run, complete, .merge = MERGE_MIN),
	COLUMN(run, time_unit, .limit = TIME_BYTES + 1, .merge = MERGE_KEY),
	COLUMN(run, started_unix_ns, .merge = MERGE_COMPUTED),
	COLUMN(run, duration_ns, .merge = MERGE_COMPUTED),
	COLUMN(run, end_time, .merge = MERGE_COMPUTED),
	COLUMN(run, sample_bytes, .merge = MERGE_MAX),
	COLUMN(run, waited_ns, .merge = MERGE_SUM),
	COLUMN(run, event_count, .merge = MERGE_SUM),
	COLUMN(run, contradiction_count, .merge = MERGE_SUM),
	COLUMN(run, unknown_free_count, .merge = MERGE_SUM),
	COLUMN(run, rank_count, .merge = MERGE_MAX),
	COLUMN(run, has_own_peaks, .merge = MERGE_MIN),
	COLUMN(run, inspected, .limit = INSPECTED_RUNNING + 1, .merge = MERGE_COMMON),
	COLUMN(run, stopped_ns, .merge = MERGE_MAX),
	COLUMN(run, heap_free_bytes, .merge = MERGE_SUM),
	COLUMN(run, start_spread_ns, .merge = MERGE_COMPUTED),
	COLUMN(run, sample_seed, .merge = MERGE_COMMON),
	{ 0 },
};

static const struct column note_columns[] = {
	TEXT_COLUMN(note, kind),
	TEXT_COLUMN(note, text),
	COLUMN(note, process, .refers = "processes"),
	{ 0 },
};

static const struct column process_columns[] = {
	COLUMN(process, parent, .coding = CODING_BACK, .refers = "processes"),
	COLUMN(process, pid, .coding = CODING_DELTA),
	COLUMN(process, parent_pid, .coding = CODING_DELTA),
	TEXT_COLUMN(process, command),
	TEXT_COLUMN(process, executable),
	TEXT_COLUMN(process, host),
	COLUMN(process, rank),
	COLUMN(process, exit),
	COLUMN(process, recorded),
	COLUMN(process, merged_count),
	COLUMN(process, start_time, .coding = CODING_DELTA),
	COLUMN(process, end_time, .coding = CODING_DELTA),
	COLUMN(process, peak_bytes),
	COLUMN(process, peak_time, .coding = CODING_DELTA),
	COLUMN(process, resident_peak_bytes),
	COLUMN(process, oom_killed),
TEXT_COLUMN(process, title),
	{ 0 },
};

static const struct column thread_columns[] = {
	COLUMN(thread, process, .coding = CODING_DELTA, .refers = "processes"),
	COLUMN(thread, tid, .coding = CODING_DELTA),
	TEXT_COLUMN(thread, name),
	COLUMN(thread, start_time, .coding = CODING_DELTA),
	COLUMN(thread, peak_bytes),
	COLUMN(thread, stack_seen_bytes),
	COLUMN(thread, stack_touched_bytes),
	COLUMN(thread, stack_resident_bytes),
	COLUMN(thread, stack_limit_bytes),
	COLUMN(thread, stack_instrumented),
	{ 0 },
};

static const struct column context_columns[] = {
	COLUMN(context, parent, .refers = "contexts"),
	TEXT_COLUMN(context, name),
	{ 0 },
};

static const struct column resource_columns[] = {
	TEXT_COLUMN(resource, name, .merge = MERGE_KEY),
	TEXT_COLUMN(resource, description, .merge = MERGE_FIRST),
	COLUMN(resource, sized, .merge = MERGE_MAX),
	NAMED_COLUMN("fleeting", resource, is_event, .merge = MERGE_MAX),
	COLUMN(resource, is_unlisted, .merge = MERGE_MIN),
	COLUMN(resource, peak_bytes, .merge = MERGE_SUM),
	COLUMN(resource, peak_time, .merge = MERGE_COMPUTED),
	{ 0 },
};

static const struct column module_columns[] = {
	TEXT_COLUMN(module, path),
	TEXT_COLUMN(module, build_id),
	COLUMN(module, file_bytes),
	COLUMN(module, modified_ns),
	COLUMN(module, names, .limit = NAMES_DEBUG_INFO + 1),
	TEXT_COLUMN(module, names_detail),
	{ 0 },
};

static const struct column place_columns[] = {
	TEXT_COLUMN(place, function),
	TEXT_COLUMN(place, file),
	COLUMN(place, line),
	COLUMN(place, inlined_into, .refers = "places"),
	COLUMN(place, language, .limit = LANGUAGE_COUNT),
	{ 0 },
};

static const struct column frame_columns[] = {
	COLUMN(frame, module, .refers = "modules"),
	COLUMN(frame, address, .coding = CODING_DELTA),
	COLUMN(frame, place, .coding = CODING_DELTA, .refers = "places"),
	COLUMN(frame, kind, .limit = FRAME_MERGED + 1),
	{ 0 },
};

static const struct column node_columns[] = {
	COLUMN(node, parent, .coding = CODING_BACK, .refers = "nodes"),
	COLUMN(node, frame, .refers = "frames"),
	{ 0 },
};

static const struct column site_columns[] = {
	COLUMN(site, node, .coding = CODING_DELTA, .refers = "nodes", .merge = MERGE_KEY),
	COLUMN(site, thread, .coding = CODING_DELTA, .refers = "threads", .merge = MERGE_KEY),
	COLUMN(site, context, .refers = "contexts", .merge = MERGE_KEY),
	COLUMN(site, entry, .refers = "strings", .merge = MERGE_KEY),
	COLUMN(site, resource, .refers = "resources", .merge = MERGE_KEY),
	COLUMN(site, flags, .merge = MERGE_OR),
	COLUMN(site, spread_bytes, .merge = MERGE_MAX),
	AMOUNT_COLUMNS(site, allocated, .merge = MERGE_SUM),
	AMOUNT_COLUMNS(site, at_peak, .merge = MERGE_SUM),
	AMOUNT_COLUMNS(site, unfreed, .merge = MERGE_SUM),
	COLUMN(site, own_peak_bytes, .merge = MERGE_SUM),
	COLUMN(site, temporary_count, .merge = MERGE_SUM),
	{ 0 },
};

static const struct column moment_columns[] = {
	COLUMN(moment, time, .coding = CODING_DELTA, .merge = MERGE_COMPUTED),
	COLUMN(moment, kind, .limit = MOMENT_END + 1, .merge = MERGE_COMPUTED),
	TEXT_COLUMN(moment, name, .merge = MERGE_DROPPED),
	COLUMN(moment, peak_bytes, .merge = MERGE_DROPPED),
	COLUMN(moment, lacks_own_peak, .merge = MERGE_DROPPED),
	{ 0 },
};

static const struct column own_peak_columns[] = {
	COLUMN(own_peak, site, .coding = CODING_DELTA, .refers = "sites", .merge = MERGE_KEY),
	COLUMN(own_peak, context, .refers = "contexts", .merge = MERGE_KEY),
	COLUMN(own_peak, moment, .refers = "moments", .merge = MERGE_DROPPED),
	COLUMN(own_peak, kind, .limit = OWN_PEAK_KIND_COUNT, .merge = MERGE_KEY),
	AMOUNT_COLUMNS(own_peak, amount, .merge = MERGE_SUM),
	{ 0 },
};

static const struct column sample_columns[] = {
	COLUMN(sample, time, .coding = CODING_DELTA, .merge = MERGE_KEY),
	COLUMN(sample, heap_bytes, .coding = CODING_DELTA, .merge = MERGE_SUM),
	COLUMN(sample, rss_bytes, .coding = CODING_DELTA, .merge = MERGE_SUM),
	COLUMN(sample, pss_bytes, .coding = CODING_DELTA, .merge = MERGE_SUM),
	COLUMN(sample, virtual_bytes, .coding = CODING_DELTA, .merge = MERGE_SUM),
	COLUMN(sample, swap_bytes, .coding = CODING_DELTA, .merge = MERGE_SUM),
	COLUMN(sample, available_bytes, .coding = CODING_DELTA, .merge = MERGE_DROPPED),
	COLUMN(sample, calls, .coding = CODING_DELTA, .merge = MERGE_SUM),
	COLUMN(sample, allocated_bytes, .coding = CODING_DELTA, .merge = MERGE_SUM),
	{ 0 },
};

static const struct column cell_columns[] = {
	COLUMN(cell, site, .coding = CODING_DELTA, .refers = "sites", .merge = MERGE_KEY),
	COLUMN(cell, born, .refers = "moments", .merge = MERGE_KEY),
	COLUMN(cell, died, .refers = "moments", .merge = MERGE_KEY),
	COLUMN(cell, fate, .limit = FATE_LIVE + 1, .merge = MERGE_KEY),
	COLUMN(cell, count, .merge = MERGE_SUM),
	COLUMN(cell, bytes, .merge = MERGE_SUM),
	{ 0 },
};

static const struct column histogram_bin_columns[] = {
	COLUMN(histogram_bin, site, .coding = CODING_DELTA, .refers = "sites", .merge = MERGE_KEY),
	COLUMN(histogram_bin, size_class, .limit = 64, .merge = MERGE_KEY),
	COLUMN(histogram_bin, lifetime_class, .limit = LIFETIME_UNFREED + 1, .merge = MERGE_KEY),
	COLUMN(histogram_bin, freed_elsewhere, .merge = MERGE_KEY),
	AMOUNT_COLUMNS(histogram_bin, amount, .merge = MERGE_SUM),
	{ 0 },
};

static const struct column resize_columns[] = {
	COLUMN(resize, from_site, .coding = CODING_DELTA, .refers = "sites"),
	COLUMN(resize, to_site, .coding = CODING_DELTA, .refers = "sites"),
	COLUMN(resize, count),
	COLUMN(resize, moved_count),
	COLUMN(resize, copied_bytes),
	COLUMN(resize, grown_bytes),
	{ 0 },
};

static const struct column rss_summary_columns[] = {
	COLUMN(rss_summary, peak_bytes, .merge = MERGE_SUM),
	COLUMN(rss_summary, peak_time, .merge = MERGE_COMPUTED),
	COLUMN(rss_summary, peak_anonymous_bytes, .merge = MERGE_SUM),
	COLUMN(rss_summary, limit_bytes, .merge = MERGE_DROPPED),
	COLUMN(rss_summary, system_bytes, .merge = MERGE_DROPPED),
	COLUMN(rss_summary, oom_kill_count, .merge = MERGE_SUM),
	COLUMN(rss_summary, traced, .merge = MERGE_MIN),
	{ 0 },
};

static const struct column footprint_columns[] = {
	COLUMN(footprint, bytes, .merge = MERGE_SUM),
	COLUMN(footprint, time, .merge = MERGE_COMPUTED),
	COLUMN(footprint, unmapped_bytes, .merge = MERGE_SUM),
	COLUMN(footprint, untraced_bytes, .merge = MERGE_SUM),
	{ 0 },
};

static const struct column ram_file_columns[] = {
	COLUMN(ram_file, kind, .limit = RAM_FILE_ANONYMOUS + 1),
	TEXT_COLUMN(ram_file, name),
	COLUMN(ram_file, pid),
	TEXT_COLUMN(ram_file, program),
	COLUMN(ram_file, site, .refers = "sites"),
	COLUMN(ram_file, bytes),
	COLUMN(ram_file, unmapped_bytes),
	{ 0 },
};

static const struct column cgroup_account_columns[] = {
	COLUMN(cgroup_account, time),
	COLUMN(cgroup_account, processes),
	COLUMN(cgroup_account, heaptally),
	COLUMN(cgroup_account, others),
	COLUMN(cgroup_account, tmpfs),
	COLUMN(cgroup_account, cache),
	COLUMN(cgroup_account, kernel),
	{ 0 },
};

static const struct column ledger_columns[] = {
	COLUMN(ledger, process, .refers = "processes"),
	COLUMN(ledger, occasion, .limit = OCCASION_MOMENT + 1),
	COLUMN(ledger, flags),
	COLUMN(ledger, time),
	COLUMN(ledger, live),
	COLUMN(ledger, overhead),
	COLUMN(ledger, kept),
	COLUMN(ledger, runtime_slack),
	COLUMN(ledger, mappings),
	COLUMN(ledger, stacks),
	COLUMN(ledger, globals),
	COLUMN(ledger, files),
	COLUMN(ledger, shared),
	COLUMN(ledger, unexplained),
	COLUMN(ledger, returnable),
	COLUMN(ledger, lazy_free),
COLUMN(ledger, copied),
TEXT_COLUMN(ledger, command),
	COLUMN(ledger, garbage),
	{ 0 },
};

static const struct column ledger_item_columns[] = {
	COLUMN(ledger_item, ledger, .coding = CODING_DELTA, .refers = "ledgers"),
	COLUMN(ledger_item, site, .refers = "sites"),
	TEXT_COLUMN(ledger_item, name),
	COLUMN(ledger_item, part, .limit = LEDGER_PART_COUNT),
	COLUMN(ledger_item, bytes),
	COLUMN(ledger_item, unused_bytes),
	{ 0 },
};

static const struct column site_rss_columns[] = {
	COLUMN(site_rss, site, .coding = CODING_DELTA, .refers = "sites", .merge = MERGE_KEY),
	COLUMN(site_rss, ledger, .refers = "ledgers", .merge = MERGE_KEY),
	AMOUNT_COLUMNS(site_rss, asked, .merge = MERGE_SUM),
	COLUMN(site_rss, resident_bytes, .merge = MERGE_SUM),
	AMOUNT_COLUMNS(site_rss, pinned, .merge = MERGE_SUM),
	COLUMN(site_rss, pinning_bytes, .merge = MERGE_SUM),
COLUMN(site_rss, copied_bytes, .merge = MERGE_SUM),
	COLUMN(site_rss, since_r_gc_bytes, .merge = MERGE_SUM),
	COLUMN(site_rss, since_julia_gc_bytes, .merge = MERGE_SUM),
	COLUMN(site_rss, garbage_bytes, .merge = MERGE_SUM),
	{ 0 },
};

static const struct column heap_columns[] = {
	COLUMN(heap, ledger, .refers = "ledgers"),
	COLUMN(heap, kind, .limit = HEAP_OTHER + 1),
	COLUMN(heap, start),
	COLUMN(heap, bytes),
	COLUMN(heap, tile_bytes),
	COLUMN(heap, used_bytes),
	COLUMN(heap, kept_bytes),
	COLUMN(heap, returnable_bytes),
	{ 0 },
};

static const struct column tile_columns[] = {
	COLUMN(tile, heap, .coding = CODING_DELTA, .refers = "heaps"),
	COLUMN(tile, index, .coding = CODING_DELTA),
	COLUMN(tile, used_bytes),
	COLUMN(tile, kept_bytes),
	COLUMN(tile, block_count),
	COLUMN(tile, site, .refers = "sites"),
	COLUMN(tile, block_bytes),
	COLUMN(tile, pinned_bytes),
	{ 0 },
};

static const struct column unreleased_columns[] = {
	COLUMN(unreleased, process, .refers = "processes"),
	COLUMN(unreleased, site, .refers = "sites"),
	COLUMN(unreleased, resource, .refers = "resources"),
	COLUMN(unreleased, kind, .limit = UNRELEASED_SYSTEM_WIDE + 1),
	TEXT_COLUMN(unreleased, text),
	COLUMN(unreleased, id),
	COLUMN(unreleased, count),
	COLUMN(unreleased, bytes),
	{ 0 },
};

static const struct column deep_frame_columns[] = {
	COLUMN(deep_frame, thread, .coding = CODING_DELTA, .refers = "threads"),
	COLUMN(deep_frame, frame, .refers = "frames"),
	COLUMN(deep_frame, count),
	COLUMN(deep_frame, bytes),
	{ 0 },
};

static const struct column data_segment_columns[] = {
	COLUMN(data_segment, module, .refers = "modules"),
	COLUMN(data_segment, bytes),
	COLUMN(data_segment, thread_local_bytes),
	COLUMN(data_segment, measured),
	COLUMN(data_segment, in_full),
	{ 0 },
};

static const struct column data_run_columns[] = {
	COLUMN(data_run, module, .refers = "modules"),
	COLUMN(data_run, address),
	COLUMN(data_run, bytes),
	{ 0 },
};

static const struct column variable_columns[] = {
	COLUMN(variable, module, .refers = "modules"),
	TEXT_COLUMN(variable, name),
	TEXT_COLUMN(variable, file),
	COLUMN(variable, line),
	COLUMN(variable, bytes),
	COLUMN(variable, resident_bytes),
	COLUMN(variable, is_thread_local),
	{ 0 },
};

static const struct column page_dump_columns[] = {
	COLUMN(page_dump, pid),
	TEXT_COLUMN(page_dump, command),
	COLUMN(page_dump, time),
	COLUMN(page_dump, at_end),
	{ 0 },
};

static const struct column page_area_columns[] = {
	NAMED_COLUMN("survey", page_area, dump, .refers = "page_surveys"),
	COLUMN(page_area, start, .coding = CODING_DELTA),
	COLUMN(page_area, bytes),
	TEXT_COLUMN(page_area, permissions),
	TEXT_COLUMN(page_area, name),
	{ 0 },
};

static const struct column page_span_columns[] = {
	COLUMN(page_span, area, .coding = CODING_DELTA, .refers = "page_areas"),
	COLUMN(page_span, offset),
	COLUMN(page_span, bytes),
	COLUMN(page_span, state, .limit = PAGE_STATE_COUNT),
	{ 0 },
};

static const struct column usage_columns[] = {
	COLUMN(usage, site, .coding = CODING_DELTA, .refers = "sites"),
	AMOUNT_COLUMNS(usage, watched),
	COLUMN(usage, read_bytes),
	COLUMN(usage, written_bytes),
	AMOUNT_COLUMNS(usage, unread),
	AMOUNT_COLUMNS(usage, untouched),
	COLUMN(usage, idle_us),
	COLUMN(usage, idle_byte_ms),
	{ 0 },
};

static const struct column leak_check_columns[] = {
	COLUMN(leak_check, wanted),
	COLUMN(leak_check, wanted_holders),
	COLUMN(leak_check, without_defaults),
	COLUMN(leak_check, end_scan_count),
	COLUMN(leak_check, scanned_bytes),
	COLUMN(leak_check, scan_ns),
	{ 0 },
};

static const struct column holder_columns[] = {
	COLUMN(holder, kind, .limit = HOLDER_KIND_COUNT),
	COLUMN(holder, module, .refers = "modules"),
	COLUMN(holder, address, .coding = CODING_DELTA),
	TEXT_COLUMN(holder, name),
	{ 0 },
};

static const struct column reachability_columns[] = {
	COLUMN(reachability, site, .coding = CODING_DELTA, .refers = "sites"),
	COLUMN(reachability, leak_class, .limit = LEAK_CLASS_COUNT),
	COLUMN(reachability, at_end),
	COLUMN(reachability, holder, .coding = CODING_DELTA, .refers = "holders"),
	COLUMN(reachability, leader_site, .refers = "sites"),
	COLUMN(reachability, time),
	AMOUNT_COLUMNS(reachability, amount),
	{ 0 },
};

static const struct column suppression_columns[] = {
	TEXT_COLUMN(suppression, name),
	TEXT_COLUMN(suppression, frames),
	COLUMN(suppression, classes),
	{ 0 },
};

static const struct column heap_graph_columns[] = {
	COLUMN(heap_graph, process, .refers = "processes"),
	COLUMN(heap_graph, occasion, .limit = OCCASION_MOMENT + 1),
	COLUMN(heap_graph, time),
	AMOUNT_COLUMNS(heap_graph, heap),
	COLUMN(heap_graph, typed_bytes),
	COLUMN(heap_graph, explained_bytes),
	COLUMN(heap_graph, least_type_bytes),
	COLUMN(heap_graph, least_path_bytes),
	COLUMN(heap_graph, pointer_count),
	COLUMN(heap_graph, stop_ns),
	COLUMN(heap_graph, work_ns),
	{ 0 },
};

static const struct column object_type_columns[] = {
	COLUMN(object_type, graph, .coding = CODING_DELTA, .refers = "heap_graphs"),
	TEXT_COLUMN(object_type, name),
	COLUMN(object_type, evidence, .limit = EVIDENCE_COUNT),
	AMOUNT_COLUMNS(object_type, amount),
	COLUMN(object_type, retained_bytes),
	{ 0 },
};

static const struct column holder_path_columns[] = {
	COLUMN(holder_path, graph, .coding = CODING_DELTA, .refers = "heap_graphs"),
	COLUMN(holder_path, parent, .coding = CODING_BACK, .refers = "holder_paths"),
	TEXT_COLUMN(holder_path, path),
	COLUMN(holder_path, kind, .limit = PATH_KIND_COUNT),
	TEXT_COLUMN(holder_path, file),
	COLUMN(holder_path, line),
	AMOUNT_COLUMNS(holder_path, retained),
	COLUMN(holder_path, shared_bytes),
	TEXT_COLUMN(holder_path, sharers),
	COLUMN(holder_path, type, .refers = "object_types"),
	{ 0 },
};

static const struct column holder_part_columns[] = {
	COLUMN(holder_part, graph, .coding = CODING_DELTA, .refers = "heap_graphs"),
	COLUMN(holder_part, path, .coding = CODING_DELTA, .refers = "holder_paths"),
	COLUMN(holder_part, type, .coding = CODING_DELTA, .refers = "object_types"),
	COLUMN(holder_part, site, .coding = CODING_DELTA, .refers = "sites"),
	AMOUNT_COLUMNS(holder_part, amount),
	{ 0 },
};

static const struct column lost_cycle_columns[] = {
	COLUMN(lost_cycle, graph, .refers = "heap_graphs"),
	TEXT_COLUMN(lost_cycle, type),
	TEXT_COLUMN(lost_cycle, members),
	COLUMN(lost_cycle, site, .refers = "sites"),
	COLUMN(lost_cycle, cycle_count),
	AMOUNT_COLUMNS(lost_cycle, retained),
	{ 0 },
};

/// `stored_name` is the table's name in the file, which never changes.
#define NAMED_TABLE(stored_name, field, type, rows_merge, ...) \
	{ stored_name, offsetof(struct profile, field), sizeof(struct type), .columns = type##_columns, \
	  .merge = (rows_merge), __VA_ARGS__ }
#define TABLE(field, ...) NAMED_TABLE(#field, field, __VA_ARGS__)

const struct table profile_tables[] = {
	TABLE(run, run, ROWS_COMBINED, .part = PART_CORE, .single = true),
	TABLE(resources, resource, ROWS_COMBINED, .part = PART_CORE),
	TABLE(processes, process, ROWS_COPIED, .part = PART_CORE, .has_blank = true),
	TABLE(threads, thread, ROWS_COPIED, .part = PART_CORE, .has_blank = true),
	TABLE(contexts, context, ROWS_COPIED, .part = PART_CORE, .has_blank = true),
	TABLE(moments, moment, ROWS_COMBINED, .part = PART_CORE),
	TABLE(samples, sample, ROWS_COMBINED, .part = PART_CORE),
	NAMED_TABLE("residence", rss_summary, rss_summary, ROWS_COMBINED, .part = PART_CORE, .single = true),
	TABLE(ledgers, ledger, ROWS_COPIED, .part = PART_CORE, .has_blank = true),
	TABLE(notes, note, ROWS_COPIED, .part = PART_NAMES),
	TABLE(modules, module, ROWS_COPIED, .part = PART_NAMES, .has_blank = true),
	TABLE(places, place, ROWS_COPIED, .part = PART_NAMES, .has_blank = true),
	TABLE(frames, frame, ROWS_COPIED, .part = PART_NAMES, .has_blank = true),
	TABLE(nodes, node, ROWS_COPIED, .part = PART_CORE, .has_blank = true),
	TABLE(sites, site, ROWS_COMBINED, .part = PART_CORE, .has_blank = true),
	NAMED_TABLE("footprints", site_rss_rows, site_rss, ROWS_COMBINED, .part = PART_CORE),
	TABLE(ledger_items, ledger_item, ROWS_COPIED, .part = PART_CORE),
	NAMED_TABLE("job_footprint", footprint, footprint, ROWS_COMBINED, .part = PART_CORE, .single = true),
TABLE(ram_files, ram_file, ROWS_DROPPED, .part = PART_CORE),
TABLE(cgroup_account, cgroup_account, ROWS_DROPPED, .part = PART_CORE, .single = true),
TABLE(heaps, heap, ROWS_DROPPED, .part = PART_CORE, .has_blank = true),
	TABLE(tiles, tile, ROWS_DROPPED, .part = PART_CORE),
	NAMED_TABLE("leftovers", unreleased_resources, unreleased, ROWS_DROPPED, .part = PART_CORE),
	TABLE(deep_frames, deep_frame, ROWS_DROPPED, .part = PART_CORE),
	TABLE(data_segments, data_segment, ROWS_DROPPED, .part = PART_CORE),
	TABLE(data_runs, data_run, ROWS_DROPPED, .part = PART_CORE),
	TABLE(variables, variable, ROWS_DROPPED, .part = PART_NAMES),
	NAMED_TABLE("page_surveys", page_dumps, page_dump, ROWS_DROPPED, .part = PART_CORE),
	TABLE(page_areas, page_area, ROWS_DROPPED, .part = PART_CORE),
	TABLE(page_spans, page_span, ROWS_DROPPED, .part = PART_CORE),
	TABLE(leak_check, leak_check, ROWS_DROPPED, .part = PART_NAMES, .single = true),
	TABLE(suppressions, suppression, ROWS_DROPPED, .part = PART_NAMES),
	TABLE(holders, holder, ROWS_DROPPED, .part = PART_NAMES, .has_blank = true),
	TABLE(reaches, reachability, ROWS_DROPPED, .part = PART_CORE),
	TABLE(heap_graphs, heap_graph, ROWS_DROPPED, .part = PART_CORE, .has_blank = true),
	TABLE(object_types, object_type, ROWS_DROPPED, .part = PART_CORE, .has_blank = true),
	TABLE(holder_paths, holder_path, ROWS_DROPPED, .part = PART_CORE, .has_blank = true),
	TABLE(holder_parts, holder_part, ROWS_DROPPED, .part = PART_CORE),
	TABLE(lost_cycles, lost_cycle, ROWS_DROPPED, .part = PART_CORE),
	TABLE(own_peaks, own_peak, ROWS_COMBINED, .part = PART_CORE),
	TABLE(usages, usage, ROWS_DROPPED, .part = PART_CORE),
	TABLE(cells, cell, ROWS_COMBINED, .part = PART_CELLS),
	NAMED_TABLE("shapes", histogram, histogram_bin, ROWS_COMBINED, .part = PART_HISTOGRAM),
	TABLE(resizes, resize, ROWS_DROPPED, .part = PART_HISTOGRAM),
};
// clang-format on

const size_t profile_table_count = LENGTH(profile_tables);

const struct table *table_named(const char *name)
{
	for (size_t i = 0; i < profile_table_count; i++)
		if (strcmp(profile_tables[i].name, name) == 0)
			return &profile_tables[i];
	return NULL;
}

struct any_array table_rows(const struct table *table, const struct profile *profile)
{
	char *field = (char *)profile + table->offset;
	return table->single ? (struct any_array){ field, 1, 1 } : *(struct any_array *)field;
}

struct any_array *table_array(const struct table *table, struct profile *profile)
{
	return table->single ? NULL : (struct any_array *)((char *)profile + table->offset);
}
