// Rank N holds N + 1 MiB in grid(), all at the same time. The rank that the argument names then crashes.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

void *volatile kept;

__attribute__((noinline)) static void grid(size_t bytes)
{
	kept = malloc(bytes);
}

int main(int argc, char **argv)
{
	int rank, sum;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	grid((size_t)(rank + 1) << 20);
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	if (argc > 1 && rank == strtol(argv[1], NULL, 10))
		raise(SIGKILL);
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == 0)
		printf("sum %d\n", sum);
	free(kept);
	return MPI_Finalize();
}
