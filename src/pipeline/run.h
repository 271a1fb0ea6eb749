/* The commands that work on a config or an output folder. All but tw_print_status() are collective. */
#pragma once

#include "config/config.h"

#define TW_STAGE_NAMES "features|sample|train|predict|assess|run"
typedef enum {
    TW_STAGE_FEATURES,
    TW_STAGE_SAMPLE,
    TW_STAGE_TRAIN,
    TW_STAGE_PREDICT,
    TW_STAGE_ASSESS,
    TW_STAGE_RUN
} TwStage;

/* The root reads the file, and every rank parses it. `overrides` end with NULL, and may be NULL. */
TwConfig *tw_load_config(const char *path, const char *const *overrides, GError **error);

/* Does every stage up to `last` that is not done yet. */
TW_CHECKED bool tw_run_stages(const TwConfig *config, TwStage last, GError **error);

/* Checks every input and prints a forecast, as text or JSON. Fails if any input is bad. */
TW_CHECKED bool tw_plan(const TwConfig *config, bool as_json, GError **error);

/* Their settings are the options of the commands of the same names. */
TW_CHECKED bool tw_export(const char *output, const json_t *settings, GError **error);
TW_CHECKED bool tw_draw(const char *output, const json_t *settings, GError **error);

/* Prints how far the run in an output folder has got. */
TW_CHECKED bool tw_print_status(const char *output, GError **error);
