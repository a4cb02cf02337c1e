/* Build: mpicc -O2 -g ranks.c -o ranks. Run: mpirun -np 2 --mca btl self,vader ./ranks
 * RIGHT ANSWER, on top of the MPI library's own memory: rank 0 holds 50 MiB and rank 1 holds 100 MiB
 * in local_grid, at the same time. Both touch one shared window of 64 MiB. Job total: 214 MiB.
 * Heap only (150) and sum of RSS (278) are both wrong. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
char *grid;
__attribute__((noinline)) void local_grid(size_t n)
{
	grid = malloc(n);
	memset(grid, 1, n);
}
int main(int argc, char **argv)
{
	int rank, unit;
	char *shared;
	MPI_Win win;
	MPI_Aint size;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	local_grid((size_t)(rank + 1) * 50 << 20);
	MPI_Win_allocate_shared(rank ? 0 : 64 << 20, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &shared, &win);
	MPI_Win_shared_query(win, 0, &size, &unit, &shared);
	memset(shared, 1, size);
	MPI_Barrier(MPI_COMM_WORLD);
	usleep(500000);
	MPI_Win_free(&win);
	free(grid);
	return MPI_Finalize();
}
