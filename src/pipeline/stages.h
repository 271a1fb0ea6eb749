/* The stages that follow sampling. Every function here is collective. */
#pragma once

#include "pipeline/assembly.h"
#include "pipeline/map.h"
#include "pipeline/trained.h"

/* compare.c: runs the config's comparisons, and leaves the winner in job->config and job->inputs. */
TW_CHECKED bool tw_stage_compare(TwJob *job, GError **error);

/* compare_cases.c, not collective: the cases of one comparison, each with its `labels` and its `changes` to the config.
 */
json_t *tw_comparison_cases(const TwConfig *config, const json_t *typed, GError **error);

/* detail.c: adds a picture of one window as a case maps it. */
TW_CHECKED bool tw_picture_detail(TwJob *job, const TwInputs *inputs, const TwFit *fit, json_t *labels, GError **error);

/* shifts.c: with several epochs, measures how the features of each differ on stable ground, and sets inputs->shifts.
 * `given` is a model from elsewhere, or NULL. */
TW_CHECKED bool tw_measure_shifts(TwJob *job, TwInputs *inputs, const TwTrained *given, GError **error);

/* Not collective. The epoch, or the middle year of a series, whose scale the features are on; or NULL. */
json_t *tw_epoch_of_scale(const TwJob *job);

/* Not collective. Covers the samples and the settings of the model. */
TwKey tw_model_key(const TwJob *job, const TwInputs *inputs, const TwConfig *config);

/* train.c: trains the model, or loads it. If it has to load the samples, it leaves them in `samples`. */
TwTrained *tw_stage_train(TwJob *job, TwSamples **samples, GError **error);

/* predict.c: the layers that the model gives. */
TW_CHECKED bool tw_stage_predict(TwJob *job, const TwTrained *trained, TwMap *map, GError **error);

/* refine.c: applies `rules` and `sieve`. The model's own classes stay as `model_class`. */
TW_CHECKED bool tw_stage_refine(TwJob *job, TwMap *map, GError **error);

/* The accuracy of those classes on the hold-out, into the summary. */
TW_CHECKED bool tw_assess_refined(TwJob *job, const TwMap *map, const TwSamples *samples, GError **error);

/* change.c: the layers of `change`. */
TW_CHECKED bool tw_stage_change(TwJob *job, TwMap *map, GError **error);

/* transitions.c: from the classes of the first epoch to those of the last, and the change that they hide. */
TW_CHECKED bool tw_stage_transitions(TwJob *job, TwMap *map, GError **error);

/* inventory.c: the polygons and figures of `objects`. */
TW_CHECKED bool tw_stage_objects(TwJob *job, TwMap *map, GError **error);

/* chips.c: what networks are trained on. If it has to load the samples, it leaves them in `samples`. */
TW_CHECKED bool tw_stage_chips(TwJob *job, TwSamples **samples, GError **error);

/* profile.c, on the root: spectra of the classes and correlations of the features, into the plots. */
void tw_profile_features(TwJob *job, const TwSamples *samples);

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

/* Not collective. Appends a few pixels of three of a block's columns to its record, for a picture in false colour. */
void tw_put_thumbnail(const TwJob *job, const TwColumn colours[3], TwWindow window, GByteArray *record);

/* Not collective. The picture of where the reference lies. */
void tw_picture_reference(TwJob *job, const TwSamples *samples);

/* zones.c: totals for the region and for each zone. */
TW_CHECKED bool tw_stage_zones(TwJob *job, const TwMap *map, GError **error);

/* Not collective. The region's grid as the summary has it. */
json_t *tw_grid_json(const TwJob *job);

/* summary.c: summary.json, and with `report` report.html. */
TW_CHECKED bool tw_stage_summary(TwJob *job, const char *command, bool report, GError **error);
