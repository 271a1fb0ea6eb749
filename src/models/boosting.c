/* Gradient-boosted trees. XGBoost grows them, and our own kernel sends pixels down them. */
#include "base/bytes.h"
#include "base/json.h"
#include "base/stop.h"
#include "models/descent.h"
#include "models/kinds.h"
#include "models/scores.h"

#include <math.h>
#ifdef TW_HAVE_XGBOOST
#include <xgboost/c_api.h>
#endif

#ifdef TW_HAVE_XGBOOST

static double number_at(const json_t *tree, const char *list, int32_t node)
{
    return json_number_value(json_array_get(json_object_get(tree, list), (size_t)node));
}

/* Breadth first, which puts children side by side. */
static void put_tree(const json_t *tree, int class, float base, GByteArray *records)
{
    g_autoptr(GArray) order = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(int32_t)), 1);
    g_autoptr(GByteArray) nodes = g_byte_array_new();
    for (guint i = 0; i < order->len; i++) {
        int32_t own = g_array_index(order, int32_t, i);
        int32_t children[] = {(int32_t)number_at(tree, "left_children", own),
                              (int32_t)number_at(tree, "right_children", own)};
        TwTreeNode node = {-1, 0, (float)number_at(tree, "split_conditions", own) + base, 0};
        if (children[0] > 0) {
            node = (TwTreeNode){(int32_t)number_at(tree, "split_indices", own), (int32_t)order->len,
                                (float)number_at(tree, "split_conditions", own),
                                (float)number_at(tree, "loss_changes", own)};
            g_array_append_vals(order, children, 2);
        }
        TW_PUT(nodes, node);
    }
    tw_put_in_sequence(records, nodes, class);
}

static bool put_trees(BoosterHandle booster, float base, GByteArray *records)
{
    bst_ulong size = 0;
    const char *text = NULL;
    if (XGBoosterSaveModelToBuffer(booster, "{\"format\": \"json\"}", &size, &text) != 0)
        return false;
    json_auto_t *saved = json_loadb(text, size, 0, NULL);
    const json_t *model = tw_json_at(saved, "learner.gradient_booster.model");
    TW_JSON_EACH (tree, json_object_get(model, "trees"))
        put_tree(tree, (int)number_at(model, "tree_info", (int32_t)tree_index), tree_index == 0 ? base : 0, records);
    return records->len > 0;
}

/* Values are learnt as differences from their mean, which goes to `base`. */
static bool make_matrix(const TwModelSettings *settings, const TwTrainingSet *set, DMatrixHandle *matrix, float *base)
{
    g_auto(TwDenseSet) dense = tw_dense_set(settings, set, 0);
    double sum = 0;
    for (size_t i = 0; set->class_count == 0 && i < dense.rows; i++)
        sum += dense.labels[i];
    *base = (float)(sum / (double)dense.rows);
    for (size_t i = 0; i < dense.rows; i++)
        dense.labels[i] -= *base;
    return XGDMatrixCreateFromMat_omp(dense.values, dense.rows, set->feature_count, NAN, matrix, 1) == 0 &&
           XGDMatrixSetFloatInfo(*matrix, "label", dense.labels, dense.rows) == 0 &&
           XGDMatrixSetFloatInfo(*matrix, "weight", dense.weights, dense.rows) == 0;
}

static bool set_parameters(BoosterHandle booster, const TwModelSettings *settings, const TwTrainingSet *set)
{
    const struct {
        const char *name;
        double value;
    } numbers[] = {{"nthread", 1},
                   {"verbosity", 0},
                   {"base_score", 0},
                   {"seed", (double)(settings->seed % INT32_MAX)},
                   {"num_class", set->class_count},
                   {"eta", settings->learning_rate},
                   {"max_depth", settings->max_depth > 0 ? MIN(settings->max_depth, 30) : 30},
                   {"min_child_weight", settings->min_leaf},
                   {"colsample_bynode", MIN((settings->features_per_split + 0.5) / (double)set->feature_count, 1)}};
    bool accepted =
        XGBoosterSetParam(booster, "tree_method", "hist") == 0 &&
        XGBoosterSetParam(booster, "objective", set->class_count ? "multi:softprob" : "reg:squarederror") == 0;
    for (size_t i = 0; accepted && i < G_N_ELEMENTS(numbers); i++) {
        char text[G_ASCII_DTOSTR_BUF_SIZE];
        accepted =
            XGBoosterSetParam(booster, numbers[i].name, g_ascii_dtostr(text, sizeof text, numbers[i].value)) == 0;
    }
    return accepted;
}

static bool train(const TwModelSettings *settings, const TwTrainingSet *set, int member, GByteArray *records,
                  GError **error)
{
    (void)member;
    DMatrixHandle matrix = NULL;
    BoosterHandle booster = NULL;
    float base = 0;
    bool sound = make_matrix(settings, set, &matrix, &base) && XGBoosterCreate(&matrix, 1, &booster) == 0 &&
                 set_parameters(booster, settings, set);
    bool going = true;
    for (int round = 0; sound && round < settings->trees && (going = tw_carry_on(error)); round++)
        sound = XGBoosterUpdateOneIter(booster, round, matrix) == 0;
    if (going && !(sound && put_trees(booster, base, records)))
        going = tw_fail(error, TW_ERROR_FAILED, "XGBoost failed: %.300s", XGBGetLastError());
    if (booster)
        XGBoosterFree(booster);
    if (matrix)
        XGDMatrixFree(matrix);
    return going;
}

#else
#define train NULL
#endif

static bool prepare(TwModel *model)
{
    model->answers = 2;
    return tw_prepare_sequence(model);
}

static void answer(const TwModel *model, const TwBatch *batch, float *answers)
{
    g_autofree float *scores = tw_scores_new(model);
    TW_CALL(tw_descend)(model, batch, scores);
    tw_scores_conclude(model, scores, batch->count, TW_LOG_ODDS, answers);
}

const TwModelKind tw_boosted_trees = {"boosted-trees", TW_FINAL, false,         tw_tree_fields, "XGBoost",
                                      train,           prepare,  tw_trees_free, answer};
