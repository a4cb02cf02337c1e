/// Starts the agent: connects to the collector, installs the hooks and starts each feature. It does so at
/// the first hooked call of a process, and again after a fork or an attach. core/agent.h declares its
/// functions.
#include "agent/core/agent.h"

#include "agent/attach.h"
#include "agent/collector_spawn.h"
#include "agent/core/access.h"
#include "agent/core/channel.h"
#include "agent/core/event_filter.h"
#include "agent/core/modules.h"
#include "agent/core/real.h"
#include "agent/core/rss_sync.h"
#include "agent/core/sampler.h"
#include "agent/core/wipe_on_fork.h"
#include "agent/core/writer.h"
#include "agent/hooks/api.h"
#include "agent/hooks/hooks.h"
#include "agent/leaks/leaks.h"
#include "agent/resources/tracker.h"
#include "agent/resources/tracker_modules.h"
#include "agent/runtimes/runtimes.h"

#include <fcntl.h>
#include <string.h>

enum phase {
	PHASE_NEW,
	PHASE_STARTING,
	PHASE_RECORDING,
	PHASE_STOPPED
};

static const _Atomic uint32_t always_recording = MODE_RECORDING, always_idle = MODE_IDLE;
static _Atomic uint32_t no_sole_writer;
static _Atomic uintptr_t no_generation;

struct agent agent = { .mode = &always_recording,
		       .sole_writer = &no_sole_writer,
		       .generation = &no_generation };

static _Atomic enum phase phase;
static uintptr_t last_generation;
static struct start_record start;
/// Beside the generation, on the wiped page.
static atomic_bool *restart_claimed;
static char agent_path[PATH_MAX];
static char address_entry[sizeof ADDRESS_VARIABLE "=" + ADDRESS_MAX_BYTES] = ADDRESS_VARIABLE "=";

bool agent_is_recording(void)
{
	return phase == PHASE_RECORDING && !agent.control->abandoned &&
	       !control_collector_died(agent.control);
}

bool agent_in_vfork_child(void)
{
	return SYSTEM(getpid) != agent.own_pid;
}

int32_t agent_translate_pid(int32_t pid)
{
	return agent.pid == agent.own_pid ? pid : 0;
}

void agent_stop(void)
{
	agent.mode = &always_idle;
	phase = PHASE_STOPPED;
}

static bool find_collector(void)
{
	char *address = address_entry + sizeof ADDRESS_VARIABLE;
	const char *given = environment_get(environ, ADDRESS_VARIABLE);
	if (objects_own_is_late()) // It waits for an attach, which leaves the address here.
		return address_parse(address, &agent.address);
	if (given && strlen(given) < ADDRESS_MAX_BYTES)
		memcpy(address, given, strlen(given) + 1);
	else if (!given)
		collector_spawn(agent_path, address);
	return address_parse(address, &agent.address);
}

static bool connect_first(void)
{
	// Under another libc, the agent only passes calls on.
	if (!objects_next("gnu_get_libc_version"))
		return false;
	module_path(objects_own(), agent_path);
	agent.injection = (struct injection){ agent_path, address_entry, true };
	struct welcome welcome;
	_Atomic uintptr_t *wiped = restart_claimed ? agent.generation : NULL;
	if (!find_collector() || !channel_open(&welcome) ||
	    !(wiped || (wiped = nolibc_map(nolibc_page_bytes()))))
		return false;

	wipe_on_fork(wiped);
	agent.generation = wiped;
	restart_claimed = (atomic_bool *)(wiped + 1);
	*restart_claimed = true;
	agent.settings = agent.control->settings;
	agent.own_pid = (int32_t)SYSTEM(getpid);
	agent.pid = welcome.pid;
	if (agent.settings.only_pid && welcome.is_rank)
		agent.settings.only_pid = agent.pid;
	int32_t rank = rank_in_environment(environ);
	start.rank_plus_1 = rank_is_excluded(&agent.control->ranks, rank) ? 0 : (uint32_t)(rank + 1);
	start.rank_count = start.rank_plus_1 ? rank_count_in_environment(environ) : 0;
	tracker_modules_remember(&welcome);
	start.parent_pid = agent_translate_pid((int32_t)SYSTEM(getppid));
	modules_start();
	return sampler_start();
}

/// A child's own id holds outside too, unless a PID namespace lies between. Then only the collector knows.
static int32_t pid_after_fork(void)
{
	int32_t own_pid = (int32_t)SYSTEM(getpid), parent = (int32_t)SYSTEM(getppid);
	if (agent.pid == agent.own_pid && parent != 0)
		return own_pid;
	struct welcome welcome = { 0 };
	int shared = channel_accepts_processes() ? handshake(&agent.address, &welcome) : -1;
	if (shared >= 0)
		SYSTEM(close, shared);
	return welcome.pid;
}

static void forget_other_threads(void)
{
	threads_after_fork();
	modules_after_fork();
	access_after_fork();
	sampler_after_fork();
	runtimes_after_fork();
}

static void restart_after_fork(void)
{
	start = (struct start_record){ agent.pid, agent.image, lifetime_take_fork_number() };
	agent.pid = pid_after_fork();
	agent.own_pid = (int32_t)SYSTEM(getpid);
	forget_other_threads();
}

enum attach_outcome agent_reconnect(const char address[ADDRESS_MAX_BYTES])
{
	if (agent_is_recording())
		return ATTACH_TAKEN;
	agent_stop();
	bool was_forked = restart_claimed && !atomic_exchange(restart_claimed, true);
	if (was_forked)
		forget_other_threads();
	*agent.generation = 0;
	if (!threads_retire(was_forked))
		return ATTACH_BUSY;

	memcpy(address_entry + sizeof ADDRESS_VARIABLE, address, ADDRESS_MAX_BYTES - 1);
	start = (struct start_record){ 0 };
	agent.is_attached = true;
	phase = PHASE_NEW;
	thread_leave(thread_enter());
	return agent_is_recording() ? ATTACH_RECORDING : ATTACH_UNREACHABLE;
}

bool agent_prepare(bool *must_announce)
{
	real_resolve();
	// The loader may allocate before libc has found the environment.
	if (phase == PHASE_STOPPED || (phase == PHASE_NEW && !environ && !agent.is_attached))
		return false;

	enum phase expected = PHASE_NEW;
	if (atomic_compare_exchange_strong(&phase, &expected, PHASE_STARTING)) {
		int saved_errno = errno;
		*must_announce = connect_first();
		errno = saved_errno;
		if (!*must_announce)
			agent_stop();
	} else if (expected == PHASE_RECORDING && !atomic_exchange(restart_claimed, true)) {
		*must_announce = true;
		restart_after_fork();
	}
	if (*must_announce) {
		agent.image = ++agent.control->last_image;
		return true;
	}

	// Should the starting thread be gone, as after a fork at just that time, go unrecorded.
	for (int pauses = 0; !*agent.generation && phase != PHASE_STOPPED; pauses++) {
		if (pauses == 100000)
			agent_stop();
		nolibc_sleep();
	}
	return phase != PHASE_STOPPED;
}

void agent_announce(struct thread *self)
{
	struct start_record *record = writer_begin(self, sizeof start + PATH_MAX);
	*record = start;
	long length = start.parent_image
			      ? 0
			      : SYSTEM(readlinkat, AT_FDCWD, "/proc/self/exe", record->executable, PATH_MAX);
	writer_end(self, RECORD_START,
		   offsetof(struct start_record, executable) + (size_t)(length > 0 ? length : 0));

	if (start.parent_image) {
		modules_announce_again(self);
		trackers_after_fork(self);
	} else if (agent.is_attached) {
		attach_start_hooks(self);
	} else {
		malloc_hooks_start(self);
		allocator_hooks_start();
		new_hooks_start(self);
		api_listen();
		trackers_start(self);
	}
	rss_sync_start();
	leaks_start();
	agent.sole_writer = &agent.control->sole_writer;
	scopes_start_image(self);
	agent.is_excluded = !event_filter_includes_process();
	if (agent.is_excluded)
		writer_blind_spot(self, BLIND_LEFT_OUT, 0);
	agent.mode = agent.settings.ignores_heap || agent.is_excluded ? &always_idle : &agent.control->mode;
	phase = PHASE_RECORDING;
	*agent.generation = last_generation = last_generation % (MAX_GENERATION - 1) + 1;
}
