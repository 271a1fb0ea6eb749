/* sort_lanes(rows, count) sorts each lane of an array of vectors on its own, with a network that has no branches.
 *
 * Before including this file, define SORT_VECTOR, SORT_MIN, SORT_MAX, and SORT_TOP as a vector that nothing exceeds.
 * The array needs room for sort_room(count) rows.
 *
 * Runs of 16 rows are sorted in registers and then joined by bitonic merges. All comparators point the same way, so
 * rows past the end would never move and are left out. */
#pragma once

#include "base/simd.h"

enum { SORT_RUN = 16 };

TW_INLINE size_t sort_room(size_t count)
{
    return (count + SORT_RUN - 1) / SORT_RUN * SORT_RUN;
}

TW_INLINE void sort_pair(SORT_VECTOR *low, SORT_VECTOR *high)
{
    SORT_VECTOR least = SORT_MIN(*low, *high);
    *high = SORT_MAX(*low, *high);
    *low = least;
}

/* Batcher's odd-even merge sort for 16 rows. */
static const uint8_t SORT_NETWORK[63][2] = {
    {0, 1},   {2, 3},   {0, 2},   {1, 3},   {1, 2},   {4, 5},   {6, 7},   {4, 6},  {5, 7},   {5, 6},   {0, 4},
    {2, 6},   {2, 4},   {1, 5},   {3, 7},   {3, 5},   {1, 2},   {3, 4},   {5, 6},  {8, 9},   {10, 11}, {8, 10},
    {9, 11},  {9, 10},  {12, 13}, {14, 15}, {12, 14}, {13, 15}, {13, 14}, {8, 12}, {10, 14}, {10, 12}, {9, 13},
    {11, 15}, {11, 13}, {9, 10},  {11, 12}, {13, 14}, {0, 8},   {4, 12},  {4, 8},  {2, 10},  {6, 14},  {6, 10},
    {2, 4},   {6, 8},   {10, 12}, {1, 9},   {5, 13},  {5, 9},   {3, 11},  {7, 15}, {7, 11},  {3, 5},   {7, 9},
    {11, 13}, {1, 2},   {3, 4},   {5, 6},   {7, 8},   {9, 10},  {11, 12}, {13, 14}};

/* The network's first 5 comparators sort 4 rows, and its first 19 sort 8. */
TW_INLINE void sort_few(SORT_VECTOR *rows, int count, int comparators)
{
    SORT_VECTOR r[SORT_RUN];
    TW_UNROLL for (int i = 0; i < count; i++) r[i] = rows[i];
    _Pragma("GCC unroll 64") for (int i = 0; i < comparators; i++)
        sort_pair(&r[SORT_NETWORK[i][0]], &r[SORT_NETWORK[i][1]]);
    TW_UNROLL for (int i = 0; i < count; i++) rows[i] = r[i];
}

static void sort_run(SORT_VECTOR *rows)
{
    sort_few(rows, SORT_RUN, 63);
}

/* The stages of a bitonic merge on `radix` rows that lie `stride` apart. */
TW_INLINE void sort_stages(SORT_VECTOR *rows, size_t stride, int radix)
{
    SORT_VECTOR r[SORT_RUN];
    TW_UNROLL for (int i = 0; i < radix; i++) r[i] = rows[i * stride];
    TW_UNROLL for (int shift = 3; shift >= 0; shift--)
    {
        int gap = 1 << shift;
        TW_UNROLL for (int i = 0; i < radix; i++)
        {
            if (gap < radix && !(i & gap))
                sort_pair(&r[i], &r[i + gap]);
        }
    }
    TW_UNROLL for (int i = 0; i < radix; i++) rows[i * stride] = r[i];
}

/* Sorts a bitonic sequence of `size` rows, a power of two, of which the first `count` exist. */
static void sort_bitonic(SORT_VECTOR *rows, size_t size, size_t count)
{
    while (size > SORT_RUN && count <= size / 2)
        size /= 2;
    if (size == SORT_RUN) {
        sort_stages(rows, 1, SORT_RUN);
        return;
    }
    int radix = count < size || size < 4 * SORT_RUN ? 2 : size < 8 * SORT_RUN ? 4 : 8;
    size_t part = size / radix;
    for (size_t i = 0; radix == 2 && i < count - part; i++)
        sort_stages(rows + i, part, 2);
    for (size_t i = 0; radix == 4 && i < part; i++)
        sort_stages(rows + i, part, 4);
    for (size_t i = 0; radix == 8 && i < part; i++)
        sort_stages(rows + i, part, 8);
    for (size_t start = 0; start < count; start += part)
        sort_bitonic(rows + start, part, MIN(part, count - start));
}

static void sort_runs(SORT_VECTOR *rows, size_t count)
{
    if (count == SORT_RUN) {
        sort_run(rows);
        return;
    }
    size_t half = SORT_RUN;
    while (2 * half < count)
        half *= 2;
    sort_runs(rows, half);
    sort_runs(rows + half, count - half);
    for (size_t i = half; i < count; i++)
        sort_pair(&rows[2 * half - 1 - i], &rows[i]);
    sort_bitonic(rows, half, half);
    sort_bitonic(rows + half, half, count - half);
}

static void sort_lanes(SORT_VECTOR *rows, size_t count)
{
    size_t room = count <= 4 ? 4 : count <= 8 ? 8 : sort_room(count);
    if (count < 2)
        return;
    for (size_t i = count; i < room; i++)
        rows[i] = SORT_TOP;
    if (room == 4)
        sort_few(rows, 4, 5);
    else if (room == 8)
        sort_few(rows, 8, 19);
    else
        sort_runs(rows, room);
}
