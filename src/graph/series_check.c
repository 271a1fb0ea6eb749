/* Files that were rescaled or renamed on the way to the user would give a wrong map and no error. A look at a few
 * clear pixels of each kind of product catches them. */
#include "base/bytes.h"
#include "cluster/tasks.h"
#include "graph/planes.h"

#include <math.h>

enum { PRODUCTS_OF_A_KIND = 12, SIDE = 128, LEAST_PIXELS = 64 };

/* Land and water lie well inside these. Over water the mean of a band can be a little below 0, but not that of all. */
static const double DARKEST = -0.08, BRIGHTEST = 1.25, BRIGHTEST_SNOW = 1.7, FAINTEST = 0.001;

typedef struct {
    double pixels, darkest, brightest; /* the last two are means of single bands */
} Look;

typedef struct {
    TwSeriesState *state;
    GArray *visits; /* TwVisit */
} Check;

static bool look_at_window(const TwSeriesState *state, TwPlaneReader *reader, const TwVisit *visit, TwWindow window,
                           Look *look, GError **error)
{
    uint16_t samples[SIDE * SIDE] __attribute__((aligned(64)));
    float values[SIDE * SIDE];
    tw_plane_reader_move(reader, window, visit, 1);
    if (!tw_read_quality(reader, visit, NULL, error))
        return false;
    *look = (Look){.darkest = INFINITY, .brightest = -INFINITY};
    for (size_t band = 0; band < state->band_count; band++) {
        const TwEncoding *encoding = visit->product->files[band].encoding;
        bool floats = encoding->samples >= TW_SAMPLES_OTHER;
        if (!(floats ? tw_read_floats(reader, visit, band, values, error)
                     : tw_read_plane(reader, visit, band, samples, error)))
            return false;
        double sum = 0, count = 0;
        for (size_t i = 0; i < tw_window_pixels(window); i++) {
            if (!tw_bit(visit->usable, i))
                continue;
            double stored = floats                                  ? values[i]
                            : encoding->samples == TW_SAMPLES_INT16 ? (int16_t)samples[i]
                                                                    : samples[i];
            double value = stored * encoding->range.scale + encoding->range.offset;
            /* Whole numbers below the range are fill. Fractions there were scaled already. */
            bool counts = fabs(stored) < 3e38 && stored != encoding->fill &&
                          (stored >= encoding->range.least || stored != floor(stored));
            sum += counts ? value : 0;
            count += counts;
        }
        look->pixels = band == 0 ? count : MIN(look->pixels, count);
        look->darkest = fmin(look->darkest, sum / count);
        look->brightest = fmax(look->brightest, sum / count);
    }
    return true;
}

/* Tries the middle of a product, and then its quarters, until it finds clear pixels. */
static bool look_at_product(void *context, size_t task, GByteArray *result, GError **error)
{
    (void)error;
    static const int PLACES[][2] = {{2, 2}, {1, 1}, {3, 3}, {1, 3}, {3, 1}};
    const Check *check = context;
    g_autoptr(TwPlaneReader) reader = tw_plane_reader_new(check->state);
    uint32_t usable[SIDE * SIDE / TW_GROUP];
    TwVisit visit = g_array_index(check->visits, TwVisit, task);
    TwWindow reach = tw_window_intersection(visit.coverage->reach, check->state->grid.extent);
    Look look = {0};
    visit.usable = usable;
    for (size_t i = 0; i < G_N_ELEMENTS(PLACES) && look.pixels < LEAST_PIXELS; i++) {
        TwWindow window = {reach.column + tw_round_down(reach.width * PLACES[i][0] / 4, SIDE),
                           reach.row + tw_round_down(reach.height * PLACES[i][1] / 4, SIDE), SIDE, SIDE};
        if (!look_at_window(check->state, reader, &visit, tw_window_intersection(window, reach), &look, NULL))
            look.pixels = 0; /* damage is reported by the stage that needs the block */
    }
    TW_PUT(result, look);
    return true;
}

static bool is_implausible(Look look)
{
    return look.brightest > BRIGHTEST || look.brightest < DARKEST ||
           (look.darkest < 2 * DARKEST && look.brightest < 0.05) || (look.darkest > 0 && look.brightest < FAINTEST);
}

static bool same_kind(const TwProduct *a, const TwProduct *b)
{
    return a->family == b->family && a->sensor == b->sensor &&
           a->files[0].encoding->samples == b->files[0].encoding->samples;
}

/* A few products of each kind, spread over the catalog, with those of a kind side by side. */
static GArray *choose_visits(const TwSeriesState *state)
{
    g_autoptr(GPtrArray) kinds = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (guint i = 0; i < state->coverages->len; i++) {
        const TwCoverage *coverage = &g_array_index(state->coverages, TwCoverage, i);
        for (guint k = 0; k < coverage->products->len; k++) {
            TwVisit visit = {state->usable->pdata[g_array_index(coverage->products, uint32_t, k)], coverage, NULL};
            guint kind = 0;
            while (kind < kinds->len &&
                   !same_kind(g_array_index((GArray *)kinds->pdata[kind], TwVisit, 0).product, visit.product))
                kind++;
            if (kind == kinds->len)
                g_ptr_array_add(kinds, g_array_new(FALSE, FALSE, sizeof(TwVisit)));
            g_array_append_val(kinds->pdata[kind], visit);
        }
    }
    GArray *visits = g_array_new(FALSE, FALSE, sizeof(TwVisit));
    for (guint kind = 0; kind < kinds->len; kind++) {
        const GArray *all = kinds->pdata[kind];
        for (size_t i = 0, count = MIN(all->len, PRODUCTS_OF_A_KIND); i < count; i++)
            g_array_append_val(visits, g_array_index(all, TwVisit, i * all->len / count));
    }
    return visits;
}

static bool fail_implausible(const TwNode *node, const TwProduct *product, Look look, GError **error)
{
    g_autofree char *path = tw_file_path(&product->files[0]);
    TwRange range = product->files[0].encoding->range;
    return tw_fail(
        error, TW_ERROR_INPUT,
        "%s: its reflectance is implausible: with a scale of %g and an offset of %g, the bands of clear "
        "pixels average %.4g to %.4g. Set %s.scale and %s.offset to what the files hold, or %s.check_reflectance: "
        "false if this is right",
        path, range.scale, range.offset, look.darkest, look.brightest, node->key, node->key, node->key);
}

bool tw_series_check_reflectance(TwNode *node, TwSeriesState *state, GError **error)
{
    g_autoptr(GArray) visits = choose_visits(state);
    g_autoptr(GPtrArray) looks = tw_tasks_run(
        &(TwTasks){.count = visits->len, .run = look_at_product, .context = &(Check){state, visits}}, error);
    if (!looks)
        return false;
    const TwProduct *worst = NULL;
    Look worst_look = {0};
    int seen = 0, implausible = 0, far_out = 0;
    for (guint i = 0; i < visits->len; i++) {
        const TwProduct *product = g_array_index(visits, TwVisit, i).product;
        Look look;
        memcpy(&look, g_bytes_get_data(looks->pdata[i], NULL), sizeof look);
        seen += look.pixels >= LEAST_PIXELS;
        if (look.pixels >= LEAST_PIXELS && is_implausible(look)) {
            worst = product;
            worst_look = look;
            implausible++;
            far_out += look.brightest <= BRIGHTEST || look.brightest > BRIGHTEST_SNOW;
        }
        if (i + 1 < visits->len && same_kind(product, g_array_index(visits, TwVisit, i + 1).product))
            continue;
        if (worst && (far_out > 1 || 2 * implausible > seen)) /* a few may be cloud or snow that QA missed */
            return fail_implausible(node, worst, worst_look, error);
        seen = implausible = far_out = 0;
    }
    return true;
}
