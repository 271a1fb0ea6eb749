/* Errors. A message names the file, the cause and, where there is one, the remedy. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define TW_ERROR tw_error_quark()
#define TW_CHECKED G_GNUC_WARN_UNUSED_RESULT

typedef enum {
    TW_ERROR_USAGE,   /* the command line or the config */
    TW_ERROR_INPUT,   /* a file of the user's; the message starts with its path and a colon */
    TW_ERROR_FAILED,  /* anything else, such as a full disk */
    TW_ERROR_STOPPED, /* a signal asked us to stop; the run can be resumed */
} TwErrorCode;

GQuark tw_error_quark(void);

/* Sets the error and is false, so that `return tw_fail(...)` ends a function that returns bool. */
#define tw_fail(error, code, ...) (g_set_error(error, TW_ERROR, code, __VA_ARGS__), false)

/* The same for a function that returns a pointer. */
#define tw_fail_null(error, code, ...) (g_set_error(error, TW_ERROR, code, __VA_ARGS__), NULL)

/* Fails with "PATH: cannot ACTION: " and the text of errno. Always false. */
bool tw_fail_errno(GError **error, const char *path, const char *action);

/* 1, 2 or 75, as `tilewood --help` explains them. `error` may be NULL for a failure with no message. */
int tw_exit_status(const GError *error);
