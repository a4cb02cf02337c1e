/// The sections that report.c lists, and what they share.
#pragma once

#include "views/text/report.h"

void print_header(struct report *report);
void print_headline(struct report *report);
void print_main_sites(struct report *report);
void print_totals(struct report *report);
void print_resource_lines(struct report *report);
void print_leak_summary(struct report *report);
void print_not_seen(struct report *report);

void print_graph(struct report *report);
void print_sites(struct report *report);
void print_leaks(struct report *report);
void print_habits(struct report *report);
void print_top_down(struct report *report);
void print_bottom_up(struct report *report);
void print_processes(struct report *report);
void print_threads(struct report *report);
void print_contexts(struct report *report);
void print_mappings(struct report *report);
void print_stacks(struct report *report);
void print_globals(struct report *report);
void print_pagemap(struct report *report);
/// Those of the last four that --track asked for, in a summary that stands alone.
void print_asked_layout(struct report *report);
void print_marks(struct report *report);
void print_resources(struct report *report);

/// The top sites of any metric, under its heading.
void print_ranking(struct report *report, const struct query *query);
/// A row of bars as wide as `columns`, if the profile can tell.
void print_sparkline(struct report *report, size_t columns);
/// What one of the query's resource is called: "block", "file".
const char *resource_noun(const struct query *query);
