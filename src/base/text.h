/* Text as people type it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* A whole text as a finite number. A comma may stand for the decimal point, except where it could as well separate
 * thousands, as in "1,234". */
bool tw_parse_number(const char *text, double *number);

/* The place of a text among choices separated by '|', or -1. Letter case is ignored, and '-', '_' and ' ' are alike. */
int tw_choice_index(const char *text, const char *choices);

static inline bool tw_match_choice(const char *text, const char *choices)
{
    return tw_choice_index(text, choices) >= 0;
}

/* The choice at a place, interned, or NULL. */
const char *tw_choice(const char *choices, int index);

/* The candidate that is fewest edits away, or NULL if there are none. `candidates` ends with NULL. */
const char *tw_nearest_word(const char *word, const char *const *candidates);

/* For sorting an array of texts. */
int tw_compare_texts(const void *a, const void *b);
