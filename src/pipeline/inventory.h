/* What the files of the stage `objects` share. */
#pragma once

#include "pipeline/objects.h"

/* Of one band over an object or the ring around it. */
typedef struct {
    double count, sum, squares, least, greatest;
} TwTally;

/* The bands that are tallied, in this order. A group that the config does not ask for is empty. */
typedef enum {
    TW_TALLIED_STATISTICS,
    TW_TALLIED_TERRAIN,   /* elevation, slope, and the sine and cosine of the aspect */
    TW_TALLIED_SHARES,    /* 1 or 0 for some classes of the model */
    TW_TALLIED_TYPES,     /* 1 or 0 for each class of objects.reference */
    TW_TALLIED_INVENTORY, /* 1 or 0 */
    TW_TALLIED_GROUPS,
} TwTalliedGroup;

/* Of a shape of the existing inventory, over its mapped pixels. */
typedef struct {
    double area, in_objects;
} TwCoverOfShape;

typedef struct {
    TwJob *job;
    TwMap *map;
    const json_t *settings;
    size_t epoch;
    TwObjects *objects;
    TwSelection *statistics, *elevation;
    json_t *shares, *types; /* classes */
    TwReference *reference;
    TwShapes *basins, *known, *neighbours;
    int32_t buffer; /* in pixels */
    bool rings;
    size_t first[TW_TALLIED_GROUPS + 1]; /* the place of each group's first band, and then how many there are */
    TwKey key;

    /* On the root: */
    TwTally *tallies; /* [object][inside, ring][band] */
    TwCoverOfShape *covers;
    uint64_t agreement[2][2]; /* pixels by [in an object][in the inventory] */
    GTree *hypsometry;        /* the area in each step of elevation, by its number */
    json_t *rows, *report;
} TwInventory;

static inline const TwTally *tw_tally(const TwInventory *inventory, size_t object, bool ring, TwTalliedGroup group,
                                      size_t band)
{
    return &inventory
                ->tallies[(2 * object + ring) * inventory->first[TW_TALLIED_GROUPS] + inventory->first[group] + band];
}

static inline size_t tw_tallied_count(const TwInventory *inventory, TwTalliedGroup group)
{
    return inventory->first[group + 1] - inventory->first[group];
}

/* inventory_measure.c, collective: sets the tallies, covers, agreement and hypsometry. */
TW_CHECKED bool tw_measure_objects(TwInventory *inventory, GError **error);

/* inventory_figures.c, on the root: adds the tallies to the rows, and size classes and agreement to the report. Returns
 * the rows of the hypsometry. */
json_t *tw_describe_objects(TwInventory *inventory);

/* inventory_types.c, collective: adds each object's type to its row, and their accuracy to the report. */
TW_CHECKED bool tw_type_objects(TwInventory *inventory, GError **error);

/* The buffer around objects, in pixels. */
int32_t tw_object_buffer(const TwJob *job);

/* Collective. objects.reference. */
TwReference *tw_open_object_reference(const TwJob *job, GError **error);

/* The classes that a reference of objects has, as a list that the caller owns. */
json_t *tw_object_types(const TwReference *reference);

/* chips.c: the square around some pixels and their buffer. */
TwWindow tw_object_square(TwWindow reach, int32_t buffer);

/* That square, resampled to `side`, as [band][row][column]. The caller frees
 * it. */
float *tw_object_chip(const TwSelection *bands, TwWindow reach, int32_t buffer, int32_t side, GError **error);
