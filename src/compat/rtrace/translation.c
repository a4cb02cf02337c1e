/// Translates the events of heaptally's log into those of sp-rtrace.
#include "compat/rtrace/translation.h"

#include "base/memory.h"
#include "compat/rtrace/library/marks.h"
#include "open/rtrace/code.h"

#include <string.h>

#define FIRST_PLACE UINT64_C(0x700000000000)
#define PLACE_BYTES (UINT64_C(1) << 32)

/// What sp-rtrace calls the parts of a resource's events that our log does not name.
struct resource_style {
	const char *name, *description;
	const char *release; ///< NULL if a trace has no frees of it.
	const char *argument;
	const char *text_prefix; ///< Is left out of the argument.
	bool only_frees, is_counted;
};

static const struct resource_style styles[] = {
	{ "memory", "memory allocation in bytes", "free" },
	{ "fd", "file descriptor", "close", "path" },
	{ "fp", "file pointer", "fclose", "path" },
	{ "segment", "shared memory segment", "shmctl", "key", "key ", .is_counted = true },
	{ "address", "shared memory attachments", "shmdt", "shmid", "segment " },
	{ "control", "shared memory segment control operation", "shmctl", "cmd", .only_frees = true },
	{ "pshmmap", "posix shared memory mapping", "munmap", "name", "/dev/shm" },
	{ "fshmmap", "file mapping", "munmap", "name" },
	{ "shmmap", "generic memory mapping", "munmap", "name" },
	{ "pshmobj", "posix shared memory object", "shm_unlink", "name", "/dev/shm" },
	{ "pshmfd", "opened posix shared memory object", "close", "name", "/dev/shm" },
	{ "memtransfer", "memory transfer operations in bytes" },
	{ "gobject", "GObject instance", "g_type_free_instance", "type", .is_counted = true },
	{ "qobject", "QObject instance", "QObject::~QObject", "type" },
};
static const struct resource_style other_style = { .release = "release", .argument = "text" };

static void add_resources(struct translation *translation)
{
	const struct profile *profile = translation->profile;
	ARRAY_EACH(resource, &profile->resources) {
		const char *name = profile_text(profile, resource->name);
		const struct resource_style *style = &other_style;
		for (size_t i = 0; i < LENGTH(styles); i++)
			style = strcmp(styles[i].name, name) == 0 ? &styles[i] : style;
		size_t count = translation->tables.resources.count;
		if ((resource == profile->resources.items && !translation->options->has_heap) ||
		    resource->is_unlisted || count == TRACE_MAX_BITS)
			style = NULL;
		array_add(&translation->styles, style);
		if (style)
			trace_add_resource(&translation->tables,
					   (struct trace_resource){
						   UINT32_C(1) << count, name,
						   style->name ? style->description
							       : profile_text(profile, resource->description),
						   style->is_counted });
	}
}

static void add_modules(struct translation *translation)
{
	const struct text_list *names = &translation->options->modules;
	array_add(&translation->tables.modules, { 0, 1, 0, "main" });
	for (size_t i = 0; i < LESSER(names->count, TRACE_MAX_BITS); i++)
		array_add(&translation->tables.modules,
			  { UINT32_C(1) << i, 1, 0, basename(names->items[i]) });
}

/// A name that sp_context_create() did not announce gets the lowest bit that is free, if there is one.
static uint32_t context_bit(struct trace *tables, const char *name, uint32_t wanted)
{
	uint32_t taken = 0;
	ARRAY_EACH(context, &tables->contexts) {
		if (strcmp(context->name, name) == 0)
			return context->bit;
		taken |= context->bit;
	}
	uint32_t bit = wanted && !(wanted & taken) ? wanted : ~taken & (taken + 1);
	if (bit)
		trace_add_context(tables, bit, name);
	return bit;
}

static void read_mark(struct translation *translation, const char *name)
{
	if (!name || strncmp(name, CONTEXT_MARK_PREFIX, strlen(CONTEXT_MARK_PREFIX)) != 0)
		return;
	char *end = NULL;
	uint32_t bit = (uint32_t)strtoul(name + strlen(CONTEXT_MARK_PREFIX), &end, 16);
	if (*end == ' ')
		context_bit(&translation->tables, end + 1, bit);
}

bool translation_is_on(const struct log_event *event, bool was_on)
{
	if (event->kind != LOG_MARK || !event->text)
		return was_on;
	return strcmp(event->text, was_on ? PAUSE_MARK : RESUME_MARK) == 0 ? !was_on : was_on;
}

void translation_prepare(struct translation *translation)
{
	const struct profile *profile = translation->profile = log_reader_tables(translation->log);
	SCOPED(memory) uint64_t *last_resize = NEW_ARRAY(uint64_t, profile->threads.count);
	bool is_on = translation->options->starts_on;
	struct log_event event;
	for (uint64_t position = 0; log_reader_next(translation->log, &event); position++) {
		if (event.kind == LOG_RELEASE && event.is_resize)
			last_resize[event.thread] = position;
		else if (event.kind == LOG_RESTORE)
			map_put(&translation->failed_resizes, last_resize[event.thread], 1);
		else if (event.kind == LOG_MARK)
			read_mark(translation, event.text);
		translation->closed_period_count += is_on && !translation_is_on(&event, is_on);
		is_on = translation_is_on(&event, is_on);
	}
	log_reader_rewind(translation->log);

	add_modules(translation);
	add_resources(translation);
	array_extend(&translation->modules, profile->modules.count);
	array_add(&translation->masks, 0);
	ROWS_EACH(context, &profile->contexts)
		array_add(&translation->masks,
			  translation->masks.items[context->parent] |
				  context_bit(&translation->tables, profile_text(profile, context->name), 0));
}

static const struct placed_module *place(struct translation *translation, uint32_t row)
{
	struct placed_module *module = &translation->modules.items[row];
	if (!row || module->mapping.path)
		return module;
	const char *path = profile_text(translation->profile, translation->profile->modules.items[row].path);
	struct code_segment segment = { .end = PLACE_BYTES };
	code_segment_find(path, &segment);
	module->bias = segment.is_fixed ? 0 : FIRST_PLACE + row * PLACE_BYTES;
	module->mapping =
		(struct trace_mapping){ module->bias + segment.start, module->bias + segment.end, path };
	return module;
}

/// Moves `*node` outwards past its next native frame, and gives that. NULL at the root.
static const struct frame *next_frame(const struct profile *profile, uint32_t *node)
{
	while (*node) {
		const struct frame *frame = &profile->frames.items[profile->nodes.items[*node].frame];
		*node = profile->nodes.items[*node].parent;
		if (frame->kind == FRAME_NATIVE)
			return frame;
	}
	return NULL;
}

void translation_each_module(struct translation *translation, uint32_t node,
			     void (*visit)(uint32_t module, const struct trace_mapping *mapping,
					   void *context),
			     void *context)
{
	for (const struct frame *frame; (frame = next_frame(translation->profile, &node));)
		if (frame->module)
			visit(frame->module, &place(translation, frame->module)->mapping, context);
}

static void add_frames(struct translation *translation, uint32_t node, struct trace_event *out)
{
	const struct translation_options *options = translation->options;
	bool is_monitored = !options->monitored_sizes.count;
	ARRAY_EACH(size, &options->monitored_sizes)
		is_monitored |= *size == out->size;
	for (const struct frame *frame; is_monitored && out->frame_count < options->depth &&
					(frame = next_frame(translation->profile, &node));)
		translation->frames[out->frame_count++] =
			place(translation, frame->module)->bias + frame->address + 1;
}

static void add_argument(struct buffer *arguments, const char *name, const char *value, size_t length)
{
	buffer_add(arguments, name, strlen(name));
	buffer_add(arguments, " = ", 3);
	for (size_t i = 0; i < length; i++)
		array_add(arguments, value[i] == '\n' || value[i] == '\r' ? '?' : (uint8_t)value[i]);
	array_add(arguments, '\n');
}

/// A descriptor's text is such as `/etc/passwd (read)`.
static const char *describe(struct translation *translation, const struct resource_style *style,
			    const char *text)
{
	if (!text || !*text || !style->argument)
		return "";
	if (style->text_prefix && strncmp(text, style->text_prefix, strlen(style->text_prefix)) == 0)
		text += strlen(style->text_prefix);
	bool is_segment = strcmp(style->argument, "shmid") == 0;
	SCOPED(memory) char *number = is_segment ? string_format("0x%llx", strtoull(text, NULL, 10)) : NULL;
	text = number ? number : text;
	struct buffer *arguments = &translation->arguments;
	const char *end = strchr(text, '\0'), *open = strrchr(text, '(');
	bool has_flags = strcmp(style->argument, "path") == 0 && open && open > text && end[-1] == ')';
	arguments->count = 0;
	add_argument(arguments, style->argument, text, (size_t)((has_flags ? open - 1 : end) - text));
	if (has_flags)
		add_argument(arguments, "flags", open + 1, (size_t)(end - open) - 2);
	array_add(arguments, 0);
	return (const char *)arguments->items;
}

/// sp-rtrace counts a stream once, without the descriptor that was opened for it.
static bool is_under_stream(struct translation *translation, const struct log_event *event)
{
	static const char *const openers[] = { "fopen", "freopen", "popen", "tmpfile", "setmntent" };
	const struct profile *profile = translation->profile;
	uint64_t key = (uint64_t)event->process << 32 | (uint32_t)event->id;
	bool was_hidden = map_get(&translation->stream_descriptors, key);
	if (was_hidden)
		map_remove(&translation->stream_descriptors, key);
	if (event->kind == LOG_RELEASE)
		return was_hidden;
	const char *entry = profile_text(profile, profile->sites.items[event->site].entry);
	for (size_t i = 0; i < LENGTH(openers); i++) {
		if (strncmp(entry, openers[i], strlen(openers[i])) == 0) {
			map_put(&translation->stream_descriptors, key, 1);
			return true;
		}
	}
	return false;
}

/// The trace lacks the resources that have no style.
static uint32_t resource_number(const struct translation *translation, uint32_t resource)
{
	uint32_t number = 0;
	for (uint32_t row = 0; row < resource; row++)
		number += translation->styles.items[row] != NULL;
	return number;
}

bool translation_convert(struct translation *translation, const struct log_event *event, uint64_t position,
			 struct trace_event *out)
{
	const struct translation_options *options = translation->options;
	const struct profile *profile = translation->profile;
	const struct resource_style *style = translation->styles.items[event->resource];
	if (!style || (event->kind != LOG_ALLOCATE && event->kind != LOG_RELEASE))
		return false;
	if (style->name && strcmp(style->name, "fd") == 0 && is_under_stream(translation, event))
		return false;
	bool is_release = event->kind == LOG_RELEASE;
	if (is_release &&
	    (!style->release || style->only_frees || map_get(&translation->failed_resizes, position)))
		return false;

	*out = (struct trace_event){
		.id = event->id,
		.resource = resource_number(translation, event->resource),
		.context = translation->masks.items[event->context],
		.is_free = is_release || style->only_frees,
		.frames = translation->frames,
		.function = !is_release ? profile_text(profile, profile->sites.items[event->site].entry)
			    : event->is_resize ? "realloc"
					       : style->release,
		.arguments = describe(translation, style, event->text),
		.names = "",
	};
	if (strncmp(out->function, "mmap (", strlen("mmap (")) == 0)
		out->function = "mmap"; // The resource tells the kind.
	if (!out->is_free)
		out->size = profile->resources.items[event->resource].sized ? event->size : 1;
	if (options->has_timestamps)
		out->time_ms =
			GREATER((uint32_t)((options->started_ns / 1000 + event->time_us) / 1000 % DAY_MS), 1);
	add_frames(translation, event->node, out);
	return true;
}

void drop_translation(struct translation *translation)
{
	drop_trace(&translation->tables);
	array_free(&translation->styles);
	array_free(&translation->masks);
	array_free(&translation->modules);
	array_free(&translation->arguments);
	map_free(&translation->failed_resizes);
	map_free(&translation->stream_descriptors);
}
