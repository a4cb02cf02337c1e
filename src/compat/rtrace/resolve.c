/// `sp-rtrace-resolve`: adds function names and lines to a text trace.
#include "compat/rtrace/resolve.h"

#include "base/memory.h"
#include "base/terminal.h"
#include "compat/rtrace/commands.h"
#include "compat/rtrace/text_writer.h"
#include "compat/rtrace/tool.h"
#include "open/lines.h"
#include "open/rtrace/code.h"
#include "open/rtrace/source.h"

#include <getopt.h>
#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>

static const char help[] =
	"Usage: sp-rtrace-resolve [OPTIONS] < TEXT\n\n"
	"Adds names to the frames of a text trace.\n\n"
	"  -i, --input-file FILE    the trace (default: standard input)\n"
	"  -o, --output-file FILE   the result (default: standard output)\n"
	"  -t, --method bfd|elf     bfd (default) gives files and lines; elf only functions\n"
	"  -m, --mode MODE          multi-pass or single-cache; both give the same\n"
	"  -p, --full-path          keep the folders of source files\n"
	"  -k, --keep-resolved      keep the names that are there\n"
	"  -r, --root DIR           where the traced machine's files are\n"
	"  -q, --quiet              hide warnings\n";

static const struct option long_options[] = {
	{ "input-file", 1, NULL, 'i' }, { "output-file", 1, NULL, 'o' },
	{ "method", 1, NULL, 't' },     { "mode", 1, NULL, 'm' },
	{ "full-path", 0, NULL, 'p' },  { "keep-resolved", 0, NULL, 'k' },
	{ "root", 1, NULL, 'r' },       { "quiet", 0, NULL, 'q' },
	{ "help", 0, NULL, 'h' },       { 0 },
};

/// Fills the trace's tables, and the profile's frames.
static struct error *gather_frames(FILE *in, struct trace *trace, struct frame_index *index)
{
	rewind(in);
	if (getc(in) == BINARY_FIRST_BYTE)
		return error_new("this is a binary trace; sp-rtrace-postproc turns it into text");
	rewind(in);
	SCOPED(source) struct source source = { .file = in, .trace = trace, .is_first_pass = true };
	TRY(error_wrap(text_source_start(&source), "reading the input"));
	for (struct trace_event event; text_source_next(&source, &event);)
		ARRAY_EACH(address, &source.frames)
			frame_index_get(index, *address);

	struct utsname machine;
	const char *arch = trace->header[KEY_ARCH];
	if (arch && !index->root && uname(&machine) == 0 && strcasecmp(arch, machine.machine) != 0)
		return error_new("the trace is from %s, not %s; name that system's files with --root", arch,
				 machine.machine);
	return NULL;
}

/// What follows the frame's address. The caller frees it.
static char *describe(const struct profile *profile, const struct frame *frame,
		      const struct resolve_options *options)
{
	const char *module = profile_text(profile, profile->modules.items[frame->module].path);
	const struct place *place = &profile->places.items[frame->place];
	while (options->only_symbols && place->inlined_into)
		place = &profile->places.items[place->inlined_into];
	const char *function = profile_text(profile, place->function),
		   *file = profile_text(profile, place->file);
	if (!frame->module)
		return string_copy("in ??");
	if (!*function)
		return string_format("from %s", module);
	if (options->only_symbols || !*file)
		return string_format("%s() from %s", function, module);
	return string_format("%s() at %s:%u", function, options->full_paths ? file : basename(file),
			     place->line);
}

static void rewrite(FILE *in, const struct frame_index *index, const struct resolve_options *options,
		    FILE *out)
{
	SCOPED(array) struct buffer room = { 0 };
	SCOPED(array) ARRAY(char *) descriptions = { 0 };
	array_extend(&descriptions, index->profile->frames.count);
	bool has_header = false;
	rewind(in);
	text_write_header(index->trace, out);
	for (const char *line; !ferror(out) && (line = line_read(in, &room));) {
		if (!has_header) {
			has_header = text_is_header(line);
			continue;
		}
		uint64_t address = 0;
		const char *name = text_parse_frame(line, &address);
		uint32_t row = name ? map_get(&index->by_address, address) : 0;
		if (!row || (*name && options->keeps_names)) {
			fprintf(out, "%s\n", line);
			continue;
		}
		if (!descriptions.items[row]) {
			descriptions.items[row] =
				describe(index->profile, &index->profile->frames.items[row], options);
			make_printable(descriptions.items[row]);
		}
		fprintf(out, "\t0x%" PRIx64 " %s\n", address, descriptions.items[row]);
	}
	ARRAY_EACH(description, &descriptions)
		free(*description);
}

struct error *resolve_text(FILE *in, const struct resolve_options *options, FILE *out)
{
	SCOPED(trace) struct trace trace = { 0 };
	SCOPED(profile) struct profile *profile = profile_new();
	SCOPED(frame_index) struct frame_index index = { &trace, profile, options->root };
	TRY(gather_frames(in, &trace, &index));
	ARRAY_EACH(note, &profile->notes)
		if (note->text)
			tool_warn("%s", profile_text(profile, note->text));
	frame_index_resolve(&index);
	trace.filters |= FILTER_RESOLVE;
	rewrite(in, &index, options, out);
	return stream_check(out, "the output");
}

static struct error *choose(const char *what, const char *first, const char *second, bool *is_second)
{
	*is_second = strcasecmp(optarg, second) == 0;
	if (!*is_second && strcasecmp(optarg, first) != 0)
		return error_new("'%s' is not a %s; choose %s or %s", optarg, what, first, second);
	return NULL;
}

static struct error *resolve(int argc, char **argv)
{
	struct resolve_options options = { 0 };
	const char *input = NULL, *output = NULL;
	bool is_single_cache = false, has_mode = false;
	for (int letter; (letter = getopt_long(argc, argv, ":i:o:t:m:pkr:qh", long_options, NULL)) != -1;) {
		switch (letter) {
		case 'i':
			input = optarg;
			break;
		case 'o':
			output = optarg;
			break;
		case 't':
			TRY(choose("method", "bfd", "elf", &options.only_symbols));
			break;
		case 'm':
			TRY(choose("mode", "multi-pass", "single-cache", &is_single_cache));
			has_mode = true;
			break;
		case 'p':
			options.full_paths = true;
			break;
		case 'k':
			options.keeps_names = true;
			break;
		case 'r':
			options.root = optarg;
			break;
		case 'q':
			tool_be_quiet();
			break;
		case 'h':
			return tool_help(help);
		default:
			return tool_bad_option(letter, argv);
		}
	}
	if (optind < argc)
		return error_new("'%s' is not an option; name a trace with -i", argv[optind]);
	if (has_mode)
		tool_warn_idle('m', "both modes give the same");
	if (options.root)
		TRY(folder_check("--root", options.root));
	SCOPED(file) FILE *in = NULL;
	SCOPED(file) FILE *out = NULL;
	TRY(input_open(input, &in));
	TRY(output_open(output, input, &out));
	return resolve_text(in, &options, out);
}

int rtrace_resolve_main(int argc, char **argv)
{
	return tool_finish(resolve(argc, argv));
}
