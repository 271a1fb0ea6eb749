/* Patches of a map as objects, each one whole across blocks and tiles. */
#pragma once

#include "layers/patches.h"
#include "pipeline/map.h"

typedef struct {
    const TwRun *runs; /* in order of row and column */
    size_t run_count;
    TwWindow reach;
    double area; /* in square metres */
} TwObject;

typedef struct {
    TwJob *job;
    GBytes *runs;
    GArray *items; /* TwObject, from north to south */
    TwKey key;
} TwObjects;

/* Gives a window's pixels the value of the object that they may belong to, or NaN. The caller frees them. */
typedef float *(*TwMemberFunction)(void *context, TwWindow window, GError **error);

/* Collective. Every rank gets those of at least `least_area`. `keys` cover what `members` depends on in each block. */
TwObjects *tw_find_objects(TwJob *job, const TwKey *keys, TwMemberFunction members, void *context, double least_area,
                           GError **error);
void tw_objects_free(TwObjects *objects);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwObjects, tw_objects_free)

static inline const TwObject *tw_object(const TwObjects *objects, size_t index)
{
    return &g_array_index(objects->items, TwObject, index);
}

/* Free it with tw_geometry_free(). */
void *tw_object_polygon(const TwObjects *objects, size_t index);

/* Collective. Writes NAME.gpkg with the root's row for each object, and NAME.csv, unless they are current. */
TW_CHECKED bool tw_write_objects(const TwObjects *objects, const char *name, const json_t *rows, TwKey key,
                                 GError **error);
