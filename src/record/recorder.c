/// Defines the options of the commands that record, and starts the collector's process.
#include "record/recorder.h"

#include "base/descriptors.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/units.h"
#include "measure/cgroup.h"
#include "open/suppression_files.h"
#include "profile/redact.h"
#include "profile/validate.h"
#include "record/memory_limit.h"
#include "record/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define FIELD(name) offsetof(struct recorder_settings, name)

enum {
	MAX_ANSWER_BYTES = 4096
};

static const struct option_spec options[] = {
	{ "output", 'o', "FILE",
	  "where the profile goes (default: PROGRAM.PID.tally); %p is the process id, %h the host, and %r "
	  "the MPI rank, which gives each rank a profile of its own",
	  OPTION_TEXT, FIELD(output), .file = FILE_WRITTEN },
	{ "literal-output", .help = "take -o as it is, also under an MPI launcher", .kind = OPTION_FLAG,
	  .offset = FIELD(literal_output), .hidden = true },
	{ "quiet", 'q', NULL, "print nothing unless something failed", OPTION_FLAG, FIELD(quiet) },
	{ "track", 0, "LIST",
	  "what to record, such as memory,file; --track list shows the choices (default: memory)",
	  OPTION_CUSTOM, FIELD(recording.tracking), .parse = tracking_parse },
	{ "wrap", 0, "TYPE:SYMBOL",
	  "record a function of the program or a library as an allocator; TYPE is the C function that it "
	  "resembles, such as malloc or free",
	  OPTION_LIST, FIELD(recording.wraps.functions) },
	{ "wrap-prefix", 0, "PREFIX", "wrap PREFIXmalloc, PREFIXfree and the rest of that family",
	  OPTION_LIST, FIELD(recording.wraps.prefixes) },
	{ "leaks", 0, NULL,
	  "at each process's end and at snapshots, find the blocks that no pointer leads to", OPTION_FLAG,
	  FIELD(recording.leaks) },
	{ "holders", 0, NULL,
	  "near each process's peak, at its end and at snapshots, find the types of its blocks and the "
	  "variables that keep them alive",
	  OPTION_FLAG, FIELD(recording.holders) },
	SUPPRESSION_OPTIONS(FIELD(suppressions)),
	{ "access", 0, NULL,
	  "count the bytes read and written in each block, by code that was built with the flags of "
	  "'heaptally access-flags'",
	  OPTION_FLAG, FIELD(recording.access) },
	{ "sample", 0, "BYTES",
	  "record one block per so many bytes on average, at almost no cost, and give estimates; 512K suits "
	  "most programs",
	  OPTION_SIZE, FIELD(recording.sample_bytes) },
	{ "seed", 0, NULL, "make --sample choose the same blocks in every run of a deterministic program",
	  OPTION_COUNT, FIELD(recording.seed) },
	{ "runtimes", 0, "LIST",
	  "the language runtimes to look into: auto (the default), none, or some of python, r, julia and jit",
	  OPTION_CUSTOM, FIELD(recording.runtimes_off), .parse = parse_runtimes },
	{ "python-domains", 0, "LIST",
	  "the allocators of Python to record: all (the default), none, or some of raw, mem and object",
	  OPTION_CUSTOM, FIELD(recording.runtimes_off), .parse = parse_python_domains },
	{ "python-stacks", 0, "auto|full",
	  "full keeps the interpreter's C frames and the insides of imports for every block; auto (the "
	  "default) "
	  "leaves them out for small blocks once there are very many stacks",
	  OPTION_CUSTOM, FIELD(recording.runtimes_off), .parse = parse_python_stacks },
	{ "max-stacks", 0, NULL,
	  "past this many distinct stacks, merge the smallest into their callers (default: 2,097,152)",
	  OPTION_COUNT, FIELD(recording.max_stacks) },
	{ "max-processes", 0, NULL,
	  "past this many processes, or four times as many threads, merge the smallest that have ended "
	  "(default: 8,192)",
	  OPTION_COUNT, FIELD(recording.max_processes) },
	{ "collector-threads", 0, NULL,
	  "how many threads share the events of a program that allocates on many cores "
	  "(default: one for every four cores, at most 16)",
	  OPTION_COUNT, FIELD(recording.thread_count) },
	{ 0 },
};

const struct option_group recorder_options = { .options = options };

struct error *recorder_choose_output(const struct recorder_settings *settings,
				     const struct output_owner *owner, const char *program, pid_t pid,
				     struct file_uses *files, char **path)
{
	SCOPED(memory)
	char *chosen = !settings->output          ? output_default_name(program, owner, pid)
		       : settings->literal_output ? string_copy(settings->output)
						  : output_name(settings->output, owner, pid);
	if (!*chosen)
		return error_new("-o needs a file name");
	TRY(file_check_writable(chosen));
	TRY(file_uses_write(files, "-o", chosen));
	const struct steering_options *steering = &settings->recording.steering;
	SCOPED(memory) char *log = steering_log_path(steering, chosen);
	if (log && !steering->log_path && file_is_stream(chosen))
		return error_new("the log cannot go beside %s; choose its place with --log-file", chosen);
	TRY(file_uses_write(files, steering->log_path ? "--log-file" : "--log", log));
	*path = TAKE(chosen);
	return NULL;
}

/// Takes the collector out of the program's way: out of its process group, and off its pipes.
static void step_aside(const struct endpoint *endpoint, const struct collector_options *plan,
		       bool needs_stderr)
{
	setsid();
	prctl(PR_SET_NAME, "heaptally-coll");
	const struct rank_server_options *rank_server = rank_server_of(plan);
	const char *log = plan->recording.steering.log_path;
	const int kept[] = { plan->owner_fd,
			     plan->final_path ? file_descriptor_named(plan->final_path) : -1,
			     log ? file_descriptor_named(log) : -1,
			     endpoint->memory_fd,
			     endpoint->listeners[0],
			     endpoint->listeners[1],
			     rank_server ? rank_server->listener : -1,
			     rank_server ? rank_server->name_lock : -1 };
	descriptors_close_others(kept, LENGTH(kept));
	descriptor_silence(STDIN_FILENO);
	descriptor_silence(STDOUT_FILENO);
	if (!needs_stderr)
		descriptor_silence(STDERR_FILENO);

	// A job's scheduler signals every process. The collector ends when the program has.
	static const int ignored[] = { SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ };
	for (size_t i = 0; i < LENGTH(ignored); i++)
		signal(ignored[i], SIG_IGN);
	struct rlimit files;
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
}

struct namer {
	struct naming *naming;
	struct profile *rules; ///< Holds the suppressions, which every saved profile gets.
	struct pprof_series *series; ///< May be NULL.
	const struct delivery *delivery;
	size_t delivered_snapshots;
	bool redacts, shows_progress;
};

/// Takes the profile.
static void add_to_series(const struct namer *namer, struct profile *profile)
{
	if (namer->redacts)
		profile_redact(profile);
	pprof_series_add(namer->series, profile);
}

/// Passes on the last profile, and those with a new snapshot.
static void deliver(struct namer *namer, const struct profile *profile, bool is_final)
{
	const struct delivery *delivery = namer->delivery;
	size_t snapshots = 0;
	ARRAY_EACH(moment, &profile->moments)
		snapshots += moment->kind == MOMENT_SNAPSHOT;
	if (!is_final && snapshots <= namer->delivered_snapshots)
		return;
	namer->delivered_snapshots = snapshots;
	struct profile *copy = profile_copy(profile);
	profile_validate(copy);
	if (!delivery->write(copy, is_final, delivery->context) && delivery->has_failed)
		*delivery->has_failed = true;
}

static void conclude(void *context)
{
	const struct delivery *delivery = ((const struct namer *)context)->delivery;
	if (delivery->conclude && !delivery->conclude(delivery->context) && delivery->has_failed)
		*delivery->has_failed = true;
}

static void name_frames(struct profile *profile, bool is_final, void *context)
{
	struct namer *namer = context;
	suppressions_copy(namer->rules, profile);
	naming_resolve(namer->naming, profile, is_final && namer->shows_progress);
	if (namer->series && is_final)
		add_to_series(namer, profile_copy(profile));
	if (namer->series)
		pprof_series_confess(namer->series, profile);
	if (namer->redacts)
		profile_redact(profile);
	if (namer->delivery->write)
		deliver(namer, profile, is_final);
}

static void publish(struct profile *profile, void *context)
{
	const struct namer *namer = context;
	naming_resolve(namer->naming, profile, false);
	add_to_series(namer, profile);
}

/// An empty text means success.
static void answer(int fd, const struct error *err)
{
	const char *text = err ? error_text(err) : "";
	send(fd, text, strnlen(text, MAX_ANSWER_BYTES - 2) + 1, MSG_NOSIGNAL);
}

/// Ends without freeing: for a large recording that would keep the user waiting.
static _Noreturn void become_collector(const struct recorder_settings *settings,
				       const struct endpoint *endpoint, struct collector_options plan,
				       struct profile *rules)
{
	struct namer namer = { .rules = rules,
			       .delivery = &settings->delivery,
			       .redacts = settings->recording.steering.redact,
			       .shows_progress = !settings->quiet && !plan.job && isatty(STDERR_FILENO) };
	step_aside(endpoint, &plan, namer.shows_progress || settings->delivery.needs_stderr);
	plan.name_frames = name_frames;
	plan.context = &namer;
	plan.conclude = conclude;

	struct collector *collector = NULL;
	struct error *err = memory_limit_adapt(&plan.recording);
	err = err ? err : naming_new(&settings->naming, &namer.naming);
	err = err ? err : pprof_series_new(&settings->pprof, &namer.series);
	plan.debug_dirs = err ? NULL : naming_debug_dirs(namer.naming);
	plan.publish = publish;
	plan.publish_period_ns = namer.series ? pprof_series_period_ns(namer.series) : 0;
	err = err ? err : collector_new(endpoint, &plan, &collector);
	err = err || !settings->pages ? err : pages_start(collector, plan.root_pid, settings->keep_aslr);
	answer(plan.owner_fd, err);
	if (err)
		_exit(1);
	err = collector_run(collector);
	if (plan.is_attached) // The process keeps them mapped, and `attach` may have been killed.
		endpoint_empty_rings(endpoint);
	if (!rank_server_of(&plan))
		answer(plan.owner_fd, err);
	_exit(err != NULL);
}

static struct cgroup own_cgroup(void)
{
	struct cgroup cgroup = { 0 };
	cgroup_follow(&cgroup, getpid());
	return cgroup;
}

static struct error *explain_death(const struct recorder *recorder)
{
	SCOPED(cgroup) struct cgroup cgroup = own_cgroup();
	if (cgroup.limit_bytes && cgroup.first_kill_count > recorder->first_oom_kill_count)
		return error_new("the collector died, and the kernel has killed processes because the cgroup "
				 "reached its memory limit of %s; `heaptally report` on the last checkpoint, "
				 "if there is one, shows what used that limit",
				 format_size(cgroup.limit_bytes).text);
	return error_new("the collector died%s; its last checkpoint, if it had made one, is still there",
			 memory_limit_is_hard() ? ", perhaps of the limit on memory (ulimit -v or -d)" : "");
}

static struct error *await_answer(const struct recorder *recorder)
{
	char text[MAX_ANSWER_BYTES] = "";
	if (TEMP_FAILURE_RETRY(recv(recorder->fd, text, sizeof text - 1, 0)) <= 0)
		return explain_death(recorder);
	return *text ? error_new("%s", text) : NULL;
}

struct error *recorder_start(const struct recorder_settings *settings, const struct endpoint *endpoint,
			     struct collector_options plan, struct recorder *out)
{
	TRY(recording_options_check(&settings->recording));
	if (settings->pprof.folder && settings->recording.tracking.ignores_heap)
		return error_new("--pprof-dir writes profiles of the heap, so --track must name memory");
	SCOPED(profile) struct profile *rules = profile_new();
	TRY(suppression_files_load(&settings->suppressions, rules));
	SCOPED(held_stream) struct held_stream output = { -1 }, log = { -1 };
	TRY(held_stream_open(plan.output_path, &output));
	TRY(held_stream_open(settings->recording.steering.log_path, &log));
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return error_from_errno(errno, "cannot make a socket");
	SCOPED(fd) int ours = ends[0];
	SCOPED(memory) char *directory = getcwd(NULL, 0);
	plan.recording = settings->recording;
	if (log.fd >= 0)
		plan.recording.steering.log_path = log.path;
	if (output.fd >= 0) { // A reader would take the first checkpoint for the profile.
		plan.final_path = output.path;
		plan.output_path = "/dev/null";
	}
	plan.version = HEAPTALLY_VERSION;
	plan.directory = directory;
	plan.owner_fd = ends[1];

	struct cgroup cgroup = own_cgroup();
	uint64_t kill_count = cgroup.first_kill_count;
	drop_cgroup(&cgroup);
	pid_t pid = fork();
	if (pid == 0)
		become_collector(settings, endpoint, plan, rules);
	int failure = errno;
	close(ends[1]);
	if (pid < 0)
		return error_from_errno(failure, "cannot start the collector");
	TRY(await_answer(&(struct recorder){ pid, ours, kill_count }));
	if (settings->delivery.announce)
		settings->delivery.announce(plan.root_pid, settings->delivery.context);
	*out = (struct recorder){ pid, take_fd(&ours), kill_count };
	return NULL;
}

static struct error *start_unowned(const struct recorder_settings *settings, struct file_uses *files,
				   const struct endpoint *endpoint, pid_t pid)
{
	const char *const outputs[] = { settings->output, settings->recording.steering.log_path };
	for (size_t i = 0; i < LENGTH(outputs); i++)
		if (outputs[i] && file_descriptor_named(outputs[i]) == STDOUT_FILENO)
			return error_new("only `heaptally run` can write to standard output; name a file");
	SCOPED(memory) char *executable = string_format("/proc/%d/exe", pid);
	TRY(file_uses_read(files, "the program", executable));
	char program[PATH_MAX];
	file_peek(program, sizeof program, "/proc/%d/cmdline", pid);
	SCOPED(memory) char *output = NULL;
	TRY(recorder_choose_output(settings, &(struct output_owner){ step_find() },
				   *program ? program : "program", pid, files, &output));
	struct recorder recorder;
	TRY(recorder_start(settings, endpoint,
			   (struct collector_options){
				   .output_path = output, .root_pid = pid, .root_awaits_profile = true },
			   &recorder));
	close(recorder.fd);
	return NULL;
}

struct error *recorder_start_unowned(const struct recorder_settings *settings, pid_t pid,
				     struct file_uses *files, int answer_fd)
{
	SCOPED(endpoint) struct endpoint *endpoint = NULL;
	TRY(endpoint_open(&endpoint));
	struct error *err = start_unowned(settings, files, endpoint, pid);
	if (!err)
		return file_write_all(answer_fd, endpoint->address_text, strlen(endpoint->address_text));
	endpoint_remove(endpoint);
	return error_wrap(err, "not recording");
}

struct error *recorder_finish(struct recorder *recorder, struct owner_message message)
{
	send(recorder->fd, &message, sizeof message, MSG_NOSIGNAL);
	// It may have been stopped; the program went on without it, but the profile needs it.
	if (recorder->pid)
		kill(recorder->pid, SIGCONT);
	struct error *err = await_answer(recorder);
	close(take_fd(&recorder->fd));
	if (recorder->pid)
		waitpid(recorder->pid, NULL, 0);
	return err;
}
