/* The commands of the program. */
#pragma once

#include "config/option.h"

typedef struct {
    const char *name;
    const char *argument; /* its name in the help; NULL for a command that takes none */
    const char *help;
    const TwOption *options;
    /* `options` are resolved. Collective. */
    bool (*run)(const char *name, const char *argument, const json_t *options, GError **error);
} TwCommand;

/* Ends with a row that has no name. */
extern const TwCommand tw_commands[];
