/* Arithmetic on bands, pixel by pixel. NaN is nodata, and so is any result that is not a finite number. */
#pragma once

#include "base/isa.h"
#include <glib.h>

/* Reflectance is raised to this before it enters a normalised difference. */
#define TW_LEAST_REFLECTANCE 0.0001F

/* (a - b) / (a + b), each raised to TW_LEAST_REFLECTANCE first. */
TW_DECLARE_KERNEL(void, tw_normalised_difference, (const float *a, const float *b, size_t count, float *result));

typedef struct {
    GPtrArray *names; /* of its inputs, each once */
    GArray *steps;
    size_t depth;
} TwFormula;

/* On failure returns NULL and says why. */
TwFormula *tw_formula_parse(const char *text, char **problem);
void tw_formula_free(TwFormula *formula);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwFormula, tw_formula_free)

TW_DECLARE_KERNEL(void, tw_formula_evaluate,
                  (const TwFormula *formula, const float *const *inputs, size_t count, float *result));
