// System V segments that end in different ways. Prints the id of the one that it leaves behind.
#include <heaptally.h>
#include <stdio.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

NOINLINE static void removed_while_attached(void)
{
	int id = shmget(IPC_PRIVATE, 4096, 0600);
	void *address = shmat(id, NULL, 0);
	shmctl(id, IPC_RMID, NULL);
	heaptally_mark("removed");
	shmdt(address);
	heaptally_mark("detached");
}

NOINLINE static void removed_by_child(void)
{
	int id = shmget(IPC_PRIVATE, 8192, 0600);
	if (fork() == 0)
		_exit(shmctl(id, IPC_RMID, NULL));
	wait(NULL);
}

NOINLINE static void attached_to_the_end(void)
{
	int id = shmget(IPC_PRIVATE, 12288, 0600);
	shmat(id, NULL, 0);
	shmctl(id, IPC_RMID, NULL);
}

NOINLINE static void left_behind(void)
{
	key_t key = 0x48540000 ^ getpid();
	shmget(key, 20000, IPC_CREAT | 0600);
	printf("%d\n", shmget(key, 20000, IPC_CREAT | 0600));
}

int main(void)
{
	removed_while_attached();
	removed_by_child();
	attached_to_the_end();
	left_behind();
	return 0;
}
