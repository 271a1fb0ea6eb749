#include "models/combine.h"

#include <math.h>

#define SORT_VECTOR TwF32
#define SORT_MIN tw_min_f32
#define SORT_MAX tw_max_f32
#define SORT_TOP tw_f32(INFINITY)
#include "base/sort_lanes.h"

/* Each of these takes the answers for one vector of pixels, of which `voters` are finite. */

static TwF32 median(TwF32 *answers, size_t count, TwF32 voters)
{
    TwF32 low = tw_f32(NAN), high = low;
    sort_lanes(answers, count);
    for (size_t rank = 0; rank <= count / 2; rank++) {
        low = TW_SELECT(voters > (float)(2 * rank), answers[rank], low);
        high = TW_SELECT(voters >= (float)(2 * rank), answers[rank], high);
    }
    return low * 0.5F + high * 0.5F;
}

static TwF32 sum_of(const TwF32 *answers, size_t count)
{
    TwF32 sum = {0};
    for (size_t a = 0; a < count; a++)
        sum += TW_SELECT(answers[a] < INFINITY, answers[a], tw_f32(0));
    return sum;
}

static TwF32 deviation(const TwF32 *answers, size_t count, TwF32 mean, TwF32 voters)
{
    TwF32 squares = {0};
    for (size_t a = 0; a < count; a++)
        squares += TW_SELECT(answers[a] < INFINITY, (answers[a] - mean) * (answers[a] - mean), tw_f32(0));
    return tw_sqrt(squares / voters);
}

/* A tie goes to the first class. */
static TwF32 vote(const TwF32 *answers, size_t count, int class_count, TwF32 voters, TwF32 *share)
{
    TwF32 winner = tw_f32(NAN);
    TwI32 most = {0};
    for (int k = 0; k < class_count; k++) {
        TwI32 votes = {0};
        for (size_t a = 0; a < count; a++)
            votes -= answers[a] == (float)k;
        winner = TW_SELECT(votes > most, tw_f32((float)k), winner);
        most = TW_SELECT(votes > most, votes, most);
    }
    *share = tw_to_float(most) / voters;
    return winner;
}

void TW_KERNEL(tw_combine)(const TwModel *model, const float *answers, size_t count, float *values, float *spread)
{
    size_t depth = model->answers;
    tw_autofree_aligned TwF32 *own = tw_alloc_aligned(sort_room(depth), sizeof(TwF32));
    for (size_t first = 0; first < count; first += TW_LANES32) {
        TwI32 finite = {0};
        for (size_t a = 0; a < depth; a++) {
            own[a] = TW_LOAD(TwF32, answers + a * TW_BATCH_STRIDE + first);
            finite -= own[a] < INFINITY;
        }
        TwF32 voters = tw_to_float(finite), value, doubt = {0};
        if (model->kind->combination == TW_FINAL) {
            value = own[0];
            doubt = depth > 1 ? own[1] : doubt;
        } else if (model->class_count > 0) {
            value = vote(own, depth, model->class_count, voters, &doubt);
        } else {
            value = sum_of(own, depth) / voters;
            doubt = deviation(own, depth, value, voters);
            value = model->kind->combination == TW_MEDIAN ? median(own, depth, voters) : value;
        }
        TW_STORE(values + first, value);
        TW_STORE(spread + first, doubt);
    }
}
