/* Fills a window of a series. QA is read first, for all dates: it says which blocks need not be inflated at all, and
 * exactly how much memory the rest will take. */
#include "base/stop.h"
#include "graph/planes.h"
#include "layers/compositing.h"

/* What a rank holds besides the cube: libraries, buffers, the catalog and a model. */
static const size_t OTHER_MEMORY = (size_t)136 << 20, DEFAULT_MEMORY = (size_t)512 << 20,
                    SMALLEST_CUBE = (size_t)8 << 20;

/* One for all series, so that several epochs take no more memory than one. */
static TwCube cube;

typedef struct {
    const TwSeriesState *state;
    TwWindow window;
    size_t groups, cube_planes;
    GArray *visits;      /* TwVisit; those that compete for a pixel are side by side */
    TwScaling *scalings; /* [visit][plane of the cube] */
    GPtrArray *buffers;  /* planes of samples, for the visits in hand */
} Pass;

static TwVisit *visit_at(const Pass *pass, size_t index)
{
    return &g_array_index(pass->visits, TwVisit, index);
}

/* Visits with the same number give a pixel one observation between them: those of a week, or of one overpass. */
static int64_t contest_of(const TwSeriesState *state, const TwProduct *product)
{
    if (state->choice_planes >= 0)
        return (int64_t)tw_year_of(product->overpass) * 64 + tw_week_of(product->overpass);
    return product->overpass;
}

static bool compete(const TwSeriesState *state, const TwProduct *a, const TwProduct *b)
{
    return contest_of(state, a) == contest_of(state, b) &&
           (state->choice_planes >= 0 || a->sensor == b->sensor ||
            (a->family != b->family && g_str_equal(tw_instrument(a->sensor), tw_instrument(b->sensor))));
}

static gint compare_visits(gconstpointer first, gconstpointer second)
{
    const TwProduct *a = ((const TwVisit *)first)->product, *b = ((const TwVisit *)second)->product;
    int order[] = {a->overpass - b->overpass,
                   strcmp(tw_instrument(a->sensor), tw_instrument(b->sensor)),
                   strcmp(a->sensor->code, b->sensor->code),
                   a->day - b->day,
                   strcmp(a->tile, b->tile),
                   a->time - b->time};
    for (size_t i = 0; i < G_N_ELEMENTS(order); i++)
        if (order[i] != 0)
            return order[i];
    return 0;
}

static GArray *find_visits(const TwSeriesState *state, TwWindow window)
{
    GArray *visits = g_array_new(FALSE, FALSE, sizeof(TwVisit));
    for (guint i = 0; i < state->coverages->len; i++) {
        const TwCoverage *coverage = &g_array_index(state->coverages, TwCoverage, i);
        for (guint k = 0; tw_window_meets(coverage->reach, window) && k < coverage->products->len; k++)
            g_array_append_val(visits, ((TwVisit){state->usable->pdata[g_array_index(coverage->products, uint32_t, k)],
                                                  coverage, NULL}));
    }
    g_array_sort(visits, compare_visits);
    return visits;
}

static uint16_t **buffers(Pass *pass, size_t first, size_t count)
{
    while (pass->buffers->len < first + count)
        g_ptr_array_add(pass->buffers, tw_alloc_aligned(pass->groups * TW_GROUP, sizeof(uint16_t)));
    return (uint16_t **)pass->buffers->pdata + first;
}

static bool is_seen(const Pass *pass, const TwVisit *visit)
{
    return tw_bits_any(visit->usable, 0, pass->groups * TW_GROUP);
}

/* Reads the planes that go into the cube, and clears the pixels in which any is not valid. */
static bool read_visit(Pass *pass, size_t index, uint16_t **planes, GError **error)
{
    const TwSeriesState *state = pass->state;
    const TwVisit *visit = visit_at(pass, index);
    tw_autofree_aligned float *values =
        state->plan.floats ? tw_alloc_aligned(pass->groups * TW_GROUP, sizeof *values) : NULL;
    for (size_t plane = 0, slot = 0; slot < pass->cube_planes; plane++) {
        if (values && plane < state->band_count) {
            if (!tw_read_physical(pass->state->reader, visit, plane, values, error))
                return false;
            tw_split_floats(values, pass->groups, planes[slot], planes[slot + 1], visit->usable);
            slot += 2;
            continue;
        }
        TwScaling *scaling = &pass->scalings[index * pass->cube_planes + slot];
        *scaling = tw_plane_scaling(state, visit->product, plane);
        if (!tw_read_plane(pass->state->reader, visit, plane, planes[slot], error))
            return false;
        TW_CALL(tw_screen_range)(scaling, planes[slot++], pass->groups, visit->usable);
    }
    return true;
}

static void give_way(const Pass *pass, uint32_t *restrict bits, const uint32_t *winner)
{
    for (size_t group = 0; group < pass->groups; group++)
        bits[group] &= ~winner[group];
}

static bool choose_best(Pass *pass, const size_t *rivals, size_t count, GError **error)
{
    size_t pixels = pass->groups * TW_GROUP;
    g_autofree float *values = g_new0(float, 2 * pixels);
    g_autofree uint32_t *taken = g_new0(uint32_t, pass->groups);
    TwBest best = {values, values + pixels, taken};
    uint16_t **planes = buffers(pass, count * pass->cube_planes, TW_CHOICE_PLANES);
    for (size_t i = 0; i < count; i++) {
        const TwVisit *visit = visit_at(pass, rivals[i]);
        TwScaling scalings[TW_CHOICE_PLANES];
        for (size_t k = 0, plane = (size_t)pass->state->choice_planes; k < TW_CHOICE_PLANES; k++, plane++) {
            scalings[k] = tw_plane_scaling(pass->state, visit->product, plane);
            if (!tw_read_plane(pass->state->reader, visit, plane, planes[k], error))
                return false;
        }
        TW_CALL(tw_challenge_best)(&best, planes, scalings, pass->groups, visit->usable);
        for (size_t earlier = 0; earlier < i; earlier++)
            give_way(pass, visit_at(pass, rivals[earlier])->usable, visit->usable);
    }
    return true;
}

/* Of one overpass the first usable observation counts, and of a week the best. */
static bool add_contest(Pass *pass, size_t first, size_t end, GError **error)
{
    g_autofree size_t *rivals = g_new(size_t, end - first);
    size_t count = 0;
    for (size_t index = first; index < end; index++) {
        for (size_t i = 0; i < count && pass->state->choice_planes < 0; i++)
            give_way(pass, visit_at(pass, index)->usable, visit_at(pass, rivals[i])->usable);
        if (!is_seen(pass, visit_at(pass, index)))
            continue;
        if (!read_visit(pass, index, buffers(pass, count * pass->cube_planes, pass->cube_planes), error))
            return false;
        rivals[count++] = index;
    }
    if (count > 1 && pass->state->choice_planes >= 0 && !choose_best(pass, rivals, count, error))
        return false;
    for (size_t i = 0; i < count; i++)
        TW_CALL(tw_cube_add)
    (&cube, (uint32_t)rivals[i], buffers(pass, i * pass->cube_planes, pass->cube_planes),
     visit_at(pass, rivals[i])->usable);
    return true;
}

static bool fill_cube(Pass *pass, GError **error)
{
    for (size_t first = 0, end = 0; first < pass->visits->len; first = end) {
        while (end < pass->visits->len &&
               compete(pass->state, visit_at(pass, first)->product, visit_at(pass, end)->product))
            end++;
        if (!tw_carry_on(error) || !add_contest(pass, first, end, error))
            return false;
    }
    return true;
}

static void compute_metrics(const Pass *pass, const TwColumn *columns, const uint32_t *snow)
{
    const TwSeriesState *state = pass->state;
    TwMetricsPlan plan = state->plan;
    g_autofree TwMetric *metrics = g_memdup2(state->metrics->data, plan.metric_count * sizeof *metrics);
    for (size_t i = 0; i < plan.metric_count; i++)
        metrics[i].result = columns[i].data;
    plan.metrics = metrics;
    plan.scalings = pass->scalings;
    uint16_t *observations = columns[state->extras[TW_SERIES_OBSERVATIONS]].data;
    g_autofree uint16_t *unwanted = observations ? NULL : g_new(uint16_t, pass->groups * TW_GROUP);
    TW_CALL(tw_metrics)(&plan, &cube, observations ? observations : unwanted);
    for (size_t i = 0; snow && i < tw_window_pixels(pass->window); i++)
        ((uint8_t *)columns[state->extras[TW_SERIES_SNOW]].data)[i] = tw_bit(snow, i);
}

static size_t cube_budget(const TwNode *node, TwWindow window)
{
    const TwSeriesState *state = node->state;
    size_t memory = (size_t)tw_json_integer(node->graph->config->values, "memory", (int64_t)DEFAULT_MEMORY);
    size_t others = OTHER_MEMORY + tw_window_pixels(window) * (2 * node->bands->len + 32) +
                    state->catalog->products->len * (size_t)600;
    return memory > others + SMALLEST_CUBE ? memory - others : SMALLEST_CUBE;
}

/* Sets `pieces` to 1 and fills the window, or else to the number of pieces that it has to be cut into. */
static bool try_window(Pass *pass, size_t budget, const TwColumn *columns, size_t *pieces, GError **error)
{
    size_t count = pass->visits->len, groups = pass->groups, observations = 0;
    g_autofree uint32_t *bits = g_new(uint32_t, (count + 1) * groups);
    g_autofree uint32_t *room = g_new0(uint32_t, 2 * groups);
    uint32_t *snow = columns[pass->state->extras[TW_SERIES_SNOW]].data ? room + groups : NULL;
    tw_plane_reader_move(pass->state->reader, pass->window, visit_at(pass, 0), count);
    for (size_t i = 0; i < count; i++) {
        const uint32_t *usable = visit_at(pass, i)->usable = bits + i * groups;
        if (!tw_carry_on(error) || !tw_read_quality(pass->state->reader, visit_at(pass, i), snow, error))
            return false;
        for (size_t group = 0; group < groups; group++)
            room[group] += usable[group] != 0;
    }
    for (size_t group = 0; group < groups; group++)
        observations += room[group];
    size_t bytes = tw_cube_bytes(observations, pass->cube_planes) + count * groups * sizeof *bits;
    *pieces = MIN(bytes / budget + 1, (size_t)pass->window.height);
    if (*pieces > 1)
        return true;
    tw_cube_prepare(&cube, room, groups, pass->cube_planes);
    if (!fill_cube(pass, error))
        return false;
    compute_metrics(pass, columns, snow);
    return true;
}

static bool fill_rows(TwNode *node, TwWindow window, size_t budget, const TwColumn *columns, GError **error)
{
    const TwSeriesState *state = node->state;
    g_autoptr(GArray) visits = find_visits(state, window);
    if (visits->len > TW_MOST_OBSERVATIONS)
        return tw_node_fail(node, NULL, error, "%u products cover one place, which is past the limit of %d",
                            visits->len, TW_MOST_OBSERVATIONS);
    size_t cube_planes = state->band_count * (state->plan.floats ? 2 : 1) + (state->nbar ? TW_ANGLES : 0), pieces = 1;
    g_autofree TwScaling *scalings = g_new0(TwScaling, (visits->len + 1) * cube_planes);
    g_autoptr(GPtrArray) planes = g_ptr_array_new_with_free_func(tw_free_aligned);
    Pass pass = {state, window, tw_group_count(tw_window_pixels(window)), cube_planes, visits, scalings, planes};
    if (!try_window(&pass, budget, columns, &pieces, error))
        return false;
    /* In order: each piece writes a little past its end, into the next. */
    g_autofree TwColumn *own = g_new(TwColumn, node->bands->len);
    for (size_t piece = 0; pieces > 1 && piece < pieces; piece++) {
        int32_t top = (int32_t)((size_t)window.height * piece / pieces),
                bottom = (int32_t)((size_t)window.height * (piece + 1) / pieces);
        for (guint band = 0; band < node->bands->len; band++)
            own[band] = tw_column_from(columns[band], (size_t)top * (size_t)window.width);
        if (!fill_rows(node, (TwWindow){window.column, window.row + top, window.width, bottom - top}, budget, own,
                       error))
            return false;
    }
    return true;
}

bool tw_series_fill(TwNode *node, TwWindow window, const TwColumn *columns, GError **error)
{
    TwSeriesState *state = node->state;
    if (!state->reader)
        state->reader = tw_plane_reader_new(state);
    return fill_rows(node, window, cube_budget(node, window), columns, error);
}

void tw_series_release(TwNode *node)
{
    TwSeriesState *state = node->state;
    g_clear_pointer(&state->reader, tw_plane_reader_free);
    tw_cube_clear(&cube);
}
