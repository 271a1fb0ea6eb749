/* `tilewood simulate`: made-up inputs with a known truth, and a config for them. */
#pragma once

#include "config/option.h"

extern const TwOption tw_simulate_options[];

/* Collective. `settings` are resolved against tw_simulate_options. */
TW_CHECKED bool tw_simulate(const char *folder, const json_t *settings, GError **error);
