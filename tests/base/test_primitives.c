/* Seeded property tests of the small pieces that everything else stands on. */
#include "base/column.h"
#include "base/elementary.h"
#include "base/random.h"
#include "base/simd.h"
#include "base/text.h"

#include <gsl/gsl_sort_short.h>

#define SORT_VECTOR TwI16
#define SORT_MIN tw_min_i16
#define SORT_MAX tw_max_i16
#define SORT_TOP tw_i16(INT16_MAX)
#include "base/sort_lanes.h"

static void sorting_agrees_with_gsl(void)
{
    enum { MOST = 1100 };
    static TwI16 rows[MOST + SORT_RUN], expected[MOST];
    TwRandom random = {1};
    for (size_t count = 1; count < MOST; count += 1 + count / 150) {
        for (size_t i = 0; i < count * TW_LANES16; i++)
            ((int16_t *)rows)[i] = (int16_t)(tw_random_bits(&random) >> (count % 2 ? 48 : 60));
        memcpy(expected, rows, sizeof expected);
        for (int lane = 0; lane < TW_LANES16; lane++)
            gsl_sort_short((short *)expected + lane, TW_LANES16, count);
        sort_lanes(rows, count);
        g_assert_cmpmem(rows, count * sizeof *rows, expected, count * sizeof *rows);
    }
}

static void elementary_functions_agree_with_libm(void)
{
    TwRandom random = {2};
    for (int i = 0; i < 100000; i++) {
        double x = 100 * tw_random_uniform(&random) - 50, y = 2 * tw_random_uniform(&random) - 1;
        g_assert_cmpfloat_with_epsilon(tw_exp(x) / exp(x), 1, 1e-13);
        g_assert_cmpfloat_with_epsilon(tw_log(exp(x)), x, 1e-13);
        g_assert_cmpfloat_with_epsilon(tw_sin(x), sin(x), 1e-13);
        g_assert_cmpfloat_with_epsilon(tw_atan2(y, x / 20), atan2(y, x / 20), 1e-13);
    }
    g_assert_true(isnan(tw_log(0)) && isnan(tw_log(-1)) && isnan(tw_exp(NAN)));
}

static void keys_keep_the_order_of_floats(void)
{
    TwRandom random = {3};
    for (int i = 0; i < 100000; i++) {
        float pair[2];
        memcpy(pair, &(uint64_t){tw_random_bits(&random)}, sizeof pair);
        if (isnan(pair[0]) || isnan(pair[1]))
            continue;
        g_assert_true((pair[0] < pair[1]) == (tw_order_key(pair[0]) < tw_order_key(pair[1])));
        g_assert_true(tw_order_value(tw_order_key(pair[0])) == pair[0]);
    }
}

static void a_value_never_becomes_nodata(void)
{
    const float values[] = {-1e30F, -32768, 255, 65535, 1e30F, NAN};
    for (TwType type = TW_UINT8; type <= TW_FLOAT32; type++) {
        uint32_t stored[6];
        uint8_t valid[] = {1, 1, 1, 1, 1, 1};
        tw_column_from_float((TwColumn){type, 1, 0, stored}, 6, values);
        tw_column_mask((TwColumn){type, 1, 0, stored}, 6, valid);
        g_assert_cmpmem(valid, 6, "\1\1\1\1\1\0", 6);
    }
}

static void numbers_parse_as_typed(void)
{
    TwRandom random = {4};
    double found = 0;
    for (int i = 0; i < 10000; i++) {
        double number = (tw_random_uniform(&random) - 0.5) * exp(i % 40 - 20);
        g_autofree char *text = g_strdup_printf("%.17e", number);
        g_assert_true(tw_parse_number(i % 2 ? g_strdelimit(text, ".", ',') : text, &found) && found == number);
    }
    for (const char *const *text = (const char *const[]){"", "1,234", "1.2.3", "nan", "1e999", "5 m", NULL}; *text;
         text++)
        g_assert_false(tw_parse_number(*text, &found));
}

int main(int count, char **arguments)
{
    g_test_init(&count, &arguments, NULL);
    g_test_add_func("/sorting", sorting_agrees_with_gsl);
    g_test_add_func("/elementary", elementary_functions_agree_with_libm);
    g_test_add_func("/keys", keys_keep_the_order_of_floats);
    g_test_add_func("/nodata", a_value_never_becomes_nodata);
    g_test_add_func("/numbers", numbers_parse_as_typed);
    return g_test_run();
}
