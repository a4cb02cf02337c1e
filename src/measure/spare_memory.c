/// Takes what is in use from each limit on this process's memory.
#include "measure/spare_memory.h"

#include "base/file.h"
#include "base/macros.h"
#include "base/memory.h"
#include "base/proc.h"
#include "measure/cgroup.h"

#include <sys/resource.h>
#include <unistd.h>

static uint64_t spare_in_cgroup(void)
{
	SCOPED(cgroup) struct cgroup cgroup = { 0 };
	cgroup_follow(&cgroup, getpid());
	if (!cgroup.limit_bytes)
		return UINT64_MAX;
	const struct cgroup_usage usage = cgroup_read_usage(&cgroup);
	// There are no figures while under half is used. The kernel can drop the cache.
	const uint64_t used = usage.limit_bytes
				      ? usage.anonymous_bytes + usage.shmem_bytes + usage.kernel_bytes
				      : cgroup.limit_bytes / 2;
	return cgroup.limit_bytes - LESSER(used, cgroup.limit_bytes);
}

static uint64_t spare_in_machine(void)
{
	char text[512];
	const uint64_t bytes =
		file_peek(text, sizeof text, "/proc/meminfo") ? proc_field(text, "MemAvailable:") : 0;
	return bytes ? bytes : UINT64_MAX;
}

static uint64_t spare_in_limit(int resource, uint64_t used)
{
	struct rlimit limit;
	if (getrlimit(resource, &limit) < 0 || limit.rlim_cur == RLIM_INFINITY)
		return UINT64_MAX;
	return limit.rlim_cur - LESSER(used, (uint64_t)limit.rlim_cur);
}

struct spare_memory spare_memory_read(void)
{
	SCOPED(memory) char *status = proc_read_status(getpid());
	const uint64_t in_cgroup = spare_in_cgroup(), in_machine = spare_in_machine();
	const uint64_t addresses = spare_in_limit(RLIMIT_AS, status ? proc_field(status, "VmSize:") : 0),
		       data = spare_in_limit(RLIMIT_DATA, status ? proc_field(status, "VmData:") : 0);
	return (struct spare_memory){ LESSER(in_cgroup, in_machine), LESSER(addresses, data) };
}
