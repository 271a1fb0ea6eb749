/* Measures of the grey-level co-occurrence matrix (GLCM) in a moving square, as scikit-image defines them for a
 * symmetric, normed matrix. */
#pragma once

#include "base/window.h"

#define TW_TEXTURE_NAMES "mean|variance|homogeneity|contrast|dissimilarity|entropy|second_moment|correlation"
enum { TW_TEXTURES = 8, TW_MOST_LEVELS = 256 };

typedef struct {
    int radius, levels;
    float least, greatest; /* the levels divide this range evenly; what lies beyond joins the nearest */
    const int *offsets;    /* columns to the east and rows to the south, in turn */
    size_t offset_count;
} TwTexture;

/* `values` cover the window grown by the radius. Each measure that is not NULL gets its mean over the offsets. Pairs
 * with nodata are left out, and a pixel that is nodata, or has no pair around it, gets NaN. */
void tw_texture(const TwTexture *texture, const float *values, TwWindow window, float *const measures[TW_TEXTURES]);
