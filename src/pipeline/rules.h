/* The config's `rules`, which change classes after the model. Private to the stage `refine`. */
#pragma once

#include "pipeline/map.h"

typedef struct {
    TwJob *job;
    GArray *items;
    json_t *classes;   /* those that can come out */
    json_t *merges;    /* see TwMap */
    json_t *bands;     /* that the formulas name */
    json_t *new_names; /* of classes that the rules bring in */
    json_t *divided;   /* the names of classes that a rule takes only some of */
    TwKey key;
} TwRules;

/* Collective. `classes` are the model's. */
TwRules *tw_rules_open(TwJob *job, const json_t *classes, GError **error);
void tw_rules_free(TwRules *rules);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwRules, tw_rules_free)

/* Changes the codes of a window in place. `bands` is a selection of rules->bands, or NULL if there are none. */
TW_CHECKED bool tw_rules_apply(const TwRules *rules, const TwSelection *bands, TwWindow window, float *codes,
                               GError **error);
