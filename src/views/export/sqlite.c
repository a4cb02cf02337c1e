/// Exports a profile as an SQLite database. docs/exports.md describes its tables.
#include "base/clock.h"
#include "base/memory.h"
#include "base/temporary.h"
#include "query/caveats.h"
#include "query/columns.h"
#include "query/groups.h"
#include "query/paths.h"
#include "views/export/exporter.h"
#include "views/export/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <string.h>

static const char schema[] =
	"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN;"
	"CREATE TABLE run (command TEXT, host TEXT, exit INT, complete INT, duration_ns INT, time_unit TEXT, "
	"resource TEXT, peak INT, peak_time INT, sample_bytes INT);"
	"CREATE TABLE caveats (kind TEXT, text TEXT);"
	"CREATE TABLE processes (id INTEGER PRIMARY KEY, parent INT, pid INT, command TEXT, exit INT, rank "
	"INT, start INT, end INT, own_peak INT);"
	"CREATE TABLE threads (id INTEGER PRIMARY KEY, process INT, tid INT, name TEXT);"
	"CREATE TABLE frames (id INTEGER PRIMARY KEY, function TEXT, file TEXT, line INT, module TEXT);"
	"CREATE TABLE stacks (id INTEGER PRIMARY KEY, caller INT, frame INT);"
	"CREATE TABLE moments (id INTEGER PRIMARY KEY, time INT, name TEXT);"
	"CREATE TABLE lives (site INT, born INT, died INT, fate TEXT, count INT, bytes INT);"
	"CREATE TABLE samples (time INT, heap INT, rss INT, calls INT, bytes INT);";

/// Rows are inserted value by value. After a failure, everything is skipped.
struct database {
	sqlite3 *connection;
	sqlite3_stmt *insertion;
	int column;
	struct error *failure;
};

static void check(struct database *database, int result, int expected)
{
	if (result != expected && !database->failure)
		database->failure =
			error_new("cannot build the database: %s", sqlite3_errmsg(database->connection));
}

static void execute(struct database *database, const char *statements)
{
	check(database, sqlite3_exec(database->connection, statements, NULL, NULL, NULL), SQLITE_OK);
}

static void begin_table(struct database *database, const char *name, size_t column_count)
{
	sqlite3_str *text = sqlite3_str_new(NULL);
	sqlite3_str_appendf(text, "INSERT INTO %s VALUES (?", name);
	while (--column_count)
		sqlite3_str_appendall(text, ", ?");
	sqlite3_str_appendall(text, ")");
	sqlite3_finalize(database->insertion);
	check(database,
	      sqlite3_prepare_v2(database->connection, sqlite3_str_value(text), -1, &database->insertion,
				 NULL),
	      SQLITE_OK);
	sqlite3_free(sqlite3_str_finish(text));
}

static void end_value(struct database *database, int result)
{
	check(database, result, SQLITE_OK);
	if (database->failure || database->column < sqlite3_bind_parameter_count(database->insertion))
		return;
	check(database, sqlite3_step(database->insertion), SQLITE_DONE);
	sqlite3_reset(database->insertion);
	database->column = 0;
}

static void put_number(struct database *database, uint64_t number)
{
	end_value(database,
		  sqlite3_bind_int64(database->insertion, ++database->column, (sqlite3_int64)number));
}

/// NULL for a negative number.
static void put_known(struct database *database, int64_t number)
{
	database->column++;
	end_value(database, number < 0 ? sqlite3_bind_null(database->insertion, database->column)
				       : sqlite3_bind_int64(database->insertion, database->column, number));
}

static void put_row(struct database *database, uint32_t row)
{
	put_known(database, row ? (int64_t)row : -1);
}

/// NULL for an empty text. A TEXT column must hold UTF-8, so other bytes become `\xNN`.
static void put_text(struct database *database, const char *text)
{
	SCOPED(array) struct buffer escaped = { 0 };
	escape_into(&escaped, text, NULL);
	end_value(database, sqlite3_bind_text(database->insertion, ++database->column, (char *)escaped.items,
					      (int)escaped.count, SQLITE_TRANSIENT));
}

static void put_peak(struct database *database, const struct profile *profile, uint64_t figure)
{
	if (profile->resources.items[RESOURCE_HEAP].missing & MISSING_PEAK)
		put_known(database, -1);
	else
		put_number(database, figure);
}

static void write_run(struct database *database, const struct query *query)
{
	static const char *const units[] = {
		[TIME_NS] = "ns", [TIME_CALLS] = "calls", [TIME_BYTES] = "bytes"
	};
	const struct profile *profile = query->profile;
	const struct resource *resource = &profile->resources.items[query->resource];
	begin_table(database, "run", 10);
	put_text(database, profile_text(profile, profile->run.command));
	put_text(database, profile_text(profile, profile->run.host));
	put_known(database, profile->run.exit);
	put_number(database, profile->run.complete);
	put_number(database, profile->run.duration_ns);
	put_text(database, units[profile->run.time_unit]);
	put_text(database, profile_text(profile, resource->name));
	put_peak(database, profile, resource->peak_bytes);
	put_peak(database, profile, resource->peak_time);
	put_number(database, profile->run.sample_bytes);

	begin_table(database, "caveats", 2);
	SCOPED(caveats) struct caveats *caveats = caveats_new(query);
	ARRAY_EACH(caveat, caveats) {
		put_text(database, caveat->kind);
		put_text(database, caveat->text);
	}
}

static void write_processes_and_threads(struct database *database, const struct profile *profile)
{
	begin_table(database, "processes", 9);
	ROWS_EACH(process, &profile->processes) {
		put_number(database, (uint64_t)(process - profile->processes.items));
		put_row(database, process->parent);
		put_known(database, process->pid);
		put_text(database, profile_text(profile, process->command));
		put_known(database, process->exit);
		put_known(database, process->rank);
		put_number(database, process->start_time);
		put_number(database, process->end_time);
		put_peak(database, profile, process->peak_bytes);
	}
	begin_table(database, "threads", 4);
	ROWS_EACH(thread, &profile->threads) {
		put_number(database, (uint64_t)(thread - profile->threads.items));
		put_row(database, thread->process);
		put_known(database, thread->tid);
		put_text(database, profile_text(profile, thread->name));
	}
}

static void write_stacks(struct database *database, const struct stacks *stacks, const struct paths *paths)
{
	begin_table(database, "frames", 5);
	ROWS_EACH(label, &stacks->labels) {
		put_number(database, (uint64_t)(label - stacks->labels.items));
		put_text(database, label->name);
		put_text(database, label->file);
		put_row(database, label->line);
		put_text(database, label->module);
	}
	begin_table(database, "stacks", 3);
	ROWS_EACH(path, &paths->rows) {
		put_number(database, (uint64_t)(path - paths->rows.items));
		put_row(database, path->parent);
		put_row(database, path->label);
	}
}

static void create_sites(struct database *database, const struct metric_columns *columns, bool has_errors)
{
	sqlite3_str *text = sqlite3_str_new(NULL);
	sqlite3_str_appendall(text, "CREATE TABLE sites (id INTEGER PRIMARY KEY, stack INT, thread INT, "
				    "context TEXT, entry TEXT");
	for (size_t i = 0; i < columns->count; i++) {
		const char *name = columns->items[i].query.metric->name;
		sqlite3_str_appendf(text, has_errors ? ", \"%w\" INT, \"%w_error\" INT" : ", \"%w\" INT",
				    name, name);
	}
	sqlite3_str_appendall(
		text, "); CREATE VIEW places AS SELECT function, file, line, module, sites.* FROM sites "
		      "JOIN stacks ON stacks.id = sites.stack JOIN frames ON frames.id = stacks.frame");
	execute(database, sqlite3_str_value(text));
	sqlite3_free(sqlite3_str_finish(text));
	begin_table(database, "sites", 5 + columns->count * (has_errors ? 2 : 1));
}

static void write_sites(struct database *database, const struct query *query, const struct paths *paths)
{
	const struct profile *profile = query->profile;
	SCOPED(metric_columns) struct metric_columns columns = metric_columns_all(query, true);
	SCOPED(memory) uint32_t *path_of = NEW_ARRAY(uint32_t, profile->sites.count);
	ROWS_EACH(path, &paths->rows)
		for (uint32_t site = path->first_site; site; site = paths->next_site[site])
			path_of[site] = (uint32_t)(path - paths->rows.items);
	bool has_errors = query_has_uncertainty(query);
	create_sites(database, &columns, has_errors);
	ARRAY_EACH(row, &query->sites) {
		const struct site *site = &profile->sites.items[*row];
		SCOPED(memory) char *context = site->context ? context_path(profile, site->context) : NULL;
		put_number(database, *row);
		put_row(database, path_of[*row]);
		put_row(database, site->thread);
		put_text(database, context ? context : "");
		put_text(database, profile_text(profile, site->entry));
		ARRAY_EACH(column, &columns) {
			struct value value = { 0 };
			query_add(&column->query, *row, &value);
			struct reading reading = query_reading(&column->query, &value);
			put_number(database, reading.number);
			if (has_errors)
				put_number(database, reading.error);
		}
	}
}

static void write_history(struct database *database, const struct query *query)
{
	static const char *const fates[] = { [FATE_FREED] = "freed",
					     [FATE_TEMPORARY] = "temporary",
					     [FATE_UNFREED] = "unfreed",
					     [FATE_LIVE] = "live" };
	const struct profile *profile = query->profile;
	begin_table(database, "moments", 3);
	for (uint32_t row = 0; row < profile->moments.count; row++) {
		SCOPED(memory) char *name = moment_name(profile, row);
		put_number(database, row);
		put_number(database, profile->moments.items[row].time);
		put_text(database, profile->moments.items[row].kind == MOMENT_TICK ? "" : name);
	}
	begin_table(database, "lives", 6);
	ARRAY_EACH(site, &query->sites) {
		struct cell_span cells = analysis_cells(query->analysis, *site);
		for (const struct cell *cell = cells.first; cell < cells.end; cell++) {
			put_number(database, *site);
			put_number(database, cell->born);
			put_number(database, cell->died);
			put_text(database, fates[cell->fate]);
			put_number(database, cell->count);
			put_number(database, cell->bytes);
		}
	}
	begin_table(database, "samples", 5);
	ARRAY_EACH(sample, &profile->samples) {
		put_number(database, sample->time);
		put_number(database, sample->heap_bytes);
		put_known(database, sample->rss_bytes ? (int64_t)sample->rss_bytes : -1);
		put_number(database, sample->calls);
		put_number(database, sample->allocated_bytes);
	}
}

static struct error *build(const char *path, const struct query *query, const struct export_options *options)
{
	struct database database = { 0 };
	int opened = sqlite3_open_v2(path, &database.connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
				     NULL);
	check(&database, opened, SQLITE_OK);
	execute(&database, schema);
	SCOPED(paths)
	struct paths *paths = paths_new(
		query, &(struct tree_options){ .lines = true, .fold_wrappers = options->fold_wrappers });
	write_run(&database, query);
	write_processes_and_threads(&database, query->profile);
	write_stacks(&database, query->stacks, paths);
	write_sites(&database, query, paths);
	write_history(&database, query);
	execute(&database, "COMMIT");
	sqlite3_finalize(database.insertion);
	sqlite3_close(database.connection);
	return database.failure;
}

/// SQLite needs a file of its own to seek in, and building it there keeps it out of memory.
static struct error *write_sqlite(const struct query *query, const struct export_options *options, FILE *out)
{
	const char *folder = getenv("TMPDIR");
	SCOPED(memory) char *path = string_format("%s/heaptally-XXXXXX", folder && *folder ? folder : "/tmp");
	SCOPED(fd) int fd = mkostemp(path, O_CLOEXEC);
	if (fd < 0)
		return error_from_errno(errno, "cannot create %s", path);
	temporary_register(path);
	struct error *err = build(path, query, options);
	unlink(path);
	temporary_forget(path);
	char bytes[1 << 16];
	for (ssize_t got; !err && !ferror(out) && (got = read(fd, bytes, sizeof bytes));) {
		if (got < 0)
			return error_from_errno(errno, "cannot read %s", path);
		fwrite(bytes, 1, (size_t)got, out);
	}
	return err;
}

const struct exporter sqlite_exporter = {
	.name = "sqlite",
	.summary = "a database of sites, stacks, processes and history",
	.parts = PART_CELLS,
	.every_metric = true,
	.binary = true,
	.marks_estimates = true,
	.write = write_sqlite,
};
