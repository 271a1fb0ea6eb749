/* A neural network in an ONNX file, run by ONNX Runtime on one thread.
 *
 * It takes one square image as float channels, first or last, and gives channels for each pixel or for the whole. */
#pragma once

#include "base/error.h"
#include "base/key.h"

#include <jansson.h>

#define TW_NETWORK_OUTPUTS "logits|probabilities|value"

typedef struct {
    char *path;
    TwKey key;
    /* What its metadata says, each as JSON, of: features, classes, mean, deviation, output and window. */
    json_t *facts;
    size_t channels, answers; /* one logit or probability stands for two classes, and gives two answers */
    int32_t side;
    bool by_pixel;
    struct TwSession *session;
} TwNetwork;

/* `settings` may overrule mean, deviation, output and window. `channels` is how many bands it will be given if its
 * metadata names none. */
TwNetwork *tw_network_open(const char *path, GBytes *file, const json_t *settings, size_t channels, GError **error);
void tw_network_free(TwNetwork *network);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwNetwork, tw_network_free)

/* `image` is [channel][row][column] in physical units, and nodata counts as the mean. Sets `answers` likewise, to the
 * probability of each class or to the value. */
TW_CHECKED bool tw_network_run(const TwNetwork *network, const float *image, float *answers, GError **error);
