/// `heaptally ctl`: steers a recording from outside.
#include "base/memory.h"
#include "base/terminal.h"
#include "cli/command.h"
#include "launch/steer.h"
#include "record/options.h"

#include <string.h>

static const char *const verbs[] = {
	[STEER_START] = "start",       [STEER_STOP] = "stop",     [STEER_MARK] = "mark",
	[STEER_SNAPSHOT] = "snapshot", [STEER_STATUS] = "status", NULL
};

static struct error *parse_verb(const char *text, const char *name, enum steering_verb *out)
{
	enum steering_verb verb = STEER_START;
	while (verbs[verb] && strcmp(verbs[verb], text) != 0)
		verb++;
	SCOPED(memory) char *choices = option_choices_text(verbs);
	if (!verbs[verb])
		return error_new("'%s' is not an action; choose %s", text, choices);
	if (verb == STEER_MARK && (!name || !*name))
		return error_new("a mark needs a name: heaptally ctl PID mark NAME");
	if (name && verb != STEER_MARK && verb != STEER_SNAPSHOT)
		return error_new("%s takes no name", text);
	*out = verb;
	return NULL;
}

static struct error *steer(struct invocation *call)
{
	const char *name = call->operands[2];
	int32_t pid = 0;
	enum steering_verb verb = STEER_STATUS;
	struct address address;
	struct steering_answer answer;
	SCOPED(fd) int connection = -1;
	SCOPED(fd) int unused = -1;
	TRY(parse_pid(call->operands[0], &pid));
	TRY(parse_verb(call->operands[1], name, &verb));
	TRY(steer_find(pid, &address));
	TRY(steer_send(&address, verb, name, &connection));
	TRY(steer_receive(connection, &answer, &unused));

	make_printable(answer.text);
	if (verb == STEER_SNAPSHOT)
		puts(answer.text);
	else if (verb == STEER_STATUS)
		printf("%s %s\n", answer.was_recording ? "recording" : "paused", answer.text);
	else if (verb != STEER_MARK && answer.was_recording == (verb == STEER_START))
		terminal_say("it was %s already", answer.was_recording ? "recording" : "paused");
	return NULL;
}

const struct command ctl_command = {
	.name = "ctl",
	.summary = "Steer a running recording: start, stop, mark or snapshot",
	.operands = "PID ACTION [NAME]",
	.description = "PID is any process of the recording, or the `heaptally run` or `attach` that makes "
		       "it. The action "
		       "applies to the whole recording, and is in force when the command returns.\n\n"
		       " start            record allocations\n"
		       " stop             pause; frees of recorded blocks still count\n"
		       " mark NAME        name this moment, for --at, --from and --to\n"
		       " snapshot [NAME]  the same, and save the profile so far; prints its path\n"
		       " status           print `recording` or `paused`, and the profile's path",
	.examples = "heaptally ctl 4120 mark before\n"
		    "heaptally report \"$(heaptally ctl 4120 snapshot after)\" --from before --to after\n",
	.min_operands = 2,
	.max_operands = 3,
	.run = steer,
};
