#include "unit.h"

#include "base/array.h"
#include "base/file.h"
#include "base/memory.h"
#include "cli/command.h"
#include "record/run.h"
#include "scratch.h"

#include <fcntl.h>
#include <inttypes.h>

struct shared_settings {
	struct text_list names;
	int colour;
};

struct probe_settings {
	bool quiet;
	const char *output;
	uint64_t bytes;
	struct shared_settings shared;
};

static const char *const colours[] = { "red", "blue", NULL };
static const struct option_spec own_options[] = {
	{ "quiet", 'q', .help = "hush", .offset = offsetof(struct probe_settings, quiet) },
	{ "output", 'o', "FILE", "where", OPTION_TEXT, offsetof(struct probe_settings, output) },
	{ "sample-size", 0, NULL, "how much", OPTION_SIZE, offsetof(struct probe_settings, bytes),
	  .implied = "1K" },
	{ 0 },
};
static const struct option_spec shared_options[] = {
	{ "name", 0, NULL, "who", OPTION_LIST, offsetof(struct shared_settings, names) },
	{ "colour", 0, NULL, "which", OPTION_CHOICE, offsetof(struct shared_settings, colour), colours },
	{ 0 },
};
static const struct option_group own_group = { NULL, own_options },
				 shared_group = { "Shared", shared_options };
static const struct option_use groups[] = {
	{ &own_group, 0 },
	{ &shared_group, offsetof(struct probe_settings, shared) },
	{ 0 },
};

static struct error *print_settings(struct invocation *call)
{
	const struct probe_settings *settings = call->settings;
	printf("%s %s%s %" PRIu64 " %s", settings->quiet ? "quiet" : "loud", settings->output,
	       invocation_given(call, "output") ? "!" : "", settings->bytes,
	       colours[settings->shared.colour]);
	ARRAY_EACH(name, &settings->shared.names)
		printf(" +%s", *name);
	for (char **operand = call->operands; *operand; operand++)
		printf(" <%s>", *operand);
	return NULL;
}

static const struct command probe = {
	.name = "probe",
	.summary = "Print the settings",
	.groups = groups,
	.settings_size = sizeof(struct probe_settings),
	.defaults = &(const struct probe_settings){ .output = "default" },
	.max_operands = ANY_OPERANDS,
	.configurable = true,
	.run = print_settings,
};

/// Calls `command` with the words of `line`, and returns all that it printed.
static char *output_of(const struct command *command, const char *line, int wanted_status)
{
	SCOPED(memory) char *words = string_copy(line);
	char *arguments[16] = { strtok(words, " ") };
	for (size_t i = 0; arguments[i]; i++)
		arguments[i + 1] = strtok(NULL, " ");

	fflush(stdout);
	SCOPED(fd) int out = dup(STDOUT_FILENO), err = dup(STDERR_FILENO);
	SCOPED(fd) int log = open("log", O_WRONLY | O_CREAT | O_TRUNC, 0600);
	dup2(log, STDOUT_FILENO);
	dup2(log, STDERR_FILENO);
	int status = command_call(command, arguments);
	dup2(out, STDOUT_FILENO);
	dup2(err, STDERR_FILENO);

	char *text = NULL;
	assert_ok(file_read("log", 10000, &text, NULL));
	REQUIRE(status == wanted_status, "'%s' gave status %d and '%s'\n", line, status, text);
	return text;
}

static void assert_parsed(const char *line, const char *wanted)
{
	SCOPED(memory) char *text = output_of(&probe, line, 0);
	assert_string_equal(text, wanted);
}

static void assert_refused(const char *line, const char *reason)
{
	SCOPED(memory) char *text = output_of(&probe, line, STATUS_BAD_INPUT);
	assert_contains(text, reason);
}

static void write_config(const char *text)
{
	SCOPED(file) FILE *file = fopen("a.ini", "w");
	fputs(text, file);
}

TEST(options_take_the_usual_forms)
{
	assert_parsed("", "loud default 0 red");
	assert_parsed("a -qo x b --name=1 --colour BLUE --name 2", "quiet x! 0 blue +1 +2 <a> <b>");
	assert_parsed("-ox -q --no-quiet --output=y=z", "loud y=z! 0 red");
	assert_parsed("--sample-size 2K", "loud default 1024 red <2K>");
	assert_parsed("--sample-size=2K -o - - -- -q --", "loud -! 2048 red <-> <-q> <-->");
}

TEST(mistakes_are_explained)
{
	assert_refused("--ouptut x", "no option --ouptut; did you mean --output?");
	assert_refused("-output x", "write --output with two dashes");
	assert_refused("-z", "no option -z");
	assert_refused("-o", "-o needs a value");
	assert_refused("--no-output", "no option --no-output");
	assert_refused("--sample-size=lots", "--sample-size: 'lots' is not a size");
	assert_refused("--colour green", "choose red or blue");
}

TEST(a_runner_leaves_its_programs_options_alone)
{
	struct command runner = probe;
	runner.stops_at_operand = true;
	runner.failure_status = STATUS_RUN_FAILED;
	SCOPED(memory) char *text = output_of(&runner, "-q ls -o --help --", 0);
	assert_string_equal(text, "quiet default 0 red <ls> <-o> <--help> <-->");
	free(output_of(&runner, "--bad ls", STATUS_RUN_FAILED));
}

TEST(help_lists_every_group)
{
	SCOPED(memory) char *text = output_of(&probe, "--help --bad", 0);
	assert_contains(text, "-o, --output FILE");
	assert_contains(text, "Shared:\n      --name TEXT");
	assert_contains(text, "which: red or blue");
}

TEST(arguments_beat_the_environment_which_beats_the_file)
{
	write_config("Output = file\nname = 1\nname = 2\n[help]\nother = 1\n[Probe]\nSAMPLE_SIZE = 1 MiB\n");
	assert_parsed("--config a.ini", "loud file! 1048576 red +1 +2");
	setenv("HEAPTALLY_CONFIG", "a.ini", 1);
	setenv("HEAPTALLY_OUTPUT", "variable", 1);
	setenv("HEAPTALLY_NAME", "3,4\n5", 1);
	setenv("HEAPTALLY_QUIET", "yes", 1);
	setenv("HEAPTALLY_SAMPLE_SIZE", "", 1);
	assert_parsed("", "quiet variable! 1048576 red +3,4 +5");
	assert_parsed("-o word --name 6 --no-quiet", "loud word! 1048576 red +6");
	setenv("HEAPTALLY_QUIET", "perhaps", 1);
	assert_refused("", "HEAPTALLY_QUIET: 'perhaps' is neither");
	clearenv();
}

TEST(mistakes_in_the_file_name_their_line)
{
	assert_refused("--config absent.ini", "cannot open absent.ini");
	write_config("\ncolor = red\n");
	assert_refused("--config a.ini", "a.ini:2: 'color' is not a setting; did you mean 'colour'?");
	write_config("\n\nsample-size = big\n");
	assert_refused("--config a.ini", "a.ini:3: sample-size: 'big' is not a size");
	write_config("[porbe]\nquiet = 1\n");
	assert_refused("--config a.ini", "[porbe] is not a known section");
}

TEST(no_command_has_two_options_of_one_name_or_letter)
{
	for (const struct command *const *command = commands; *command; command++) {
		bool taken[128] = { 0 };
		for (struct option_place place = { 0 }; options_next((*command)->groups, &place);) {
			const struct option_spec *spec = place.spec;
			assert_ptr_equal(options_find((*command)->groups, spec->name).spec, spec);
			assert_false(spec->letter && taken[(int)spec->letter]);
			taken[(int)spec->letter] = true;
			assert_true(spec->help || spec->hidden);
			assert_true(place.use->offset + spec->offset <= (*command)->settings_size);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(options_take_the_usual_forms),
		cmocka_unit_test(mistakes_are_explained),
		cmocka_unit_test(a_runner_leaves_its_programs_options_alone),
		cmocka_unit_test(help_lists_every_group),
		cmocka_unit_test(arguments_beat_the_environment_which_beats_the_file),
		cmocka_unit_test(mistakes_in_the_file_name_their_line),
		cmocka_unit_test(no_command_has_two_options_of_one_name_or_letter),
	};
	return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
