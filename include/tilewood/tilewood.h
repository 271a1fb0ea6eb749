/* libtilewood: runs Tilewood's jobs from another program, and applies its models to arrays.
 *
 * A function that can fail returns a tw_status. If `message` is not NULL, it then gets a text that names the file and
 * the cause, which the caller releases with free(); on success it gets NULL. No function may be called from two threads
 * at once, except tw_predictor_predict(). */
#ifndef TILEWOOD_H
#define TILEWOOD_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TW_PUBLIC __attribute__((visibility("default")))

/* These are also the exit statuses of the program. */
typedef enum {
    TW_DONE = 0,
    TW_FAILED = 1,
    TW_BAD_USAGE = 2, /* an argument or the config */
    TW_STOPPED = 75,  /* by tw_stop(); the same call carries on */
} tw_status;

/* Such as "0.1.0". */
TW_PUBLIC const char *tw_version(void);

/* Does what `tilewood STAGE CONFIG` does. `stage` is "run", "features", "sample", "train", "predict" or "assess".
 * `overrides` are texts such as "model.trees=50" up to a NULL, and may itself be NULL.
 *
 * If the caller has initialised MPI, the call is collective over MPI_COMM_WORLD and every rank gets the same result.
 * Ask for MPI_THREAD_SERIALIZED or more, or rank 0 will only coordinate. Otherwise it runs in this process alone. */
TW_PUBLIC tw_status tw_run(const char *config_path, const char *stage, const char *const *overrides, char **message);

/* Asks the run in progress to stop. Safe in a signal handler and from any thread. */
TW_PUBLIC void tw_stop(void);

/* A trained model. */
typedef struct tw_predictor tw_predictor;

/* Opens a model.h5. */
TW_PUBLIC tw_status tw_predictor_open(const char *path, tw_predictor **predictor, char **message);
TW_PUBLIC void tw_predictor_close(tw_predictor *predictor);

TW_PUBLIC size_t tw_predictor_feature_count(const tw_predictor *predictor);

/* Such as "red_p50". It lives as long as the predictor. NULL past the last. */
TW_PUBLIC const char *tw_predictor_feature_name(const tw_predictor *predictor, size_t feature);

/* features[f] holds feature f of `count` pixels in physical units, with NaN for nodata. Sets values[] to what the map
 * would hold (percent, a value, or the code of a class), or to NaN where any feature is NaN. */
TW_PUBLIC void tw_predictor_predict(const tw_predictor *predictor, const float *const *features, size_t count,
                                    float *values);

#ifdef __cplusplus
}
#endif

#endif
