#include "layers/metrics.h"

#include "base/column.h"
#include "layers/brdf.h"
#include "layers/physical.h"

#define SORT_VECTOR TwI16
#define SORT_MIN tw_min_i16
#define SORT_MAX tw_max_i16
#define SORT_TOP tw_i16(INT16_MAX)
#include "base/sort_lanes.h"

/* One vector of pixels through time. An unusable observation has the greatest key, which sorts it out of the way. */
typedef struct {
    const TwMetricsPlan *plan;
    size_t room, depth;
    TwI16 count;   /* of each pixel's usable observations */
    TwF32 last[2]; /* its highest rank */
    TwI16 *unusable;
    TwF32 *values; /* [band][room][half] */
    TwI16 *keys;   /* of the series in hand, sorted */
    TwI16 *spare[2];
} Pixels;

/* Where a percentile lies among each pixel's sorted keys. */
typedef struct {
    float percent;
    TwI16 rank;
    TwF32 fraction[2];
    int least_rank, greatest_rank;
} Position;

enum { KEPT_POSITIONS = 8 };

static void load_observation(Pixels *pixels, const uint16_t *samples, const TwScaling *scalings, size_t planes)
{
    const TwMetricsPlan *plan = pixels->plan;
    TwF32 *values = pixels->values + 2 * pixels->depth;
    size_t stride = 2 * pixels->room;
    for (size_t band = 0; band < plan->band_count && !plan->floats; band++) {
        TwU16 stored = TW_LOAD(TwU16, samples + band * TW_GROUP);
        values[band * stride] = tw_physical(&scalings[band], stored, 0);
        values[band * stride + 1] = tw_physical(&scalings[band], stored, 1);
    }
    for (size_t band = 0; band < plan->band_count && plan->floats; band++) {
        TwU16 low = TW_LOAD(TwU16, samples + 2 * band * TW_GROUP),
              high = TW_LOAD(TwU16, samples + (2 * band + 1) * TW_GROUP);
        for (int half = 0; half < 2; half++)
            values[band * stride + half] =
                (TwF32)((TwU32)tw_widen_u16(low, half) | (TwU32)tw_widen_u16(high, half) << 16);
    }
    for (int half = 0; half < 2 && plan->brdf; half++) {
        TwF32 angles[TW_ANGLES];
        for (size_t angle = 0, plane = planes - TW_ANGLES; angle < TW_ANGLES; angle++, plane++)
            angles[angle] = tw_physical(&scalings[plane], TW_LOAD(TwU16, samples + plane * TW_GROUP), half);
        TwViewing viewing = tw_viewing(angles);
        for (size_t band = 0; band < plan->band_count; band++)
            values[band * stride + half] *= tw_c_factor(&plan->brdf[band], &viewing);
    }
}

static void load_pixels(Pixels *pixels, const TwCube *cube, size_t group, int lane)
{
    const uint32_t own_lanes = (uint32_t)(((uint64_t)1 << TW_LANES16) - 1);
    pixels->depth = 0;
    pixels->count = tw_i16(0);
    for (size_t slot = cube->starts[group]; slot < (size_t)cube->starts[group] + cube->counts[group]; slot++) {
        TwObservation observation = cube->observations[slot];
        uint32_t usable = observation.usable >> lane & own_lanes;
        if (!usable)
            continue;
        TwI16 mask = tw_bits_to_mask(usable);
        pixels->count -= mask;
        pixels->unusable[pixels->depth] = mask ^ INT16_MAX; /* the least key where usable, else the greatest */
        load_observation(pixels, cube->samples + slot * cube->planes * TW_GROUP + lane,
                         pixels->plan->scalings + observation.product * cube->planes, cube->planes);
        pixels->depth++;
    }
    for (int half = 0; half < 2; half++)
        pixels->last[half] = tw_max_f32(tw_to_float(tw_widen_i16(pixels->count, half)) - 1, tw_f32(0));
}

static void make_keys(const Pixels *pixels, int index, TwI16 *restrict keys)
{
    TwSeries series = pixels->plan->series[index];
    const TwF32 *a = pixels->values + 2 * pixels->room * (size_t)series.band;
    const TwI16 *unusable = pixels->unusable;
    size_t depth = pixels->depth;
    if (series.minus < 0) {
        float centre = (float)pixels->plan->band_keys.centre, per_step = (float)(1 / pixels->plan->band_keys.step);
        for (size_t i = 0; i < depth; i++)
            keys[i] = tw_max_i16(unusable[i], tw_narrow(tw_clamp((a[2 * i] - centre) * per_step, -32766, 32766),
                                                        tw_clamp((a[2 * i + 1] - centre) * per_step, -32766, 32766)));
        return;
    }
    const TwF32 *b = pixels->values + 2 * pixels->room * (size_t)series.minus;
    for (size_t i = 0; i < depth; i++) {
        TwF32 ratios[2];
        TW_UNROLL for (size_t half = 0; half < 2; half++)
        {
            TwF32 plus = tw_max_f32(a[2 * i + half], tw_f32(TW_LEAST_REFLECTANCE));
            TwF32 minus = tw_max_f32(b[2 * i + half], tw_f32(TW_LEAST_REFLECTANCE));
            ratios[half] = (plus - minus) / (plus + minus) * (float)(1 / TW_DIFFERENCE_KEYS.step);
        }
        keys[i] = tw_max_i16(unusable[i], tw_narrow(ratios[0], ratios[1]));
    }
}

/* `bias` is 0 for the rank below the percentile, or 0.5 for the nearest. */
static Position locate(const Pixels *pixels, float percent, float bias)
{
    Position position = {.percent = percent, .least_rank = INT16_MAX};
    TwF32 ranks[2];
    for (int half = 0; half < 2; half++) {
        TwF32 exact = pixels->last[half] * percent / 100 + bias;
        ranks[half] = tw_to_float(__builtin_convertvector(exact, TwI32));
        position.fraction[half] = exact - ranks[half];
    }
    position.rank = tw_narrow(ranks[0], ranks[1]);
    for (int lane = 0; lane < TW_LANES16; lane++) {
        position.least_rank = MIN(position.least_rank, position.rank[lane]);
        position.greatest_rank = MAX(position.greatest_rank, position.rank[lane]);
    }
    return position;
}

/* Each pixel's key at its rank, and the next. Neighbours have nearly equal counts, so few rows need a look. */
TW_INLINE void pick(const TwI16 *keys, const Position *position, TwI16 *at, TwI16 *next)
{
    *at = keys[position->least_rank];
    *next = keys[position->least_rank + 1];
    TwI16 rank = tw_i16((int16_t)position->least_rank);
    for (int row = position->least_rank + 1; row <= position->greatest_rank; row++) {
        TwI16 reached = position->rank > rank;
        *at = TW_SELECT(reached, keys[row], *at);
        *next = TW_SELECT(reached, keys[row + 1], *next);
        rank += 1;
    }
}

TW_INLINE void percentile(const Pixels *pixels, const Position *position, TwF32 result[2])
{
    TwI16 at, next;
    pick(pixels->keys, position, &at, &next);
    for (int half = 0; half < 2; half++) {
        TwF32 low = tw_to_float(tw_widen_i16(at, half));
        result[half] = low + (tw_to_float(tw_widen_i16(next, half)) - low) * position->fraction[half];
    }
}

static void mean_between(const Pixels *pixels, float low, float high, TwF32 result[2])
{
    Position first = locate(pixels, low, 0.5F), last = locate(pixels, high, 0.5F);
    TwI32 sums[2] = {{0}, {0}};
    for (int row = first.least_rank; row <= last.greatest_rank; row++) {
        TwI16 keys = pixels->keys[row] & (first.rank <= (int16_t)row) & (last.rank >= (int16_t)row);
        for (int half = 0; half < 2; half++)
            sums[half] += tw_widen_i16(keys, half);
    }
    for (int half = 0; half < 2; half++)
        result[half] = tw_to_float(sums[half]) / tw_to_float(tw_widen_i16(last.rank - first.rank + 1, half));
}

static void deviation(const Pixels *pixels, TwF32 result[2])
{
    TwF32 mean[2];
    mean_between(pixels, 0, 100, mean);
    for (int half = 0; half < 2; half++) {
        TwF32 squares = {0};
        for (size_t row = 0; row < pixels->depth; row++) {
            TwF32 distance = tw_to_float(tw_widen_i16(pixels->keys[row], half)) - mean[half];
            squares += TW_SELECT(pixels->last[half] >= (float)row, distance * distance, tw_f32(0));
        }
        result[half] = tw_sqrt(squares / (pixels->last[half] + 1));
    }
}

/* Of dates with equal keys, the earliest is taken. */
static void at_rank(const Pixels *pixels, const TwMetric *metric, TwF32 result[2])
{
    Position position = locate(pixels, metric->low, 0.5F);
    TwI16 wanted, next, found = {0};
    pick(pixels->keys, &position, &wanted, &next);
    make_keys(pixels, metric->ranked_by, pixels->spare[0]);
    make_keys(pixels, metric->series, pixels->spare[1]);
    for (size_t row = pixels->depth; row-- > 0;)
        found = TW_SELECT(pixels->spare[0][row] == wanted, pixels->spare[1][row], found);
    for (int half = 0; half < 2; half++)
        result[half] = tw_to_float(tw_widen_i16(found, half));
}

/* A metric with its conversion from keys, in the order in which the series are sorted. */
typedef struct {
    const TwMetric *metric;
    int sorted_series;
    float gain, bias;
} Step;

static void store_metrics(Pixels *pixels, const Step *steps, size_t step_count, size_t first_pixel)
{
    Position kept[KEPT_POSITIONS];
    size_t kept_count = 0;
    TwI16 enough = pixels->count >= (int16_t)MAX(pixels->plan->min_observations, 1);
    for (const Step *step = steps; step < steps + step_count; step++) {
        const TwMetric *metric = step->metric;
        if (step == steps || step->sorted_series != step[-1].sorted_series) {
            make_keys(pixels, step->sorted_series, pixels->keys);
            sort_lanes(pixels->keys, pixels->depth);
        }
        TwF32 result[2];
        if (metric->statistic == TW_PERCENTILE) {
            size_t k = 0;
            while (k < kept_count && kept[k].percent != metric->low)
                k++;
            if (k == kept_count) {
                kept_count += kept_count < KEPT_POSITIONS;
                kept[k = kept_count - 1] = locate(pixels, metric->low, 0);
            }
            percentile(pixels, &kept[k], result);
        } else if (metric->statistic == TW_MEAN_BETWEEN) {
            mean_between(pixels, metric->low, metric->high, result);
        } else if (metric->statistic == TW_DEVIATION) {
            deviation(pixels, result);
        } else {
            at_rank(pixels, metric, result);
        }
        TwI16 stored = tw_narrow(result[0] * step->gain + step->bias, result[1] * step->gain + step->bias);
        TW_STORE(metric->result + first_pixel, TW_SELECT(enough, stored, tw_i16(INT16_MIN)));
    }
}

static size_t plan_steps(const TwMetricsPlan *plan, Step *steps)
{
    size_t count = 0;
    for (int series = 0; series < (int)plan->series_count; series++) {
        for (const TwMetric *metric = plan->metrics; metric < plan->metrics + plan->metric_count; metric++) {
            if (!metric->result || series != (metric->statistic == TW_AT_RANK ? metric->ranked_by : metric->series))
                continue;
            TwKeyRange keys = plan->series[metric->series].minus < 0 ? plan->band_keys : TW_DIFFERENCE_KEYS;
            double centre = metric->statistic == TW_DEVIATION ? 0 : keys.centre;
            steps[count++] = (Step){metric, series, (float)(keys.step / metric->scale),
                                    (float)((centre - metric->offset) / metric->scale)};
        }
    }
    return count;
}

void TW_KERNEL(tw_metrics)(const TwMetricsPlan *plan, const TwCube *cube, uint16_t *observations)
{
    g_autofree Step *steps = g_new(Step, plan->metric_count + 1);
    size_t step_count = plan_steps(plan, steps), room = sort_room(cube->deepest) + 3;
    tw_autofree_aligned TwI16 *scratch = tw_alloc_aligned(room * (4 + 2 * plan->band_count), sizeof(TwI16));
    memset(scratch, 0, 4 * room * sizeof(TwI16));
    Pixels pixels = {.plan = plan,
                     .room = room,
                     .unusable = scratch,
                     .keys = scratch + room,
                     .spare = {scratch + 2 * room, scratch + 3 * room},
                     .values = (TwF32 *)(scratch + 4 * room)};
    for (size_t group = 0; group < cube->groups; group++) {
        for (int lane = 0; lane < TW_GROUP; lane += TW_LANES16) {
            load_pixels(&pixels, cube, group, lane);
            TW_STORE(observations + group * TW_GROUP + lane, pixels.count);
            store_metrics(&pixels, steps, step_count, group * TW_GROUP + (size_t)lane);
        }
    }
}
