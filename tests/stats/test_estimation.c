#include "base/random.h"
#include "stats/confusion.h"
#include "stats/estimation.h"

#include <glib.h>
#include <math.h>

/* The worked example of Olofsson et al. (2014), with a pixel of 0.09 ha. */
static void the_published_example(void)
{
    const int counts[4][4] = {{66, 0, 5, 4}, {0, 55, 8, 12}, {1, 0, 153, 11}, {2, 1, 9, 313}},
              sizes[] = {75, 75, 165, 325};
    const double pixels[] = {200000, 150000, 3200000, 6450000};
    const double expected[4][4] = {{21157.76, 3141.65, 0.7487, 0.2133},
                                   {11686.15, 1916.24, 0.8472, 0.2544},
                                   {285769.93, 7913.18, 0.9345, 0.0343},
                                   {581386.15, 8306.97, 0.9616, 0.0184}};
    int strata[640], truth[640], count = 0;
    double weights[640], is_class[640], agrees[640];
    for (int cell = 0; cell < 16; cell++) {
        for (int i = 0; i < counts[cell / 4][cell % 4]; i++, count++) {
            strata[count] = cell / 4;
            truth[count] = cell % 4;
            weights[count] = 0.09 * pixels[strata[count]] / sizes[strata[count]];
        }
    }
    TwDesign design = {640, strata, weights, 4};
    for (int k = 0; k < 4; k++) {
        for (int i = 0; i < 640; i++) {
            is_class[i] = truth[i] == k;
            agrees[i] = truth[i] == k && strata[i] == k;
        }
        TwEstimate area = tw_estimate_total(&design, is_class),
                   producers = tw_estimate_ratio(&design, agrees, is_class);
        g_assert_cmpfloat_with_epsilon(area.value, expected[k][0], 0.01);
        g_assert_cmpfloat_with_epsilon(area.standard_error, expected[k][1], 0.01);
        g_assert_cmpfloat_with_epsilon(producers.value, expected[k][2], 1e-4);
        g_assert_cmpfloat_with_epsilon(TW_INTERVAL_95 * producers.standard_error, expected[k][3], 1e-4);
    }
}

/* A simulated map whose errors are biased, skewed and differ by stratum, sampled 4,000 times. */
static void intervals_cover(void)
{
    enum { STRATA = 5, EACH = 40, PIXELS = 20000, SAMPLES = 4000 };
    static double errors[STRATA][PIXELS];
    TwRandom random = {1};
    double total = 0, weights[STRATA * EACH], drawn[STRATA * EACH];
    int strata[STRATA * EACH], covered = 0;
    for (int k = 0; k < STRATA; k++)
        for (int i = 0; i < PIXELS / (k + 1); i++)
            total += errors[k][i] = -(2.0 + 3 * k) * log(1 - tw_random_uniform(&random)) - 2 * k;
    for (int sample = 0; sample < SAMPLES; sample++) {
        for (int i = 0; i < STRATA * EACH; i++) {
            int size = PIXELS / (i % STRATA + 1);
            strata[i] = i % STRATA;
            weights[i] = (double)size / EACH;
            drawn[i] = errors[i % STRATA][tw_random_below(&random, (uint32_t)size)];
        }
        TwEstimate own = tw_estimate_total(&(TwDesign){G_N_ELEMENTS(drawn), strata, weights, STRATA}, drawn);
        covered += fabs(own.value - total) <= TW_INTERVAL_95 * own.standard_error;
    }
    g_test_message("%.1f %% of the intervals cover", 100.0 * covered / SAMPLES);
    g_assert_cmpfloat_with_epsilon((double)covered / SAMPLES, 0.95, 0.012);
}

/* A zone of 50 points on a simulated map that is too high on 4 % of it and too low on 1 %. */
static void intervals_of_rare_errors_cover(void)
{
    enum { POINTS = 50, SAMPLES = 4000 };
    TwRandom random = {2};
    double weights[POINTS], errors[POINTS];
    uint8_t chosen[POINTS];
    int strata[POINTS] = {0}, covered = 0;
    for (int sample = 0; sample < SAMPLES; sample++) {
        for (int i = 0; i < POINTS; i++) {
            double chance = tw_random_uniform(&random);
            errors[i] = (chance < 0.01) - (chance > 0.96);
            weights[i] = 1.0 / POINTS;
            chosen[i] = 1;
        }
        TwDesign design = {POINTS, strata, weights, 1};
        TwEstimate own = tw_estimate_total(&design, errors);
        covered +=
            fabs(own.value + 0.03) <= TW_INTERVAL_95 * tw_allow_for_rare_errors(&design, chosen, own.standard_error);
    }
    g_test_message("%.1f %% of the intervals cover", 100.0 * covered / SAMPLES);
    g_assert_cmpfloat((double)covered / SAMPLES, >, 0.94);
}

/* 840 of 949 glacial and 953 of 1,126 other lakes were typed rightly in a study of the Eastern Himalayas. */
static void agreement_of_a_published_matrix(void)
{
    TwConfusion confusion = {2, (uint64_t[]){840, 173, 109, 953}};
    g_assert_cmpfloat_with_epsilon(tw_agreement(confusion).overall, 0.8641, 5e-5);
    g_assert_cmpfloat_with_epsilon(tw_class_agreement(confusion, 0).producers, 0.885, 5e-4);
    g_assert_cmpfloat_with_epsilon(tw_class_agreement(confusion, 1).producers, 0.846, 5e-4);
    g_assert_cmpfloat_with_epsilon(tw_class_agreement(confusion, 0).users, 0.829, 5e-4);
    g_assert_cmpfloat_with_epsilon(tw_class_agreement(confusion, 1).users, 0.897, 5e-4);
}

int main(int count, char **arguments)
{
    g_test_init(&count, &arguments, NULL);
    g_test_add_func("/olofsson", the_published_example);
    g_test_add_func("/coverage", intervals_cover);
    g_test_add_func("/rare-errors", intervals_of_rare_errors_cover);
    g_test_add_func("/agreement", agreement_of_a_published_matrix);
    return g_test_run();
}
