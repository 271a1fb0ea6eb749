/* Trains the model of a config, and asks it about one pixel.
 * Usage: train_and_ask CONFIG MODEL [VALUE...], where MODEL is the model.h5 in the config's output folder. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <tilewood/tilewood.h>

/* A feature that is given no value is nodata, and then so is the answer. */
static void ask(const tw_predictor *predictor, char **texts, size_t text_count)
{
    size_t count = tw_predictor_feature_count(predictor);
    float *values = calloc(count, sizeof *values), answer = NAN;
    const float **features = calloc(count, sizeof *features);
    for (size_t f = 0; values && features && f < count; f++) {
        values[f] = f < text_count ? strtof(texts[f], NULL) : NAN;
        features[f] = &values[f];
        printf("%s = %g\n", tw_predictor_feature_name(predictor, f), values[f]);
    }
    if (values && features)
        tw_predictor_predict(predictor, features, 1, &answer);
    printf("answer = %g\n", answer);
    free(features);
    free(values);
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fprintf(stderr, "usage: train_and_ask CONFIG MODEL [VALUE...]\n");
        return TW_BAD_USAGE;
    }
    char *message = NULL;
    tw_predictor *predictor = NULL;
    tw_status status = tw_run(argv[1], "train", NULL, &message);
    if (status == TW_DONE)
        status = tw_predictor_open(argv[2], &predictor, &message);
    if (status != TW_DONE) {
        fprintf(stderr, "%s\n", message);
        free(message);
        return (int)status;
    }
    ask(predictor, argv + 3, (size_t)argc - 3);
    tw_predictor_close(predictor);
    return TW_DONE;
}
