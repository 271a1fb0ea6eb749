/* The stages that follow sampling. Every function here is collective. */
#pragma once

#include "pipeline/assembly.h"
#include "pipeline/trained.h"

/* compare.c: runs the config's comparisons, and leaves the winner in job->config and job->inputs. */
TW_CHECKED bool tw_stage_compare(TwJob *job, GError **error);

/* compare_cases.c, not collective: the cases of one comparison, each with its `labels` and its `changes` to the config.
 */
json_t *tw_comparison_cases(const TwConfig *config, const json_t *typed, GError **error);

/* detail.c: adds a picture of one window as a case maps it. */
TW_CHECKED bool tw_picture_detail(TwJob *job, const TwInputs *inputs, const TwConfig *config, const TwSamples *samples,
                                  json_t *labels, GError **error);

/* shifts.c: with several epochs, measures how the features of each differ on stable ground, and sets inputs->shifts. */
TW_CHECKED bool tw_measure_shifts(TwJob *job, TwInputs *inputs, GError **error);

/* Not collective. Covers the samples and the settings of the model. */
TwKey tw_model_key(const TwJob *job, const TwInputs *inputs, const TwConfig *config);

/* train.c: trains the model, or loads it. If it has to load the samples, it leaves them in `samples`. */
TwTrained *tw_stage_train(TwJob *job, TwSamples **samples, GError **error);

/* The layers of the map, in the journal. */
typedef struct {
    TwLayerSet set;
    TwBlockTasks tasks;
    size_t pixel_bytes; /* of all layers; what follows them in a record is a TwThumbnail */
    const char *target; /* the name of the main layer, without any epoch */
    const json_t *classes;
} TwMap;

/* A few of a block's pixels in false colour: those whose column and row are multiples of `step`. It is followed by
 * their red, green and blue, each as it is stored. */
typedef struct {
    int32_t step;
    TwWindow window; /* in steps */
} TwThumbnail;

/* The step at which the whole region makes a picture for the report, and the pixels of that picture in a window. */
int32_t tw_picture_step(const TwJob *job);
TwWindow tw_picture_window(TwWindow window, int32_t step);

/* Where each of those pixels lies in the window. The caller frees them. */
uint32_t *tw_picture_pixels(TwWindow window, int32_t step);

/* predict.c */
TwMap *tw_stage_predict(TwJob *job, const TwTrained *trained, GError **error);
void tw_map_free(TwMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwMap, tw_map_free)

/* publish.c: mosaic.h5 and a VRT for each layer. */
TW_CHECKED bool tw_stage_mosaic(TwJob *job, const TwMap *map, GError **error);

/* assess.c: accuracy on the hold-out, into the summary and the plots. */
TW_CHECKED bool tw_stage_assess(TwJob *job, TwTrained *trained, const TwSamples *samples, GError **error);

/* Estimates for some rows, from all ranks. Only the root's are filled in. */
TW_CHECKED bool tw_estimate_rows(const TwTrained *trained, const TwSamples *samples, const GArray *rows,
                                 TwEstimates *estimates, GError **error);

/* folds.c: spatial cross-validation, into the summary. */
TW_CHECKED bool tw_cross_validate(TwJob *job, const TwTrained *trained, const TwSamples *samples, GError **error);

/* Not collective. The members of a bagged model that each fold trains. */
int tw_fold_members(const TwFit *fit, int folds);

/* overview.c: the report's pictures of the map. */
TW_CHECKED bool tw_make_overview(TwJob *job, const TwMap *map, GError **error);

/* Not collective. The picture of where the reference lies. */
void tw_picture_reference(TwJob *job, const TwSamples *samples);

/* zones.c: totals for the region and for each zone. */
TW_CHECKED bool tw_stage_zones(TwJob *job, const TwTrained *trained, const TwMap *map, GError **error);

/* Not collective. The region's grid as the summary has it. */
json_t *tw_grid_json(const TwJob *job);

/* summary.c: summary.json, and with `report` report.html. */
TW_CHECKED bool tw_stage_summary(TwJob *job, const char *command, bool report, GError **error);
