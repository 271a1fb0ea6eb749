#include "graph/planes.h"

#include "raster/crs.h"
#include "raster/source.h"

#include <math.h>

/* The centres of the window's pixels in another CRS. */
typedef struct {
    double *x, *y;
} Centres;

struct TwPlaneReader {
    const TwSeriesState *state;
    TwWindow window;
    size_t pixels, groups;
    GHashTable *sources; /* product to its TwSource for each plane */
    GHashTable *centres; /* by CRS */
    uint16_t *flags;
    uint32_t *matches;
    struct {
        const TwCoverage *coverage;
        TwWindow window;  /* of its files */
        int32_t *nearest; /* for each pixel, a place in that, or -1 */
    } warp;
};

static void free_sources(gpointer data)
{
    TwSource **sources = data;
    for (size_t i = 0; i < TW_MOST_PLANES; i++)
        g_clear_pointer(&sources[i], tw_source_free);
    g_free(sources);
}

static void free_centres(gpointer centres)
{
    g_free(((Centres *)centres)->x);
    g_free(centres);
}

TwPlaneReader *tw_plane_reader_new(const TwSeriesState *state)
{
    TwPlaneReader *reader = g_new0(TwPlaneReader, 1);
    reader->state = state;
    reader->sources = g_hash_table_new_full(NULL, NULL, NULL, free_sources);
    reader->centres = g_hash_table_new_full(NULL, NULL, NULL, free_centres);
    return reader;
}

void tw_plane_reader_free(TwPlaneReader *reader)
{
    g_hash_table_unref(reader->sources);
    g_hash_table_unref(reader->centres);
    tw_free_aligned(reader->flags);
    g_free(reader->matches);
    g_free(reader->warp.nearest);
    g_free(reader);
}

static gboolean is_not_visited(gpointer product, gpointer sources, gpointer visited)
{
    (void)sources;
    return !g_hash_table_contains(visited, product);
}

void tw_plane_reader_move(TwPlaneReader *reader, TwWindow window, const TwVisit *visits, size_t count)
{
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < count; i++)
        g_hash_table_add(visited, (gpointer)visits[i].product);
    g_hash_table_foreach_remove(reader->sources, is_not_visited, visited);
    g_hash_table_remove_all(reader->centres);
    reader->window = window;
    reader->pixels = tw_window_pixels(window);
    reader->groups = tw_group_count(reader->pixels);
    reader->warp.coverage = NULL;
    tw_free_aligned(reader->flags);
    reader->flags = tw_alloc_aligned(reader->groups * TW_GROUP, sizeof *reader->flags);
    reader->matches = g_renew(uint32_t, reader->matches, 2 * reader->groups);
}

/* Planes that are bands of one file share its source. */
static TwSource *find_source(TwPlaneReader *reader, const TwProduct *product, size_t plane)
{
    TwSource **sources = g_hash_table_lookup(reader->sources, product);
    if (!sources)
        g_hash_table_insert(reader->sources, (gpointer)product, sources = g_new0(TwSource *, TW_MOST_PLANES));
    size_t first = 0;
    while (product->files[first].stem != product->files[plane].stem ||
           product->files[first].ending != product->files[plane].ending)
        first++;
    if (!sources[first]) {
        g_autofree char *path = tw_file_path(&product->files[first]);
        sources[first] = tw_source_new(path);
    }
    return sources[first];
}

static const Centres *find_centres(TwPlaneReader *reader, const char *crs)
{
    Centres *centres = g_hash_table_lookup(reader->centres, crs);
    if (centres)
        return centres;
    const TwGrid *grid = &reader->state->grid;
    TwWindow window = reader->window;
    centres = g_new(Centres, 1);
    centres->x = g_new(double, 2 * reader->pixels);
    centres->y = centres->x + reader->pixels;
    for (int32_t row = window.row; row < window.row + window.height; row++) {
        for (int32_t column = window.column; column < window.column + window.width; column++) {
            centres->x[tw_window_index(window, column, row)] = tw_grid_x(grid, column + 0.5);
            centres->y[tw_window_index(window, column, row)] = tw_grid_y(grid, row + 0.5);
        }
    }
    tw_crs_transform(grid->crs, crs, reader->pixels, centres->x, centres->y);
    g_hash_table_insert(reader->centres, (gpointer)crs, centres);
    return centres;
}

/* A warped product gives each pixel its nearest one, which keeps QA bits and reflectance together. */
static void prepare_warp(TwPlaneReader *reader, const TwCoverage *coverage)
{
    if (reader->warp.coverage == coverage)
        return;
    TwGrid own = coverage->footprint->grid;
    const Centres *centres = find_centres(reader, own.crs);
    int32_t *nearest = reader->warp.nearest = g_renew(int32_t, reader->warp.nearest, 2 * reader->pixels),
            *rows = nearest + reader->pixels;
    int32_t left = INT32_MAX, top = INT32_MAX, right = -1, bottom = -1;
    for (size_t i = 0; i < reader->pixels; i++) {
        double column = (centres->x[i] - own.left) / own.size_x, row = (own.top - centres->y[i]) / own.size_y;
        bool inside = (column >= 0) & (column < own.extent.width) & (row >= 0) & (row < own.extent.height);
        nearest[i] = (int32_t)(inside ? column : -1);
        rows[i] = (int32_t)(inside ? row : -1);
    }
    for (size_t i = 0; i < reader->pixels; i++) {
        left = MIN(left, nearest[i] & INT32_MAX);
        top = MIN(top, rows[i] & INT32_MAX);
        right = MAX(right, nearest[i]);
        bottom = MAX(bottom, rows[i]);
    }
    TwWindow window = reader->warp.window =
        right < 0 ? (TwWindow){0} : (TwWindow){left, top, right - left + 1, bottom - top + 1};
    for (size_t i = 0; i < reader->pixels; i++)
        nearest[i] = nearest[i] < 0 ? -1 : (rows[i] - top) * window.width + nearest[i] - left;
    reader->warp.coverage = coverage;
}

typedef struct {
    const TwPlaneReader *reader;
    const TwVisit *visit;
} Interest;

static bool has_usable_pixels(const void *context, TwWindow in_file)
{
    const Interest *interest = context;
    TwWindow reach = interest->visit->coverage->reach;
    for (int32_t row = in_file.row; row < in_file.row + in_file.height; row++)
        if (tw_bits_any(interest->visit->usable,
                        tw_window_index(interest->reader->window, reach.column + in_file.column, reach.row + row),
                        (size_t)in_file.width))
            return true;
    return false;
}

/* Reads a window of the product's footprint. A pixel of a coarser band stands for each of those that it covers. */
static bool read_footprint(TwPlaneReader *reader, const TwProduct *product, size_t plane, TwWindow window,
                           const TwWanted *wanted, bool as_float, void *samples, size_t stride, GError **error)
{
    TwSource *source = find_source(reader, product, plane);
    int band = product->files[plane].encoding->band, factor = product->files[plane].encoding->coarseness + 1;
    TwWindow own = {window.column / factor, window.row / factor,
                    (window.column + window.width - 1) / factor - window.column / factor + 1,
                    (window.row + window.height - 1) / factor - window.row / factor + 1};
    tw_autofree_aligned void *coarse = factor > 1 ? tw_alloc_aligned(tw_window_pixels(own), sizeof(float)) : NULL;
    if (!(as_float ? tw_source_read_float(source, band, own, coarse ? coarse : samples,
                                          coarse ? (size_t)own.width : stride, error)
                   : tw_source_read(source, band, own, coarse ? NULL : wanted, coarse ? coarse : samples,
                                    coarse ? (size_t)own.width : stride, error)))
        return false;
    for (int32_t row = 0; coarse && row < window.height; row++) {
        size_t from = tw_window_index(own, own.column, (window.row + row) / factor), to = (size_t)row * stride;
        for (int32_t i = 0, left = factor - window.column % factor; i < window.width; i++) {
            if (as_float)
                ((float *)samples)[to + i] = ((const float *)coarse)[from];
            else
                ((uint16_t *)samples)[to + i] = ((const uint16_t *)coarse)[from];
            from += --left == 0;
            left = left ? left : factor;
        }
    }
    return true;
}

static bool read_warped(TwPlaneReader *reader, const TwVisit *visit, size_t plane, bool as_float, void *samples,
                        GError **error)
{
    prepare_warp(reader, visit->coverage);
    TwWindow window = reader->warp.window;
    tw_autofree_aligned void *own = tw_alloc_aligned(tw_window_pixels(window), as_float ? 4 : 2);
    if (!read_footprint(reader, visit->product, plane, window, NULL, as_float, own, (size_t)window.width, error))
        return false;
    const int32_t *nearest = reader->warp.nearest;
    for (size_t i = 0; i < (as_float ? reader->pixels : 0); i++)
        ((float *)samples)[i] = ((const float *)own)[MAX(nearest[i], 0)];
    for (size_t i = 0; i < (as_float ? 0 : reader->pixels); i++)
        ((uint16_t *)samples)[i] = ((const uint16_t *)own)[MAX(nearest[i], 0)];
    return true;
}

static bool read_samples(TwPlaneReader *reader, const TwVisit *visit, size_t plane, bool as_float, void *samples,
                         GError **error)
{
    if (visit->coverage->warped)
        return read_warped(reader, visit, plane, as_float, samples, error);
    TwWindow reach = visit->coverage->reach, part = tw_window_intersection(reach, reader->window);
    TwWindow in_file = {part.column - reach.column, part.row - reach.row, part.width, part.height};
    size_t first = tw_window_index(reader->window, part.column, part.row) * (as_float ? 4 : 2);
    TwWanted wanted = {has_usable_pixels, &(Interest){reader, visit}};
    return read_footprint(reader, visit->product, plane, in_file, &wanted, as_float, (char *)samples + first,
                          (size_t)reader->window.width, error);
}

bool tw_read_plane(TwPlaneReader *reader, const TwVisit *visit, size_t plane, uint16_t *samples, GError **error)
{
    if (visit->product->files[plane].stem)
        return read_samples(reader, visit, plane, false, samples, error);
    memset(samples, 0, reader->pixels * sizeof *samples);
    return true;
}

static TwRange valid_range(const TwSeriesState *state, const TwProduct *product, size_t plane)
{
    TwRange range = product->files[plane].encoding->range;
    if (plane < state->band_count) {
        range.least = fmax(range.least, (state->least - range.offset) / range.scale);
        range.greatest = fmin(range.greatest, (state->greatest - range.offset) / range.scale);
    }
    return range;
}

TwScaling tw_plane_scaling(const TwSeriesState *state, const TwProduct *product, size_t plane)
{
    if (!product->files[plane].stem)
        return tw_scaling(false, 1, 0, 0, 0, NAN);
    const TwEncoding *encoding = product->files[plane].encoding;
    TwRange range = valid_range(state, product, plane);
    /* Scenes declare 0 as the fill of their angles, but a view straight down is as good as any. */
    bool zero_is_valid = state->catalog->request.planes[plane].kind >= TW_FIRST_ANGLE && encoding->fill == 0;
    return tw_scaling(encoding->samples == TW_SAMPLES_INT16, range.scale, range.offset, range.least, range.greatest,
                      zero_is_valid ? NAN : encoding->fill);
}

bool tw_read_floats(TwPlaneReader *reader, const TwVisit *visit, size_t plane, float *values, GError **error)
{
    memset(values, 0, reader->groups * TW_GROUP * sizeof *values);
    return read_samples(reader, visit, plane, true, values, error);
}

bool tw_read_physical(TwPlaneReader *reader, const TwVisit *visit, size_t plane, float *values, GError **error)
{
    if (!tw_read_floats(reader, visit, plane, values, error))
        return false;
    TwRange range = valid_range(reader->state, visit->product, plane);
    float fill = (float)visit->product->files[plane].encoding->fill;
    for (size_t i = 0; i < reader->pixels; i++) {
        bool valid = (values[i] >= range.least) & (values[i] <= range.greatest) & (values[i] != fill) &
                     (fabsf(values[i]) < 3e38F);
        values[i] = valid ? (float)(values[i] * range.scale + range.offset) : NAN;
    }
    return true;
}

static void set_covered(TwPlaneReader *reader, const TwVisit *visit)
{
    memset(visit->usable, 0, reader->groups * sizeof *visit->usable);
    if (visit->coverage->warped) {
        prepare_warp(reader, visit->coverage);
        for (size_t i = 0; i < reader->pixels; i++)
            visit->usable[i / TW_GROUP] |= (uint32_t)(reader->warp.nearest[i] >= 0) << i % TW_GROUP;
        return;
    }
    TwWindow part = tw_window_intersection(visit->coverage->reach, reader->window);
    for (int32_t row = part.row; row < part.row + part.height; row++)
        tw_bits_set(visit->usable, tw_window_index(reader->window, part.column, row), (size_t)part.width);
}

/* Clears the bits of pixels whose flags match. */
static void exclude(TwPlaneReader *reader, const TwQaRule *rule, uint32_t *restrict bits)
{
    const uint32_t *matches = reader->matches;
    TW_CALL(tw_qa_match)(rule, reader->flags, reader->groups, reader->matches);
    for (size_t group = 0, count = reader->groups; group < count; group++)
        bits[group] &= ~matches[group];
}

static void note_snow(TwPlaneReader *reader, const TwVisit *visit, uint32_t *restrict snow)
{
    TwQaRule rule = tw_qa_rule(visit->product->family, 1 << TW_QA_SNOW);
    TwQaRule hidden = tw_qa_rule(visit->product->family, reader->state->excluded & ~(1U << TW_QA_SNOW));
    uint32_t *seen = reader->matches + reader->groups;
    TW_CALL(tw_qa_match)(&rule, reader->flags, reader->groups, seen);
    if (!tw_bits_any(seen, 0, reader->pixels))
        return;
    exclude(reader, &hidden, seen);
    for (size_t group = 0, count = reader->groups; group < count; group++)
        snow[group] |= seen[group] & visit->usable[group];
}

static TwQaRule saturation_rule(const TwSeriesState *state, const TwProduct *product)
{
    TwQaRule rule = {0};
    for (size_t band = 0; band < state->band_count; band++)
        rule.bits |= 1 << (strtol(tw_band_number(product->sensor, &state->catalog->request.planes[band]), NULL, 10) +
                           product->family->saturation_shift);
    return rule;
}

bool tw_read_quality(TwPlaneReader *reader, const TwVisit *visit, uint32_t *snow, GError **error)
{
    const TwSeriesState *state = reader->state;
    const TwProduct *product = visit->product;
    set_covered(reader, visit);
    if (product->files[state->quality_plane].stem && tw_bits_any(visit->usable, 0, reader->pixels)) {
        TwQaRule rule = tw_qa_rule(product->family, state->excluded);
        if (!tw_read_plane(reader, visit, (size_t)state->quality_plane, reader->flags, error))
            return false;
        if (snow)
            note_snow(reader, visit, snow);
        exclude(reader, &rule, visit->usable);
    }
    if (product->files[state->saturation_plane].stem && tw_bits_any(visit->usable, 0, reader->pixels)) {
        TwQaRule rule = saturation_rule(state, product);
        if (!tw_read_plane(reader, visit, (size_t)state->saturation_plane, reader->flags, error))
            return false;
        exclude(reader, &rule, visit->usable);
    }
    return true;
}
