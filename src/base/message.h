/* What the user sees on standard error: messages, and progress with the time left. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Silences this process. Every rank but the first is quiet, so a message appears once. */
void tw_message_set_quiet(bool value);

void tw_say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Says it, once, and keeps it for the summary. */
void tw_warn(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* The warnings so far, which the caller now owns. */
GPtrArray *tw_take_warnings(void);

/* A bar on a terminal, else a plain line now and then. A share of 1 ends it. `seconds_left` is NaN if unknown. */
void tw_show_progress(const char *stage, double share, double seconds_left);

/* "42 s", "17 min" or "3.5 h". The caller frees it. */
char *tw_format_duration(double seconds);
