/* What a model learns from, and how. */
#pragma once

#include "base/column.h"

enum { TW_MOST_CLASSES = 254, TW_MOST_FEATURES = 4096, TW_MOST_MEMBERS = 5000 };

/* Rows of a table. No value in them is nodata. */
typedef struct {
    const TwColumn *features;
    size_t feature_count;
    const float *labels;  /* a value, or the number of a class from 0 */
    const uint32_t *rows; /* ascending */
    size_t row_count;
    int class_count;             /* 0 for values */
    const double *class_weights; /* NULL if all are 1 */
    /* The same features with the values of a row side by side, `stride` values from those of the next. A tree takes
     * scattered rows, and finds them so with a tenth of the cache misses. May be `features` itself, with a stride of 1.
     */
    const TwColumn *by_row;
    size_t stride;
} TwTrainingSet;

typedef enum { TW_GINI, TW_ENTROPY } TwImpurity;

#define TW_ACTIVATION_NAMES "sine|radial|linear|tan-sigmoid"
typedef enum { TW_SINE, TW_RADIAL, TW_LINEAR, TW_TAN_SIGMOID, TW_ACTIVATIONS } TwActivation;

typedef struct {
    uint64_t seed;
    int trees;
    double sample_fraction;             /* of the rows, for each member */
    int max_rows;                       /* for each member; 0 for no limit */
    bool replace;                       /* draw rows with replacement */
    double min_gain;                    /* share of the root's deviance that a split must remove */
    int min_leaf, min_split, max_depth; /* a depth of 0 is no limit; for splines it is their degree */
    int features_per_split;
    TwImpurity impurity;
    double learning_rate;
    double penalty;   /* the share of its gain that counts for a feature that no tree has taken yet */
    double threshold; /* NaN to find the best */
    double cost;      /* of an error, against the size of the weights */
    double gamma;     /* 0 for 1 / features */
    int units;        /* of an extreme learning machine, or the most terms of a spline (0 to choose) */
    TwActivation activation;
} TwModelSettings;

size_t tw_bag_size(const TwModelSettings *settings, size_t row_count);

/* How often each row of the set is drawn for a member. The caller frees the counts. */
uint8_t *tw_draw_bag(const TwModelSettings *settings, const TwTrainingSet *set, int member);

/* The weight of each class in a member's fit, or NULL. A tree with pure leaves is all but blind to weights, so where
 * rows are drawn with replacement, the weights are their chances instead. */
static inline const double *tw_row_weights(const TwModelSettings *settings, const TwTrainingSet *set)
{
    return settings->replace ? NULL : set->class_weights;
}

/* The rows of those counts, ascending, each as often as it was drawn. The caller frees them. */
uint32_t *tw_draw_rows(const TwModelSettings *settings, const TwTrainingSet *set, int member, size_t *size);

/* A member's rows in physical units, for the learners that are not our trees. */
typedef struct {
    size_t rows;
    float *values; /* [row][feature] */
    float *labels, *weights;
} TwDenseSet;

TwDenseSet tw_dense_set(const TwModelSettings *settings, const TwTrainingSet *set, int member);
void tw_dense_set_clear(TwDenseSet *dense);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TwDenseSet, tw_dense_set_clear)
