/// Writes the output of `heaptally report --json` from a table of sections. A new one is a file and a row in
/// document.c.
#pragma once

#include "query/groups.h"
#include "views/json/writer.h"

/// `site_limit` is how many stacks to list at most. The caller checks the stream.
void document_write(const struct query *query, size_t site_limit, FILE *out);

/// What a section writes into the top object.
struct document {
	struct json_writer *json;
	const struct query *query;
	size_t site_limit;
};

void write_run(const struct document *document);
void write_selection(const struct document *document);
void write_marks(const struct document *document);
void write_resources(const struct document *document);
void write_unreleased(const struct document *document);
void write_not_seen(const struct document *document);
void write_heap(const struct document *document);
void write_resident(const struct document *document);
/// Within the object `resident`.
void write_footprint(struct json_writer *json, const struct query *query);
void write_owners(const struct document *document);
/// The member `owners`, with at most `limit` rows.
void json_put_owners(struct json_writer *json, const struct query *query, size_t limit);
void write_processes(const struct document *document);
void write_ranks(const struct document *document);
void write_threads(const struct document *document);
void json_put_label(struct json_writer *json, const char *key, const struct label *label);
void write_contexts(const struct document *document);
void write_address_space(const struct document *document);
void write_findings(const struct document *document);
void write_leaks(const struct document *document);
void write_holders(const struct document *document);
void write_sites(const struct document *document);

/// The member `key`, and for an estimate also `key_error`.
void json_put_reading(struct json_writer *json, const char *key, struct reading reading);
/// Only `key_error`, and only for an estimate.
void json_put_error(struct json_writer *json, const char *key, struct reading reading);
/// The web view's shorter form: a number, or for an estimate a list of the number and its error.
void json_put_reading_pair(struct json_writer *json, const char *key, struct reading reading);
/// A metric under its name; and its count of blocks as `NAME_blocks`, if that is no metric itself.
void json_put_metric(struct json_writer *json, const struct query *query, const struct value *value);
/// In seconds, calls or bytes, as `time_unit` says.
void json_put_time(struct json_writer *json, const char *key, const struct profile *profile, uint64_t time);
/// A status, or null if it is unknown.
void json_put_exit(struct json_writer *json, int32_t exit);
