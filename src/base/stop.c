#include "base/stop.h"

#include <signal.h>
#include <stdatomic.h>

static atomic_bool stopping;

void tw_stop_request(bool wanted)
{
    stopping = wanted;
}

static void on_signal(int number)
{
    (void)number;
    stopping = true;
}

void tw_stop_on_signals(void)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    action.sa_flags |= (int)SA_RESETHAND;
    sigaction(SIGINT, &action, NULL);
    signal(SIGXFSZ, SIG_IGN); /* a limit on file size then reads as a full disk */
}

bool tw_carry_on(GError **error)
{
    return !stopping || tw_fail(error, TW_ERROR_STOPPED, "stopped by a signal; run the same command to carry on");
}
