/* Agreement between mapped and reference classes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* counts[mapped x class_count + reference] */
typedef struct {
    size_t class_count;
    uint64_t *counts;
} TwConfusion;

/* Classes are numbered from 0. Pairs whose mapped class is NaN are left out. Free the counts with g_free(). */
TwConfusion tw_confusion(const float *mapped, const float *reference, size_t count, size_t class_count);

/* A figure that has nothing to divide by is NaN. */
typedef struct {
    uint64_t n;
    double overall, kappa, mean_iou;
} TwAgreement;

typedef struct {
    double users, producers, f1, iou;
} TwClassAgreement;

TwAgreement tw_agreement(TwConfusion confusion);
TwClassAgreement tw_class_agreement(TwConfusion confusion, size_t class);
