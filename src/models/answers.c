/* The kind `onnx`. The network itself is a layer, since it needs a pixel's surroundings. Its bands are the features
 * here: a probability for each class, or the value. So nothing is left to learn. */
#include "models/kinds.h"
#include "models/numbers.h"
#include "models/scores.h"

static bool train(const TwModelSettings *settings, const TwTrainingSet *set, int member, GByteArray *records,
                  GError **error)
{
    (void)settings, (void)set, (void)member, (void)error;
    tw_put_number(records, 0);
    return true;
}

static bool prepare(TwModel *model)
{
    memset(model->used, true, model->feature_count);
    model->answers = 2;
    return model->feature_count == tw_response_count(model->class_count);
}

static void answer(const TwModel *model, const TwBatch *batch, float *answers)
{
    tw_scores_conclude(model, batch->values, batch->count, TW_SHARES, answers);
}

const TwModelKind tw_network_answers = {"onnx", TW_FINAL, false, tw_number_fields, NULL, train, prepare, NULL, answer};
