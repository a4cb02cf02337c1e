/// `--track shmsysv`: records System V shared memory. A segment lasts until it is both removed and
/// detached.
#include "agent/resources/tracker.h"

#include <string.h>
#include <sys/shm.h>

static struct resource_type types[] = {
	{ "segment", "System V shared memory segments", RESOURCE_SIZED | RESOURCE_SYSTEM_WIDE },
	{ "address", "attachments of segments", RESOURCE_SIZED },
	{ "control", "requests to remove a segment", RESOURCE_IS_EVENT },
};
static struct resource_type *const segments = &types[0], *const attachments = &types[1],
				   *const removals = &types[2];

TRACKER_HOOK(int, shmget, (key_t key, size_t size, int flags))
{
	bool is_new = key == IPC_PRIVATE ||
		      (flags & IPC_CREAT && (flags & IPC_EXCL || SYSTEM(shmget, key, 0, 0) == -ENOENT));
	int id = real_shmget(key, size, flags);
	if (id < 0 || !is_new)
		return id;
	char text[32] = "private";
	if (key != IPC_PRIVATE)
		text_put_number(stpcpy(text, "key 0x"), (uint32_t)key, 16);
	resource_created(segments, (struct creation){ "shmget", (uint64_t)id, size, text }, CALLER());
	return id;
}

TRACKER_HOOK(void *, shmat, (int id, const void *wanted, int flags))
{
	void *address = real_shmat(id, wanted, flags);
	if ((intptr_t)address == -1)
		return address;
	struct shmid_ds status = { 0 };
	SYSTEM(shmctl, id, IPC_STAT, &status);
	char text[32];
	text_put_number(stpcpy(text, "segment "), (uint64_t)id, 10);
	resource_created(attachments,
			 (struct creation){ "shmat", (uintptr_t)address, status.shm_segsz, text, segments,
					    (uint64_t)id },
			 CALLER());
	return address;
}

TRACKER_HOOK(int, shmdt, (const void *address))
{
	resource_released(attachments, (uintptr_t)address);
	return real_shmdt(address);
}

/// The kernel does not give an id out again soon, so this can be reported afterwards.
TRACKER_HOOK(int, shmctl, (int id, int command, struct shmid_ds *status))
{
	int result = real_shmctl(id, command, status);
	if (result == 0 && command == IPC_RMID) {
		resource_created(removals, (struct creation){ "shmctl", (uint64_t)id, 1, "IPC_RMID" },
				 CALLER());
		resource_released(segments, (uint64_t)id);
	}
	return result;
}

static const struct redirection hooks[] = { TRACKER_ROW(shmget), TRACKER_ROW(shmat), TRACKER_ROW(shmdt),
					    TRACKER_ROW(shmctl) };

const struct tracker shmsysv_tracker = { TRACKER_TYPES(types), TRACKER_HOOKS(hooks) };
