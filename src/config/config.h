/* A job's settings: the YAML file with any overrides, checked and with its defaults filled in. */
#pragma once

#include "base/json.h"
#include "config/option.h"

typedef struct {
    char *path, *folder;
    GHashTable *lines; /* dotted key to its line; 0 for a key that was overridden */
    json_t *typed;     /* as written */
    json_t *values;    /* as resolved against tw_job_options; read them with base/json.h */
} TwConfig;

/* `overrides` are "key=value" texts, up to a NULL; it may itself be NULL. */
TwConfig *tw_config_parse(const char *path, GBytes *text, const char *const *overrides, GError **error);

/* A copy in which the dotted keys of `changes` have other values, as typed. */
TwConfig *tw_config_vary(const TwConfig *config, const json_t *changes, GError **error);

void tw_config_free(TwConfig *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwConfig, tw_config_free)

/* The names of the groups in resolved values, as a list that the caller owns. */
json_t *tw_config_groups(const json_t *values);

/* Resolves a section that was left TW_OPEN. `key` is where it stands in the file. */
json_t *tw_config_resolve(const TwConfig *config, const char *key, const json_t *typed, const TwOption *options,
                          GError **error);

/* Resolves the options of a command line. Paths are relative to the current folder. */
json_t *tw_resolve_arguments(const char *command, const json_t *typed, const TwOption *options, GError **error);

/* Fails with "FILE:LINE: KEY: " and the message. Always false. */
bool tw_config_fail(const TwConfig *config, const char *key, GError **error, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
