/* The reference data of a job, and the labels that it gives to pixels. */
#pragma once

#include "cluster/records.h"
#include "graph/graph.h"
#include "raster/survey.h"

/* What is mapped. */
#define TW_TARGET_NAMES "cover|value|class"
typedef enum { TW_COVER, TW_VALUE, TW_CLASS } TwTarget;

/* One item of the config's `reference`. It has rasters, shapes, or a table that holds the features. */
typedef struct {
    const json_t *settings;
    char *key, *first_path;
    int epoch;
    TwSurveyRule rule;
    GPtrArray *views;
    TwSurveyRaster *rasters;
    TwShapes *shapes, *surveyed;
    float *values;   /* of each shape; NaN for none */
    int32_t *groups; /* of each shape */
    float background;
    TwTable *table;
} TwReferenceSource;

typedef struct {
    const TwConfig *config;
    const TwRegion *region; /* NULL for a job that has only a table */
    TwTarget target;
    GArray *sources;     /* TwReferenceSource */
    json_t *class_names; /* by a class's code, as text */
    json_t *dropped;     /* counts by cause */
    TwShapes *held_out;  /* validation.region */
    bool trains_map;     /* or is that of `change` or `objects`, which have no epochs or groups */
    const char *group;   /* validation.group */
} TwReference;

/* Collective. `settings` is a resolved list of sources, which stands under `key` in the config. */
TwReference *tw_reference_open(const TwConfig *config, const json_t *settings, const char *key, const TwRegion *region,
                               GError **error);
void tw_reference_free(TwReference *reference);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwReference, tw_reference_free)

static inline TwReferenceSource *tw_reference_source(const TwReference *reference, size_t index)
{
    return &g_array_index(reference->sources, TwReferenceSource, index);
}

/* Adds to a count of dropped reference. */
void tw_count_dropped(json_t *dropped, const char *cause, uint64_t count);

/* A group's number from its name; -1 for none. */
int32_t tw_group_number(const char *name);

/* The shapes or rows of a source, and the text that labels each. */
size_t tw_label_count(const TwReferenceSource *source);
const char *tw_label_text(const TwReferenceSource *source, size_t index);

/* Fails with the place in the config of one of a source's keys. Always false. */
bool tw_source_fail(const TwReference *reference, const TwReferenceSource *source, const char *key, const char *cause,
                    GError **error);

/* classes.c */

enum { TW_GREATEST_CLASS_CODE = 65534 };

bool tw_is_class_code(const char *text, double *code);

/* The names in a list of {code, name}, for a message. The caller frees them. */
char *tw_class_names(const json_t *classes);

/* Sets class_names from the sources. */
TW_CHECKED bool tw_number_classes(TwReference *reference, GError **error);

/* The place of a name, in any letter case, or of a code in a list of {code, name}; or -1. */
int tw_find_class(const json_t *classes, const char *name);

/* The same for a name under a key of the config, where -1 comes with an error. */
int tw_named_class(const TwConfig *config, const char *key, const json_t *classes, const char *name, GError **error);

/* The place in such a list of a label of the reference, or -1. */
int tw_class_of_code(const TwReference *reference, const json_t *classes, float code);

/* Replaces codes by their places in such a list, or by NaN. */
void tw_codes_to_places(const json_t *classes, float *values, size_t count);

/* The code of a class that has been named in the reference, or NaN. */
float tw_reference_class_code(const TwReference *reference, const char *name);

/* A list of {code, name} of the classes among some labels, whose codes it replaces by their places there. Codes with
 * the same name are one class. A label may be NaN. */
json_t *tw_list_classes(const TwReference *reference, float *labels, size_t count);

/* labels.c */

typedef struct {
    uint32_t pixel; /* in the block */
    float value;    /* percent, a value, or the code of a class */
    int32_t group;
} TwLabel;

/* Cover that never passes this is a fraction. Cubic resampling overshoots 1. */
#define TW_GREATEST_FRACTION 1.5F

/* What a task of labelling counts, in pixels. */
typedef enum {
    TW_LABELLED,
    TW_ABOVE_ONE,
    TW_UNSURVEYED,
    TW_FLAGGED,
    TW_ABOVE_RANGE,
    TW_LEFT_OUT,
    TW_ABOVE_ZERO,
    TW_MIXED
} TwLabelTally;

/* Whether a source may label anything in a window, and if so the key of its labels there. */
bool tw_labels_key(const TwReference *reference, const TwReferenceSource *source, TwWindow window, TwKey *key);

/* Appends TwLabels in order of their pixels. */
TW_CHECKED bool tw_labels_make(const TwReference *reference, const TwReferenceSource *source, TwWindow window,
                               GByteArray *labels, uint64_t *tallies, GError **error);

/* The labels of all sources at an epoch, NaN where there is none. Where sources overlap, the first counts. The caller
 * frees them. */
float *tw_labels_of_window(const TwReference *reference, int epoch, TwWindow window, GError **error);

/* Adds to a key all that those labels depend on. False if there can be none. */
bool tw_reference_key(const TwReference *reference, TwWindow window, TwKey *key);

/* Fails if a source's tallies over the whole region show that it is not what the config says. Adds to `dropped`. */
TW_CHECKED bool tw_labels_check(TwReference *reference, const TwReferenceSource *source, const uint64_t *tallies,
                                GError **error);

/* Collective. Fails if any one raster of a source that should be percent holds fractions. */
TW_CHECKED bool tw_check_percent(const TwReference *reference, const TwReferenceSource *source, GError **error);
