/* SPDX-License-Identifier: BSD-2-Clause */
/* Makes the system calls that add or remove probes in a helper process, which a SIGKILL to
 * livegrind does not reach.
 *
 * The kernel cannot write to a target's code for a thread that has a fatal signal pending. It then
 * gives up, and leaves the breakpoints in place permanently. The helper shares livegrind's memory
 * and descriptors. Links that the kernel closes for an exiting process are not affected. */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "links.h"

#define STACK_BYTES 16384

struct call {
    long number;
    const long *arguments;
    long result;
    int code;
};

/* It takes no lock, which a killed thread might hold. */
static void make_call(struct call *call)
{
    const long *arguments = call->arguments;
    call->result =
        syscall(call->number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4]);
    call->code = errno;
}

static int run_helper(void *call)
{
    syscall(SYS_setpgid, 0, 0);
    make_call(call);
    return 0;
}

int call_in_helper(long number, const long arguments[HELPER_ARGUMENT_COUNT])
{
    struct call call = {number, arguments, -1, EINTR};
    alignas(16) char stack[STACK_BYTES];
    sigset_t all_signals, previous_mask;
    sigfillset(&all_signals);
    pthread_sigmask(SIG_SETMASK, &all_signals, &previous_mask);
    /* It has no exit signal, so no other wait reports it, and BPF can distinguish it from a target.
     */
    pid_t pid =
        clone(run_helper, stack + sizeof(stack), CLONE_VM | CLONE_FILES | CLONE_VFORK, &call);
    if (pid < 0)
        make_call(&call);
    else
        waitpid(pid, nullptr, (int)__WCLONE);
    pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
    errno = call.code;
    return (int)call.result;
}
