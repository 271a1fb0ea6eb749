#include "simulate/noise.h"

#include <math.h>

static void add_octave(uint64_t seed, TwWindow window, double size, float weight, float *restrict field)
{
    /* Each octave's lattice is shifted, or their lines would show. */
    double shift = (double)(seed % 997) / 997;
    int32_t first = (int32_t)floor(window.column / size + shift);
    size_t knots = (size_t)(window.width / size) + 3;
    g_autofree float *above = g_new0(float, 3 * knots);
    g_autofree float *eases = g_new(float, window.width);
    g_autofree int32_t *cells = g_new(int32_t, window.width);
    float *below = above + knots, *between = below + knots;
    for (int32_t x = 0; x < window.width; x++) {
        double place = (window.column + x) / size + shift;
        cells[x] = (int32_t)floor(place) - first;
        eases[x] = tw_smooth_step((float)(2 * (place - floor(place)) - 1));
    }
    for (int32_t y = 0, held = INT32_MIN; y < window.height; y++, field += window.width) {
        double place = (window.row + y) / size + 1 - shift;
        int32_t cell = (int32_t)floor(place);
        for (size_t k = 0; cell != held && k < knots; k++) {
            above[k] = (float)tw_random_at(seed, TW_DRAW_SIMULATION, first + (int32_t)k, cell) - 0.5F;
            below[k] = (float)tw_random_at(seed, TW_DRAW_SIMULATION, first + (int32_t)k, cell + 1) - 0.5F;
        }
        held = cell;
        float ease = tw_smooth_step((float)(2 * (place - cell) - 1));
        for (size_t k = 0; k < knots; k++)
            between[k] = weight * (above[k] + (below[k] - above[k]) * ease);
        for (int32_t x = 0; x < window.width; x++)
            field[x] += between[cells[x]] + (between[cells[x] + 1] - between[cells[x]]) * eases[x];
    }
}

float *tw_noise_field(uint64_t seed, TwWindow window, double size, int octaves)
{
    const double fading = 0.55, deviation_of_one = 0.215;
    float *field = g_new0(float, tw_window_pixels(window));
    double weight = sqrt((1 - fading * fading) / (1 - pow(fading, 2 * octaves))) / deviation_of_one;
    for (int octave = 0; octave < octaves; octave++) {
        add_octave(tw_scramble(seed * 64 + (uint64_t)octave), window, size, (float)weight, field);
        size /= 2.03;
        weight *= fading;
    }
    return field;
}
