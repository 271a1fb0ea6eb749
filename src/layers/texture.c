/* The matrix is never formed. As the square moves east, a column of pairs joins some sums and a column leaves them. The
 * sums are whole numbers, so they do not depend on where the square set out. */
#include "layers/texture.h"

#include "base/elementary.h"

enum { NO_LEVEL = -1 };
static const double ONE = 0x1p32;

/* Over pairs of levels i and j. Those with a fraction are in units of 1 / ONE. */
typedef struct {
    int64_t pairs, equal, levels, squares, distance, contrast, homogeneity;
} Sums;

/* Over the cells of the matrix, with both halves of it as one. */
typedef struct {
    int64_t squares, count_log_count;
} Cells;

typedef struct {
    const TwTexture *texture;
    TwWindow window, grown;
    int16_t *levels;
    int32_t *counts;
    int64_t *growth; /* of n ln n, from n to n + 1 */
    double *logs;
    int64_t homogeneity[TW_MOST_LEVELS];
    /* For the offset in hand: */
    int32_t *cells; /* of the pair whose box has its corner at each pixel: 2 x its place, + 1 on the diagonal; or -1 */
    Sums *columns;
    int32_t across, down; /* the pairs in a square */
    ptrdiff_t first, second;
} Scan;

static void add_sums(Sums *to, const Sums *from, int64_t sign)
{
    *to = (Sums){to->pairs + sign * from->pairs,
                 to->equal + sign * from->equal,
                 to->levels + sign * from->levels,
                 to->squares + sign * from->squares,
                 to->distance + sign * from->distance,
                 to->contrast + sign * from->contrast,
                 to->homogeneity + sign * from->homogeneity};
}

/* Moves a row of pairs into or out of the sums of the columns. */
static inline void count_row(const Scan *scan, int32_t row, int64_t sign)
{
    size_t start = (size_t)row * scan->grown.width;
    const int16_t *levels = scan->levels + start;
    for (int32_t x = 0; x < scan->window.width + scan->across - 1; x++) {
        int64_t i = levels[x + scan->first], j = levels[x + scan->second], distance = llabs(i - j);
        bool valid = (i | j) >= 0;
        scan->cells[start + x] =
            valid ? (int32_t)(2 * (MIN(i, j) * scan->texture->levels + distance) + (distance == 0)) : -1;
        if (valid)
            add_sums(&scan->columns[x],
                     &(Sums){1, distance == 0, i + j, i * i + j * j, distance, distance * distance,
                             scan->homogeneity[distance]},
                     sign);
    }
}

static inline void count_cells(const Scan *scan, const int32_t *column, int32_t sign, Cells *sums)
{
    for (int32_t y = 0; y < scan->down; y++, column += scan->grown.width) {
        if (*column < 0)
            continue;
        int32_t *count = &scan->counts[*column >> 1], lower = *count - (sign < 0);
        *count += sign;
        sums->squares += sign * ((int64_t)(2 * lower + 1) << (*column & 1));
        sums->count_log_count += sign * scan->growth[lower];
    }
}

static inline void add_measures(const Scan *scan, Sums sums, Cells cells, size_t pixel, float *const *measures)
{
    double share = 1 / (double)sums.pairs, spread = (double)(2 * sums.pairs * sums.squares - sums.levels * sums.levels);
    double own[TW_TEXTURES] = {0.5 * (double)sums.levels * share,
                               0.25 * spread * share * share,
                               (double)sums.homogeneity * share / ONE,
                               (double)sums.contrast * share,
                               (double)sums.distance * share,
                               scan->logs[sums.pairs] +
                                   (G_LN2 * (double)(sums.pairs - sums.equal) - (double)cells.count_log_count / ONE) *
                                       share,
                               0.5 * (double)cells.squares * share * share,
                               spread > 0 ? 1 - 2 * (double)(sums.pairs * sums.contrast) / spread : 1};
    _Pragma("GCC unroll 8") for (int m = 0; m < TW_TEXTURES; m++) if (measures[m]) measures[m][pixel] += (float)own[m];
}

static void scan_row(const Scan *scan, int32_t row, float *const *measures, float *offsets_seen)
{
    const int32_t *cells = scan->cells + (size_t)row * scan->grown.width;
    bool by_cell = measures[5] || measures[6];
    Sums sums = {0};
    Cells of_cells = {0};
    for (int32_t x = 1 - scan->across; x < scan->window.width + scan->across - 1; x++) {
        if (x < scan->window.width) {
            add_sums(&sums, &scan->columns[x + scan->across - 1], 1);
            if (by_cell)
                count_cells(scan, cells + x + scan->across - 1, 1, &of_cells);
        }
        if (x >= 0 && x < scan->window.width && sums.pairs > 0) {
            add_measures(scan, sums, of_cells, (size_t)row * scan->window.width + x, measures);
            offsets_seen[(size_t)row * scan->window.width + x]++;
        }
        if (x >= 0)
            add_sums(&sums, &scan->columns[x], -1);
        if (x >= 0 && by_cell)
            count_cells(scan, cells + x, -1, &of_cells);
    }
}

static void scan_offset(Scan *scan, int east, int south, float *const *measures, float *offsets_seen)
{
    scan->across = 2 * scan->texture->radius + 1 - abs(east);
    scan->down = 2 * scan->texture->radius + 1 - abs(south);
    scan->first = MAX(-east, 0) + (ptrdiff_t)MAX(-south, 0) * scan->grown.width;
    scan->second = scan->first + east + (ptrdiff_t)south * scan->grown.width;
    memset(scan->columns, 0, scan->grown.width * sizeof(Sums));
    for (int32_t row = 1 - scan->down; row < scan->window.height; row++) {
        count_row(scan, row + scan->down - 1, 1);
        if (row < 0)
            continue;
        scan_row(scan, row, measures, offsets_seen);
        count_row(scan, row, -1);
    }
}

static void make_tables(Scan *scan, size_t most_pairs)
{
    scan->logs[0] = 0;
    for (size_t n = 0; n < most_pairs; n++) {
        scan->logs[n + 1] = n ? tw_log((double)n + 1) : 0;
        scan->growth[n] = llround(ONE * (((double)n + 1) * scan->logs[n + 1] - (double)n * scan->logs[n]));
    }
    for (int distance = 0; distance < TW_MOST_LEVELS; distance++)
        scan->homogeneity[distance] = llround(ONE / (1 + distance * distance));
}

void tw_texture(const TwTexture *texture, const float *values, TwWindow window, float *const measures[TW_TEXTURES])
{
    Scan scan = {texture, window, tw_window_grow(window, texture->radius)};
    size_t all = tw_window_pixels(scan.grown), pixels = tw_window_pixels(window),
           side = 2 * (size_t)texture->radius + 1;
    g_autofree int16_t *levels = scan.levels = g_new(int16_t, all);
    g_autofree int32_t *cells = scan.cells = g_new(int32_t, all);
    g_autofree int32_t *counts = scan.counts = g_new0(int32_t, texture->levels * texture->levels);
    g_autofree int64_t *growth = scan.growth = g_new(int64_t, side * side);
    g_autofree double *logs = scan.logs = g_new(double, side *side + 1);
    g_autofree Sums *columns = scan.columns = g_new(Sums, scan.grown.width);
    g_autofree float *offsets_seen = g_new0(float, pixels);
    make_tables(&scan, side * side);
    for (size_t i = 0; i < all; i++) {
        double level =
            ((double)values[i] - texture->least) * texture->levels / ((double)texture->greatest - texture->least);
        levels[i] = (int16_t)(isnan(level) ? NO_LEVEL : CLAMP(level, 0, texture->levels - 1));
    }
    for (int m = 0; m < TW_TEXTURES; m++)
        if (measures[m])
            memset(measures[m], 0, pixels * sizeof(float));
    for (size_t k = 0; k < texture->offset_count; k++)
        scan_offset(&scan, texture->offsets[2 * k], texture->offsets[2 * k + 1], measures, offsets_seen);

    for (int32_t row = 0; row < window.height; row++) {
        const int16_t *centres = levels + tw_window_index(scan.grown, window.column, window.row + row);
        for (float *seen = offsets_seen + (size_t)row * window.width, *end = seen + window.width; seen < end; seen++)
            *seen = *centres++ == NO_LEVEL || *seen == 0 ? NAN : *seen;
    }
    for (int m = 0; m < TW_TEXTURES; m++)
        for (size_t i = 0; measures[m] && i < pixels; i++)
            measures[m][i] /= offsets_seen[i];
}
