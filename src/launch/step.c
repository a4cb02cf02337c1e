/// Finds this process's rank, node and launcher in a job of mpirun or srun.
#include "launch/step.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/proc.h"
#include "wire/environment.h"
#include "wire/rank.h"

#include <sched.h>
#include <string.h>
#include <sys/stat.h>

enum {
	MAX_ENVIRONMENT_BYTES = 8 << 20,
	STAT_FIELDS_TO_START_TIME = 20, ///< In /proc/PID/stat, after the name.
};

static uint32_t count_in(char *const *environment, const char *name)
{
	return (uint32_t)GREATER(environment_get_number(environment, name), 0);
}

static uint32_t item_count(const char *list)
{
	uint32_t count = list != NULL;
	for (; list && *list; list++)
		count += *list == ',';
	return count;
}

static struct step step_in(char *const *environment)
{
	struct step step = { rank_in_environment(environment) };
	const char *node = NULL;
	if (step.rank < 0)
		return step;
	step.rank_count = rank_count_in_environment(environment);
	// Within an allocation, mpirun hands on Slurm's variables, which then describe another process.
	step.node_rank_count = count_in(environment, "OMPI_COMM_WORLD_LOCAL_SIZE");
	if (!step.node_rank_count)
		step.node_rank_count = count_in(environment, "MPI_LOCALNRANKS");
	if (!step.node_rank_count && environment_get_number(environment, "SLURM_PROCID") == step.rank) {
		step.node_rank_count = item_count(environment_get(environment, "SLURM_GTIDS"));
		node = environment_get(environment, "SLURMD_NODENAME");
	}
	snprintf(step.node, sizeof step.node, "%s", node ? node : "");
	return step;
}

struct step step_find(void)
{
	struct step step = step_in(environ);
	struct utsname system = { 0 };
	if (!*step.node && uname(&system) == 0)
		memcpy(step.node, system.nodename, sizeof step.node);
	return step;
}

static bool is_part_of_rank(pid_t pid, const struct step *own)
{
	SCOPED(memory) char *path = string_format("/proc/%d/environ", pid), *text = NULL;
	size_t size = 0;
	error_free(file_read(path, MAX_ENVIRONMENT_BYTES, &text, &size));
	SCOPED(array) ARRAY(char *) environment = { 0 };
	for (size_t at = 0; at < size; at += strlen(text + at) + 1)
		array_add(&environment, text + at);
	array_add(&environment, NULL);
	struct step its = step_in(environment.items);
	return its.rank == own->rank && its.rank_count == own->rank_count &&
	       its.node_rank_count == own->node_rank_count;
}

static pid_t parent_of(pid_t pid)
{
	char status[1024];
	return file_peek(status, sizeof status, "/proc/%d/status", pid) ? (pid_t)proc_field(status, "PPid:")
									: 0;
}

/// Since the machine started; 0 if unknown.
static uint64_t start_ticks(pid_t pid)
{
	char stat[1024];
	const char *field = file_peek(stat, sizeof stat, "/proc/%d/stat", pid) ? strrchr(stat, ')') : NULL;
	for (int i = 0; field && i < STAT_FIELDS_TO_START_TIME; i++)
		field = strchr(field + 1, ' ');
	return field ? strtoull(field, NULL, 10) : 0;
}

static uint64_t identify(pid_t launcher, uint64_t ticks)
{
	// One launcher may stay to run several jobs.
	static const char *const variables[] = { "PMIX_NAMESPACE", "SLURM_JOB_ID", "SLURM_STEP_ID" };
	static const char *const views[] = { "/proc/self/ns/user", "/proc/self/ns/mnt", "/proc/self/ns/pid",
					     "/proc/self/exe" };
	uint64_t identity = hash_mix(hash_mix(map_pair(geteuid(), (uint32_t)launcher)) + ticks);
	for (size_t i = 0; i < LENGTH(variables); i++)
		identity = hash_text(identity, getenv(variables[i]));
	for (size_t i = 0; i < LENGTH(views); i++) {
		struct stat file = { 0 };
		stat(views[i], &file);
		identity = hash_mix(identity + file.st_ino);
	}
	return identity;
}

static bool signals_groups(pid_t launcher)
{
	static const char *const names[] = { "slurmstepd", "hydra_pmi_proxy", "orted",  "prted",
					     "prterun",    "orterun",         "mpirun", "mpiexec" };
	char name[32];
	file_peek(name, sizeof name, "/proc/%d/comm", launcher);
	name[strcspn(name, ".\n")] = '\0';
	bool is_known = false;
	for (size_t i = 0; i < LENGTH(names); i++)
		is_known |= strcmp(name, names[i]) == 0;
	// Many launchers are called mpirun, and Open MPI's can be told to do otherwise.
	return is_known && (strncmp(name, "mpi", 3) != 0 || getenv("OMPI_COMM_WORLD_RANK")) &&
	       !getenv("OMPI_MCA_odls_base_signal_direct_children_only") &&
	       !getenv("PRTE_MCA_odls_base_signal_direct_children_only");
}

struct launcher step_find_launcher(void)
{
	const struct step own = step_in(environ);
	pid_t pid = getppid();
	while (pid > 1 && is_part_of_rank(pid, &own))
		pid = parent_of(pid);
	uint64_t ticks = start_ticks(pid), tick_ns = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
	uint64_t boot_unix_ns = clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME);
	return (struct launcher){ pid, boot_unix_ns + ticks * tick_ns, identify(pid, ticks),
				  signals_groups(pid) };
}

void step_unbind(const struct launcher *launcher)
{
	cpu_set_t own, its;
	if (sched_getaffinity(0, sizeof own, &own) < 0 ||
	    sched_getaffinity(launcher->pid, sizeof its, &its) < 0)
		return;
	CPU_OR(&own, &own, &its);
	sched_setaffinity(0, sizeof own, &own);
}
