/* Stopping cleanly on a signal. */
#pragma once

#include "base/error.h"

/* From now on SIGUSR1, SIGTERM and SIGINT ask for a stop. A second SIGINT ends the process at once. */
void tw_stop_on_signals(void);

/* Safe in a signal handler. */
void tw_stop_request(bool wanted);

/* False, with TW_ERROR_STOPPED, once a stop has been asked for. */
TW_CHECKED bool tw_carry_on(GError **error);
