/* Outlines and the sieve, on random pictures. */
#include "base/random.h"
#include "layers/patches.h"

#include <math.h>

enum { SIDE = 40, PIXELS = SIDE * SIDE };
static const TwWindow WHOLE = {-7, -20, SIDE, SIDE};

/* A pixel often repeats a neighbour. The rim is nodata. */
static void draw(TwRandom *random, uint32_t classes, float *values)
{
    double smoothness = tw_random_uniform(random);
    for (int i = 0; i < PIXELS; i++) {
        bool inside = tw_window_holds(tw_window_grow(WHOLE, -1), WHOLE.column + i % SIDE, WHOLE.row + i / SIDE);
        float near = inside && tw_random_uniform(random) < smoothness
                         ? values[i - (tw_random_below(random, 2) ? 1 : SIDE)]
                         : NAN;
        values[i] = !inside || tw_random_below(random, 40) == 0 ? NAN
                    : isnan(near)                               ? (float)tw_random_below(random, classes)
                                                                : near;
    }
}

/* Twice the signed area. No corner may come twice. */
static int64_t check_ring(const int32_t *corners, size_t count)
{
    int64_t area = 0;
    for (size_t i = 0; i < count; i++) {
        const int32_t *a = corners + 2 * i, *b = corners + 2 * ((i + 1) % count);
        g_assert_true((a[0] == b[0]) != (a[1] == b[1]));
        area += (int64_t)a[1] * b[0] - (int64_t)a[0] * b[1];
        for (size_t k = 0; k < i; k++)
            g_assert_false(corners[2 * k] == a[0] && corners[2 * k + 1] == a[1]);
    }
    return area;
}

static void outlines_enclose_their_pixels(void)
{
    TwRandom random = tw_random(1, TW_DRAW_SIMULATION, 0);
    size_t holes = 0;
    for (int trial = 0; trial < 60; trial++) {
        float values[PIXELS];
        g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(TwRun));
        draw(&random, 2, values);
        tw_find_runs(values, WHOLE, runs);
        for (size_t patch = tw_number_patches(runs); patch-- > 0;) {
            g_autoptr(GArray) own = g_array_new(FALSE, FALSE, sizeof(TwRun));
            g_autoptr(GArray) corners = g_array_new(FALSE, FALSE, sizeof(int32_t));
            g_autoptr(GArray) ends = g_array_new(FALSE, FALSE, sizeof(size_t));
            int64_t left = 0;
            for (const TwRun *run = (void *)runs->data; run < (TwRun *)(void *)runs->data + runs->len; run++) {
                g_array_append_vals(own, run, run->patch == patch);
                left += run->patch == patch ? 2 * run->length : 0;
            }
            tw_trace_patch((TwRun *)(void *)own->data, own->len, corners, ends);
            for (size_t ring = 0, first = 0; ring < ends->len; first = g_array_index(ends, size_t, ring++)) {
                int64_t area =
                    check_ring(&g_array_index(corners, int32_t, 2 * first), g_array_index(ends, size_t, ring) - first);
                g_assert_true(ring == 0 ? area > 0 : area < 0);
                left -= area;
            }
            g_assert_cmpint(left, ==, 0);
            holes += ends->len - 1;
        }
    }
    g_assert_cmpuint(holes, >, 100);
}

static void a_window_that_is_certain_agrees_with_the_whole(void)
{
    TwRandom random = tw_random(2, TW_DRAW_SIMULATION, 0);
    int certain = 0, trials = 1500;
    for (int trial = 0; trial < trials; trial++) {
        float whole[PIXELS], part[PIXELS];
        size_t least = 2 + tw_random_below(&random, 12);
        TwWindow core = tw_window_grow(WHOLE, -17),
                 window = tw_window_grow(core, 1 + (int32_t)tw_random_below(&random, 12));
        draw(&random, 3, whole);
        tw_window_copy(part, window, whole, WHOLE, sizeof *part);
        g_assert_true(tw_sieve(whole, WHOLE, WHOLE, least));
        if (!tw_sieve(part, window, core, least))
            continue;
        for (int32_t row = core.row; row < core.row + core.height; row++)
            g_assert_cmpmem(part + tw_window_index(window, core.column, row), core.width * sizeof *part,
                            whole + tw_window_index(WHOLE, core.column, row), core.width * sizeof *part);
        certain++;
    }
    g_assert_true(certain > trials / 4 && certain < trials * 9 / 10);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/patches/outlines", outlines_enclose_their_pixels);
    g_test_add_func("/patches/sieve", a_window_that_is_certain_agrees_with_the_whole);
    return g_test_run();
}
