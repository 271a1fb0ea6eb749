/* Patches: pixels of one value that touch along an edge. They are held as runs along the rows. */
#pragma once

#include "base/window.h"

typedef struct {
    int32_t row, column, length;
    float value;
    uint32_t patch;
    float area; /* the caller's to set */
} TwRun;

/* Appends the runs of a window, in order of row and column. NaN belongs to none. */
void tw_find_runs(const float *values, TwWindow window, GArray *runs);

/* Puts the runs of several windows in that order, and joins those that a window's edge had cut. */
void tw_join_runs(GArray *runs);

/* Numbers the patches in order of their first runs, and returns how many there are. */
size_t tw_number_patches(GArray *runs);

/* Appends the corners of one patch's outline as pairs of int32_t, column and row, and for each ring the number of
 * corners so far as a size_t. The first ring is the outer one, and none touches itself. */
void tw_trace_patch(const TwRun *runs, size_t count, GArray *corners, GArray *ring_ends);

/* Gives each patch of fewer than `least` pixels the value that it shares the longest border with, among the patches
 * that are nearest to a large one. Returns false if that cannot be told for all of `core` without a wider window. */
bool tw_sieve(float *values, TwWindow window, TwWindow core, size_t least);
