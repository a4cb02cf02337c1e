/// Drives the accounts with random allocations, resizes, threads, forks, exits and marks, and compares the
/// profile from each of their three paths with a simple model.
#include "unit.h"

#include "account/own_peaks.h"
#include "account/parallel.h"
#include "account/profile_builder.h"
#include "account/renumber.h"
#include "base/memory.h"
#include "profile/schema.h"

enum {
	PROCESSES = 24, ///< In a whole run.
	THREADS = 3, ///< In each process.
	STACKS = 5,
	CONTEXTS = 2, ///< Stack 1 is in context 1, and stack 2 in context 2, which is inside that.

	SITES = PROCESSES * THREADS * STACKS,
	ADDRESSES = 96,
	MARKS = 12,
	STEPS = 6000,
	SEEDS = 24,
	STAMP_BITS = 10, ///< A microsecond has two to this power of stamps.
	SAMPLE_BYTES = 4096,
};

// The model. A site is one stack in one thread, and is numbered so that both follow from it.

struct model_block {
	uint64_t size;
	int site;
	bool exists, is_inherited;
};

struct model_process {
	struct model_block blocks[ADDRESSES];
	bool is_exiting;
	uint64_t live_bytes, peak_bytes;
};

struct model_site {
	struct amount allocated, live, at_peak, unfreed, at_marks[MARKS];
	struct amount at_process_peak, at_context_peaks[CONTEXTS + 1], at_stretch_peaks[MARKS + 1];
	uint64_t own_peak_bytes, resize_count;
};

struct model {
	struct model_process processes[PROCESSES];
	struct model_site sites[SITES];
	uint64_t thread_bytes[PROCESSES * THREADS], thread_peak_bytes[PROCESSES * THREADS];
	uint64_t context_bytes[CONTEXTS + 1], context_peak_bytes[CONTEXTS + 1];
	uint64_t live_bytes, peak_bytes, stretch_peak_bytes, unknown_free_count;
	int stretch;
};

static int context_of(int site)
{
	return site % STACKS <= CONTEXTS ? site % STACKS : 0;
}

static bool sets_record(uint64_t *peak_bytes, uint64_t bytes)
{
	return bytes > *peak_bytes && (*peak_bytes = bytes);
}

/// `sign` is 1 to make the block live, and -1 for the opposite.
static void model_count(struct model *model, struct model_process *process, struct model_block block,
			int64_t sign)
{
	if (!block.exists || block.is_inherited || process->is_exiting)
		return;
	struct model_site *site = &model->sites[block.site];
	uint64_t bytes = (uint64_t)sign * block.size;
	amount_add(&site->live, (struct amount){ (uint64_t)sign, bytes });
	raise_to(&site->own_peak_bytes, site->live.bytes);

	raise_to(&model->thread_peak_bytes[block.site / STACKS],
		 model->thread_bytes[block.site / STACKS] += bytes);
	if (sets_record(&model->peak_bytes, model->live_bytes += bytes))
		for (int i = 0; i < SITES; i++)
			model->sites[i].at_peak = model->sites[i].live;
	if (sets_record(&model->stretch_peak_bytes, model->live_bytes))
		for (int i = 0; i < SITES; i++)
			model->sites[i].at_stretch_peaks[model->stretch] = model->sites[i].live;
	if (sets_record(&process->peak_bytes, process->live_bytes += bytes))
		for (int i = 0, first = block.site - block.site % (THREADS * STACKS); i < THREADS * STACKS;
		     i++)
			model->sites[first + i].at_process_peak = model->sites[first + i].live;
	for (int context = context_of(block.site); context; context--)
		if (sets_record(&model->context_peak_bytes[context], model->context_bytes[context] += bytes))
			for (int i = 0; i < SITES; i++)
				if (context_of(i) >= context)
					model->sites[i].at_context_peaks[context] = model->sites[i].live;
}

static void model_put(struct model *model, struct model_process *process, int address,
		      struct model_block block)
{
	model_count(model, process, process->blocks[address], -1);
	model_count(model, process, process->blocks[address] = block, 1);
}

static void model_set_exiting(struct model *model, struct model_process *process, bool is_exiting)
{
	process->is_exiting = false;
	for (int address = 0; address < ADDRESSES; address++)
		model_count(model, process, process->blocks[address], is_exiting ? -1 : 1);
	process->is_exiting = is_exiting;
}

static void model_end(struct model *model, const struct model_process *process)
{
	for (const struct model_block *block = process->blocks; block < process->blocks + ADDRESSES; block++)
		if (block->exists && !block->is_inherited)
			amount_add(&model->sites[block->site].unfreed, (struct amount){ 1, block->size });
}

// The driver, which does everything to both.

enum path {
	PATH_PLAIN,
	PATH_FAST,
	PATH_PARALLEL
};

struct driver {
	uint64_t seed;
	uint64_t now_us;
	struct parallel *parallel; ///< NULL on the other paths.
	struct event_source sources[PROCESSES * THREADS];
	uint64_t step_seed, first_stamp, stamp;
	struct model model;
	struct accounts *accounts;
	struct batch batch;
	struct process_account processes[PROCESSES];
	struct actor actors[PROCESSES][THREADS]; ///< With no space once the process has ended.
	uint32_t sites[SITES];
	int process_count, mark_count;
	bool has_contexts, has_samples;
};

static int pick(struct driver *driver, int count)
{
	return (int)random_below(&driver->seed, (uint64_t)count);
}

/// Neighbours share a region of the live table, and the others do not.
static uint64_t address_of(int address)
{
	return 0x10000 + (uint64_t)(address / 8) * 0x9000 + (uint64_t)(address % 8) * 48;
}

static void enter_events(struct driver *driver)
{
	batch_enter(&driver->batch);
	struct event_source busy[PROCESSES * THREADS];
	uint32_t count = 0;
	for (struct event_source *source = driver->sources; source < driver->sources + LENGTH(busy);
	     source++) {
		if (source->events.count)
			busy[count++] = *source;
		source->events.count = source->late_sites.count = 0;
	}
	if (count)
		parallel_enter(driver->parallel, (struct parallel_step){ busy, count, driver->first_stamp,
									 UINT64_C(1) << (40 - STAMP_BITS) });
	driver->first_stamp = 0;
	accounts_advance(driver->accounts, driver->now_us);
}

static void advance(struct driver *driver, uint64_t by_us)
{
	driver->now_us = GREATER(driver->now_us, driver->accounts->clock.now_us) + by_us;
	if (!driver->parallel)
		batch_advance(&driver->batch, driver->now_us);
	else if (driver->now_us * NS_PER_US >= driver->accounts->chart.next_time)
		enter_events(driver);
}

/// Steps end at random, so also in the middle of a resize.
static void add_to_source(struct driver *driver, const struct actor *actor, struct stamped_event event)
{
	if (!random_below(&driver->step_seed, 200))
		enter_events(driver);
	struct event_source *source = &driver->sources[actor->thread - 1];
	driver->stamp = GREATER(driver->stamp + 1, driver->now_us << STAMP_BITS);
	driver->first_stamp = driver->first_stamp ? driver->first_stamp : driver->stamp;
	event.stamp = (uint32_t)(driver->stamp - driver->first_stamp);
	if (!random_below(&driver->step_seed, 8))
		event.site = SITE_IS_LATE | (uint32_t)array_add(&source->late_sites, event.site);
	source->actor = actor;
	array_add(&source->events, event);
}

static void add_event(struct driver *driver, const struct actor *actor, enum heap_event_type type,
		      int address, struct model_block block)
{
	if (driver->parallel && !actor->space->is_exiting) {
		add_to_source(driver, actor,
			      (struct stamped_event){ address_of(address), type, block.size,
						      .site = driver->sites[block.site] });
		return;
	}
	if (driver->parallel)
		enter_events(driver);
	*driver->batch.next++ =
		heap_event_now(actor, &driver->accounts->clock, address_of(address) << 8 | type, block.size,
			       driver->sites[block.site]);
	if (driver->batch.next == driver->batch.limit)
		batch_enter(&driver->batch);
}

static void allocate(struct driver *driver, int process, int thread, enum heap_event_type type, int address)
{
	struct model_block block = { 1 + random_below(&driver->seed, UINT64_C(1) << pick(driver, 20)),
				     (process * THREADS + thread) * STACKS + pick(driver, STACKS), true };
	amount_add(&driver->model.sites[block.site].allocated, (struct amount){ 1, block.size });
	model_put(&driver->model, &driver->model.processes[process], address, block);
	add_event(driver, &driver->actors[process][thread], type, address, block);
}

static void release(struct driver *driver, int process, int thread, enum heap_event_type type, int address)
{
	driver->model.unknown_free_count += !driver->model.processes[process].blocks[address].exists;
	model_put(&driver->model, &driver->model.processes[process], address, (struct model_block){ 0 });
	add_event(driver, &driver->actors[process][thread], type, address, (struct model_block){ 0 });
}

static void resize(struct driver *driver, int process, int thread, int address)
{
	struct model_process *model = &driver->model.processes[process];
	struct model_block old = model->blocks[address];
	release(driver, process, thread, HEAP_RESIZING, address);
	if (!pick(driver, 8)) { // It fails.
		enter_events(driver);
		block_undo_resize(driver->actors[process][thread]);
		model_put(&driver->model, model, address, old);
		return;
	}
	driver->model.sites[old.site].resize_count += old.exists && !old.is_inherited;
	if (!pick(driver, 3)) // Another thread is given the old address first.
		allocate(driver, process, (thread + 1) % THREADS, HEAP_ALLOC, address);
	allocate(driver, process, thread, HEAP_RESIZED, pick(driver, 2) ? address : pick(driver, ADDRESSES));
}

/// One thread does several things in a row, as the fast path needs. A few of them contradict the table.
static void run_thread(struct driver *driver, int process)
{
	for (int thread = pick(driver, THREADS), count = 1 + pick(driver, 12); count--;) {
		int address = pick(driver, ADDRESSES);
		bool exists = driver->model.processes[process].blocks[address].exists;
		advance(driver, (uint64_t)pick(driver, 8));
		if (exists == !pick(driver, 50))
			allocate(driver, process, thread, HEAP_ALLOC, address);
		else if (pick(driver, 4))
			release(driver, process, thread, HEAP_FREE, address);
		else
			resize(driver, process, thread, address);
	}
}

/// `parent` is -1 for a process that starts with no blocks.
static void start_process(struct driver *driver, int parent)
{
	struct accounts *accounts = driver->accounts;
	int process = driver->process_count++;
	enter_events(driver);
	accounts_add_process(accounts, &driver->processes[process], (struct process){ .pid = process + 1 });
	struct address_space *space = space_new(accounts, &driver->processes[process]);
	space_start(accounts, space);
	if (parent >= 0)
		space_inherit(space, driver->actors[parent][0].space);
	for (int address = 0; parent >= 0 && address < ADDRESSES; address++) {
		driver->model.processes[process].blocks[address] =
			driver->model.processes[parent].blocks[address];
		driver->model.processes[process].blocks[address].is_inherited = true;
	}
	for (int thread = 0; thread < THREADS; thread++) {
		uint32_t row = accounts_add_thread(accounts, &driver->processes[process], thread + 1, "");
		driver->actors[process][thread] = (struct actor){ accounts, space, row };
		for (int stack = 0; stack < STACKS; stack++)
			driver->sites[(process * THREADS + thread) * STACKS + stack] = accounts_site(
				accounts, trie_child(&accounts->trie, 0, (uint32_t)stack + 1),
				accounts_origin(
					accounts,
					(struct origin){
						row, driver->has_contexts ? (uint32_t)context_of(stack) : 0,
						.sample_bytes = driver->has_samples && stack % 2
									? SAMPLE_BYTES
									: 0 }));
	}
}

/// Its threads go on for a while after it has announced its exit or exec, and an exec may fail.
static void exit_process(struct driver *driver, int process, bool fails)
{
	struct address_space *space = driver->actors[process][0].space;
	enter_events(driver);
	space_begin_exit(driver->accounts, space);
	model_set_exiting(&driver->model, &driver->model.processes[process], true);
	run_thread(driver, process);
	enter_events(driver);
	if (fails) {
		space_cancel_exit(driver->accounts, space);
		model_set_exiting(&driver->model, &driver->model.processes[process], false);
		return;
	}
	space_end(driver->accounts, space);
	space_free(driver->accounts, TAKE(driver->actors[process][0].space));
	accounts_end_process(driver->accounts, &driver->processes[process]);
	model_end(&driver->model, &driver->model.processes[process]);
}

static void mark(struct driver *driver)
{
	enter_events(driver);
	accounts_add_moment(driver->accounts, MOMENT_MARK, NULL);
	for (int site = 0; site < SITES; site++)
		driver->model.sites[site].at_marks[driver->mark_count] =
			driver->model.sites[site].at_stretch_peaks[driver->mark_count + 1] =
				driver->model.sites[site].live;
	driver->model.stretch = ++driver->mark_count;
	driver->model.stretch_peak_bytes = driver->model.live_bytes;
}

static uint32_t stay(void *context, uint32_t node, struct origin *origin)
{
	(void)context, (void)origin;
	return node;
}

/// Every site keeps its number, but all its figures take the way that they take when sites are merged.
static void renumber(struct driver *driver)
{
	enter_events(driver);
	own_peaks_update(driver->accounts);
	sites_renumber(driver->accounts, stay, NULL, (struct renumbering){ 0 });
}

static void drive(struct driver *driver)
{
	start_process(driver, -1);
	for (int step = 0; step < STEPS; step++) {
		int process = pick(driver, driver->process_count), choice = pick(driver, 400);
		if (!driver->actors[process][0].space)
			continue;
		if (choice < 3 && driver->process_count < PROCESSES)
			start_process(driver, choice ? process : -1);
		else if (choice == 3 || choice == 4)
			exit_process(driver, process, choice == 3 || !process);
		else if (choice == 5 && driver->mark_count < MARKS)
			mark(driver);
		else if (choice == 6)
			renumber(driver);
		else
			run_thread(driver, process);
	}
	enter_events(driver);
	for (int process = 0; process < driver->process_count; process++)
		if (driver->actors[process][0].space)
			model_end(&driver->model, &driver->model.processes[process]);
}

#define assert_amount_equal(found, expected) \
	do { \
		assert_int_equal((found).count, (expected).count); \
		assert_int_equal((found).bytes, (expected).bytes); \
	} while (0)

static void check_marks(const struct driver *driver, const struct profile *profile)
{
	int mark = 0;
	for (size_t moment = 0; moment < profile->moments.count; moment++) {
		if (profile->moments.items[moment].kind != MOMENT_MARK)
			continue;
		struct amount live[SITES + 1] = { 0 };
		ARRAY_EACH(cell, &profile->cells)
			if (cell->born < moment && cell->died >= moment)
				amount_add(&live[cell->site], (struct amount){ cell->count, cell->bytes });
		for (int site = 0; site < SITES; site++)
			assert_amount_equal(live[driver->sites[site]],
					    driver->model.sites[site].at_marks[mark]);
		mark++;
	}
	assert_int_equal(mark, driver->mark_count);
}

static struct amount own_peak(const struct profile *profile, struct own_peak key, struct amount sum)
{
	ARRAY_EACH(row, &profile->own_peaks)
		if (row->site == key.site && row->kind == key.kind && row->context == key.context &&
		    row->moment == key.moment)
			amount_add(&sum, row->amount);
	return sum;
}

static void check_own_peaks(const struct driver *driver, const struct profile *profile, int site)
{
	const struct model_site *expected = &driver->model.sites[site];
	const uint32_t row = driver->sites[site];
	const struct amount none = { 0 };
	assert_amount_equal(own_peak(profile, (struct own_peak){ row }, expected->at_peak),
			    expected->at_process_peak);
	for (uint32_t context = 1; driver->has_contexts && context <= CONTEXTS; context++)
		assert_amount_equal(
			own_peak(profile, (struct own_peak){ row, context, 0, OWN_PEAK_CONTEXT }, none),
			expected->at_context_peaks[context]);
	for (uint16_t moment = 0, stretch = 0; driver->mark_count && moment < profile->moments.count;
	     moment++) {
		if (moment && profile->moments.items[moment].kind != MOMENT_MARK)
			continue;
		struct amount found = own_peak(profile, (struct own_peak){ row, 0, moment, OWN_PEAK_STRETCH },
					       stretch ? expected->at_marks[stretch - 1] : none);
		assert_amount_equal(found, expected->at_stretch_peaks[stretch]);
		stretch++;
	}
}

static void check(const struct driver *driver, const struct profile *profile)
{
	const struct model *model = &driver->model;
	assert_int_equal(profile->resources.items[RESOURCE_HEAP].peak_bytes, model->peak_bytes);
	assert_int_equal(profile->run.unknown_free_count, model->unknown_free_count);
	for (int process = 0; process < driver->process_count; process++)
		assert_int_equal(profile->processes.items[process + 1].peak_bytes,
				 model->processes[process].peak_bytes);
	for (int thread = 0; thread < driver->process_count * THREADS; thread++)
		assert_int_equal(profile->threads.items[thread + 1].peak_bytes,
				 model->thread_peak_bytes[thread]);
	uint64_t resize_counts[SITES + 1] = { 0 };
	ARRAY_EACH(resize, &profile->resizes)
		resize_counts[resize->from_site] += resize->count;
	for (int site = 0; site < SITES; site++) {
		const struct site *found = &profile->sites.items[driver->sites[site]];
		const struct model_site *expected = &model->sites[site];
		assert_amount_equal(found->allocated, expected->allocated);
		assert_amount_equal(found->at_peak, expected->at_peak);
		assert_amount_equal(found->unfreed, expected->unfreed);
		assert_int_equal(found->own_peak_bytes, expected->own_peak_bytes);
		assert_int_equal(resize_counts[driver->sites[site]], expected->resize_count);
		check_own_peaks(driver, profile, site);
	}
	check_marks(driver, profile);
}

static struct driver *driver_run(uint64_t seed, enum path path, bool has_contexts, bool has_samples)
{
	struct driver *driver = pages_new(sizeof *driver);
	driver->seed = driver->step_seed = seed;
	driver->has_contexts = has_contexts;
	driver->has_samples = has_samples;
	driver->accounts = accounts_new(1 << 16);
	for (uint32_t parent = 0; parent < CONTEXTS; parent++)
		array_add(&driver->accounts->profile->contexts, { parent });
	batch_init(&driver->batch, driver->accounts);
	driver->batch.is_plain = path == PATH_PLAIN;
	struct thread_pool *pool = thread_pool_new(1 + seed % 4);
	driver->parallel = path == PATH_PARALLEL ? parallel_new(driver->accounts, pool) : NULL;
	drive(driver);
	parallel_free(driver->parallel);
	thread_pool_free(pool);
	return driver;
}

static void driver_free(struct driver *driver)
{
	while (driver->accounts->spaces.count)
		space_free(driver->accounts, driver->accounts->spaces.items[0]);
	accounts_free(driver->accounts);
	for (size_t i = 0; i < LENGTH(driver->sources); i++) {
		array_free(&driver->sources[i].events);
		array_free(&driver->sources[i].late_sites);
	}
	pages_free(driver, sizeof *driver);
}

static void check_path(enum path path)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		struct driver *driver = driver_run(seed, path, path != PATH_PARALLEL && seed % 3, false);
		SCOPED(profile) struct profile *profile = profile_build(driver->accounts, seed % 2);
		check(driver, profile);
		driver_free(driver);
	}
}

TEST(the_plain_path_agrees_with_the_model)
{
	check_path(PATH_PLAIN);
}

TEST(the_fast_path_agrees_with_the_model)
{
	check_path(PATH_FAST);
}

TEST(parallel_steps_agree_with_the_model)
{
	check_path(PATH_PARALLEL);
}

static struct profile *profile_with_samples(uint64_t seed, enum path path)
{
	struct driver *driver = driver_run(seed, path, false, true);
	struct profile *profile = profile_build(driver->accounts, true);
	driver_free(driver);
	return profile;
}

static void assert_tables_equal(const struct table *table, const struct profile *found,
				const struct profile *expected)
{
	struct any_array left = table_rows(table, found), right = table_rows(table, expected);
	assert_int_equal(left.count, right.count);
	for (size_t at = 0; at < left.count * table->row_size; at += table->row_size)
		for (const struct column *column = table->columns; column->name; column++)
			REQUIRE(column_get(column, left.items + at) == column_get(column, right.items + at),
				"%s.%s differs in row %zu\n", table->name, column->name,
				at / table->row_size);
}

/// This covers what the model leaves out: times, lifetimes, the chart and estimates from samples.
TEST(every_path_gives_the_tables_of_the_plain_one)
{
	static const char *const names[] = { "resources", "processes", "threads", "moments",
					     "samples",   "sites",     "cells",   "shapes" };
	for (uint64_t seed = 1; seed <= SEEDS / 3; seed++) {
		SCOPED(profile) struct profile *expected = profile_with_samples(seed, PATH_PLAIN);
		for (enum path path = PATH_FAST; path <= PATH_PARALLEL; path++) {
			SCOPED(profile) struct profile *found = profile_with_samples(seed, path);
			assert_int_equal(found->run.contradiction_count, expected->run.contradiction_count);
			for (size_t i = 0; i < LENGTH(names); i++)
				assert_tables_equal(table_named(names[i]), found, expected);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_plain_path_agrees_with_the_model),
		cmocka_unit_test(the_fast_path_agrees_with_the_model),
		cmocka_unit_test(parallel_steps_agree_with_the_model),
		cmocka_unit_test(every_path_gives_the_tables_of_the_plain_one),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
