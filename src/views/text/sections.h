/// Declares the functions that each print one section of the text report, and the helpers that they share.
#pragma once

#include "query/groups.h"
#include "query/ranking.h"
#include "query/resident.h"
#include "views/text/report.h"

void print_header(struct report *report);
void print_headline(struct report *report);
void print_main_sites(struct report *report);
void print_totals(struct report *report);
void print_resource_lines(struct report *report);
void print_usage(struct report *report);
void print_leak_summary(struct report *report);
void print_holder_summary(struct report *report);
void print_top_findings(struct report *report);
void print_findings(struct report *report);
void print_not_seen(struct report *report);

/// For a profile of `heaptally inspect`, in place of the peak and its sites.
void print_inspection(struct report *report);
void print_inspected_leaks(struct report *report);
/// Such as "process 4120, stopped for 40 ms". The caller frees it.
char *describe_inspection(const struct profile *profile);

void print_oom_kills(struct report *report);
/// The resident peak, its ledger and its sites. False, with nothing printed, if the query is about something
/// else.
bool print_resident_summary(struct report *report);
void print_resident(struct report *report);
/// Such as "96.9 MiB of RAM at 411 ms", with the share of a limit that is near. The caller frees it.
char *describe_ram_peak(const struct profile *profile, uint64_t bytes, uint64_t time);
/// The peak with the RAM outside the processes, once. False, with nothing printed, if that adds little.
bool print_footprint_peak(struct report *report);
void print_footprint(struct report *report);
void print_owners(struct report *report);
/// The same. True if a list of the heap's own peak would tell something that this table does not.
bool print_owners_at_peak(struct report *report);
/// "outer > inner", with as many callers as fit in `room` columns. The caller frees it.
char *fit_callers(const struct report *report, const struct callers *callers, size_t room);
void print_heaps(struct report *report);
/// One sum of ledgers under `heading`, and beside it that of the end. Unless `in_full`, small parts share a
/// row.
void print_ledger(struct report *report, const struct ledger_sum *first, const char *heading, bool in_full);

void print_graph(struct report *report);
void print_sites(struct report *report);
void print_leaks(struct report *report);
void print_holder_tree(struct report *report);
void print_types(struct report *report);
/// The tree for those two. If there is none and the section was asked for by name, says why after `lead`.
struct holder_tree *report_holder_tree(struct report *report, const char *lead);
void print_block_stats(struct report *report);
void print_top_down(struct report *report);
void print_bottom_up(struct report *report);
void print_ranks(struct report *report);
void print_processes(struct report *report);
void print_threads(struct report *report);
void print_contexts(struct report *report);
void print_mappings(struct report *report);
void print_stacks(struct report *report);
void print_globals(struct report *report);
void print_pagemap(struct report *report);
/// Those of the last four that --track asked for, in a summary that stands alone.
void print_tracked_address_space(struct report *report);
void print_marks(struct report *report);
void print_resources(struct report *report);

/// The top sites of any metric, under its heading.
void print_ranking(struct report *report, const struct query *query);
void print_ranking_as(struct report *report, const struct query *query, const char *heading);
/// A sentence on the heap's own peak, for a summary that has begun with the resident one.
void print_heap_peak(struct report *report);
/// One line with the processes of `shares`. `commands`, unless NULL, has for each the command or title to
/// show, or 0.
void print_shares(struct report *report, const struct groups *shares, const text_id *commands);
/// A row of bars as wide as `columns`, if the profile can tell.
void print_sparkline(struct report *report, size_t columns);
void print_resident_sparkline(struct report *report, size_t columns);
/// What one of the query's resource is called: "block", "file".
const char *resource_noun(const struct query *query);
