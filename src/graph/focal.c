/* The operation `focal`: statistics in a moving window. */
#include "layers/focal.h"

#include "base/json.h"
#include "graph/neighbourhood.h"

#include <math.h>

#define STATISTIC_NAMES "mean|sd|min|max|range"
enum { MEAN, DEVIATION, LEAST, GREATEST, RANGE, STATISTICS };

// clang-format off
static const TwOption OPTIONS[] = {
    {"focal", TW_TEXT, TW_LIST | TW_REQUIRED, .help = "Groups or bands to take statistics of in a moving window."},
    TW_WINDOW_OPTION("3"),
    {"statistics", TW_CHOICE, TW_LIST | TW_REQUIRED, "mean, sd", .choices = STATISTIC_NAMES, .help = "Of the window's valid pixels. `sd` has the divisor n, and `range` is max minus min."},
    {0},
};
// clang-format on

static bool open_focal(TwNode *node, GError **error)
{
    return tw_node_open_each(node, "statistics", error);
}

static void focal_of_band(const float *values, TwWindow window, int radius, float *const *wanted)
{
    size_t pixels = tw_window_pixels(window);
    tw_autofree_aligned double *memory = tw_alloc_aligned(5 * pixels, sizeof *memory);
    tw_autofree_aligned float *centres = tw_alloc_aligned(pixels, sizeof *centres);
    TwFocal focal = {memory, wanted[MEAN] || wanted[DEVIATION] ? memory + pixels : NULL,
                     wanted[DEVIATION] ? memory + 2 * pixels : NULL,
                     wanted[LEAST] || wanted[RANGE] ? memory + 3 * pixels : NULL,
                     wanted[GREATEST] || wanted[RANGE] ? memory + 4 * pixels : NULL};
    TW_CALL(tw_focal)(values, window, radius, &focal);
    tw_focal_centres(values, window, radius, centres);
    for (int statistic = 0; statistic < STATISTICS; statistic++) {
        const double *plain = statistic == MEAN ? focal.mean : statistic == LEAST ? focal.least : focal.greatest;
        float *result = wanted[statistic];
        for (size_t i = 0; result && i < pixels; i++) /* nodata at the centre stays nodata */
            result[i] = (centres[i] - centres[i]) + (statistic == DEVIATION
                                                         ? sqrtf((float)focal.squares[i] / (float)focal.count[i])
                                                     : statistic == RANGE ? (float)(focal.greatest[i] - focal.least[i])
                                                                          : (float)plain[i]);
    }
}

static bool fill_focal(TwNode *node, TwWindow window, const float *const *inputs, const TwColumn *columns,
                       GError **error)
{
    (void)error;
    for (guint input = 0; input < node->inputs->len; input++) {
        float *wanted[STATISTICS] = {0};
        tw_node_sort_columns(node, "statistics", STATISTIC_NAMES, columns + input * node->bands_per_input, wanted);
        if (inputs[input])
            focal_of_band(inputs[input], window, node->halo, wanted);
    }
    return true;
}

const TwOperation tw_focal_operation = {OPTIONS, open_focal, fill_focal, .bind = tw_node_bind_window};
