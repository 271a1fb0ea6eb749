/* The layers of a map as they lie in the journal. Each stage that adds some has a record of its own for every block. */
#pragma once

#include "pipeline/assembly.h"
#include "pipeline/reference.h"

/* A picture for the report: from one or three layers, or from a thumbnail that follows the layers in a record. */
typedef struct {
    const char *name;
    const char *layers[3];
    const TwKey *keys;
    size_t pixel_bytes, thumbnails_before;
} TwPictured;

typedef struct {
    TwLayerSet set;
    GPtrArray *keys;
    GArray *pictured;
    const char *target; /* the name of the main layer, without any epoch */
    TwTarget kind;
    json_t *classes;       /* of the main layer; NULL for values */
    json_t *model_classes; /* before any rules */
    json_t *merges;        /* by the name of a class of the model, the class that all of it becomes */
} TwMap;

/* Collective. It has no layers yet. */
TwMap *tw_map_new(TwJob *job, GError **error);
void tw_map_free(TwMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwMap, tw_map_free)

/* A key for each block, which the map owns. Each covers `settings`, and the block's records of the named layers, which
 * end with NULL. */
TwKey *tw_map_keys(const TwJob *job, TwMap *map, TwKey settings, const char *const *layers);

/* Adds to each key what a selection depends on in its block, grown by `halo`. */
void tw_add_selection_keys(const TwJob *job, const TwSelection *selection, int32_t halo, TwKey *keys);

/* Collective. Makes the records that are missing. */
TW_CHECKED bool tw_map_blocks(TwJob *job, const char *stage, const TwKey *keys, TwJournalledFunction run, void *context,
                              GError **error);

/* The next layer of the records under these keys. Takes the attributes. */
void tw_map_add_layer(TwMap *map, const char *name, TwType type, const TwKey *keys, json_t *attributes);

/* Bytes for each pixel of all the layers under these keys. */
size_t tw_map_pixel_bytes(const TwMap *map, const TwKey *keys);

/* Sums a count of the records' tasks. */
uint64_t tw_map_tally(const TwJob *job, const TwKey *keys, int tally);

/* Appends physical values to a record as a layer of a type. */
void tw_put_layer(GByteArray *record, TwType type, const float *values, size_t pixels);

/* A layer over a window as floats, or NULL with no error if the map has no such layer. */
TW_CHECKED bool tw_map_values(const TwJob *job, const TwMap *map, const char *name, TwWindow window, float **values,
                              GError **error);

/* Collective. Writes the root's rows as NAME.csv, and with a geometry for each as NAME.gpkg, unless they are current.
 */
TW_CHECKED bool tw_publish_table(TwJob *job, const char *name, const json_t *rows, void *const *geometries, TwKey key,
                                 GError **error);

/* The attributes of a layer of classes, and the type that holds their codes. */
json_t *tw_class_attributes(const char *meaning, const json_t *classes);
TwType tw_class_type(const json_t *classes);

/* Classes with the codes 0, 1 and so on, from names up to a NULL. */
json_t *tw_numbered_classes(const char *const *names);
