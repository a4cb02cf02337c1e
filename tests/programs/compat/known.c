// 9 blocks of 303,500 bytes in all. The peak is 303,000, and 3,000 stay unfreed.
#include <stdlib.h>

void *volatile kept;

__attribute__((noinline)) void *make_block(size_t bytes)
{
	return kept = malloc(bytes);
}

__attribute__((noinline)) void churn(void)
{
	for (int i = 0; i < 5; i++)
		free(make_block(100));
}

__attribute__((noinline)) void leak(void)
{
	for (int i = 0; i < 3; i++)
		kept = malloc(1000);
}

int main(int argc, char **argv)
{
	churn();
	leak();
	free(make_block(300000));
	return argc > 1 ? atoi(argv[1]) : 0;
}
