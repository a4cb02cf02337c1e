// Waits for a SIGUSR1, and says whether its parent, which is heaptally, has sent one too.
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
	sigset_t first, second, pending;
	sigemptyset(&first);
	sigaddset(&first, SIGUSR1);
	sigemptyset(&second);
	sigaddset(&second, SIGUSR2);
	sigprocmask(SIG_BLOCK, &first, NULL);
	sigprocmask(SIG_BLOCK, &second, NULL);
	puts("ready");
	fflush(stdout);

	siginfo_t info;
	sigwaitinfo(&first, &info);
	// Once this has come back, the parent has passed on all that it got before.
	kill(getppid(), SIGUSR2);
	sigwaitinfo(&second, NULL);
	sigpending(&pending);
	puts(info.si_pid == getppid() || sigismember(&pending, SIGUSR1) ? "twice" : "once");
	return 0;
}
