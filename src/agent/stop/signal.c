/// Handles the signal that asks a thread to finish a system call or to stop for a leak scan.
#include "agent/stop/signal.h"

#include "agent/stop/context.h"
#include "agent/stop/finish.h"

enum {
	RESTORER_FLAG = 0x04000000
};

/// As the kernel has it.
struct action {
	void (*handler)(int, siginfo_t *, void *);
	unsigned long flags;
	void (*restorer)(void);
	uint64_t mask;
};

static struct action glibc_action;
static void (*_Atomic halt_handler)(const ucontext_t *context, uint32_t number);

static void on_signal(int number, siginfo_t *info, void *context)
{
	if (info->si_code == FINISH_REQUEST_CODE)
		call_finish((const struct finish_request *)info, context);
	else if (info->si_code == SI_QUEUE && halt_handler)
		halt_handler(context, (uint32_t)info->si_value.sival_int);
	else if ((uintptr_t)glibc_action.handler > (uintptr_t)SIG_IGN)
		glibc_action.handler(number, info, context);
}

static struct action action_of(int number)
{
	struct action action = { 0 };
	SYSTEM(rt_sigaction, number, NULL, &action, sizeof action.mask);
	return action;
}

void stop_signal_listen(void)
{
	void (*restorer)(void) = CONTEXT_RETURN;
	// The handler may wait long, with others on top of it, and most signal stacks are too small for that.
	// A program whose own stacks are smaller still, as in Go, handles even this harmless signal on them.
	unsigned long stack_flag = action_of(SIGURG).flags & SA_ONSTACK;
	struct action old = action_of(STOP_SIGNAL),
		      ours = { on_signal,
			       SA_SIGINFO | SA_RESTART | stack_flag | (restorer ? RESTORER_FLAG : 0),
			       restorer, UINT64_MAX };
	if (old.handler != on_signal)
		glibc_action = old;
	SYSTEM(rt_sigaction, STOP_SIGNAL, &ours, NULL, sizeof ours.mask);
}

void stop_signal_listen_for_halt(void (*halt)(const ucontext_t *context, uint32_t number))
{
	halt_handler = halt;
	stop_signal_listen();
}

uint64_t stop_signal_find_ignored(void)
{
	uint64_t ignored = 0;
	for (int number = 1; number < STOP_SIGNAL - 1; number++) {
		uintptr_t handler = (uintptr_t)action_of(number).handler;
		bool is_harmless =
			number == SIGCHLD || number == SIGWINCH || number == SIGURG || number == SIGCONT;
		if (handler == (uintptr_t)SIG_IGN || (handler == (uintptr_t)SIG_DFL && is_harmless))
			ignored |= UINT64_C(1) << (number - 1);
	}
	return ignored;
}
