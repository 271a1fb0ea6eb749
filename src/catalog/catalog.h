/* The products of a series: found by name, one for each acquisition and tile, with their headers read. */
#pragma once

#include "base/json.h"
#include "catalog/families.h"
#include "raster/dataset.h"

/* One of the things that a series reads from each product. */
typedef struct {
    TwPlaneKind kind;
    const char *band; /* its name, for reflectance; NULL otherwise */
    int role;         /* a TwRole, or -1 */
} TwPlane;

/* The sensor's number for the plane's band, or NULL. */
static inline const char *tw_band_number(const TwSensor *sensor, const TwPlane *plane)
{
    return plane->role < 0 ? NULL : sensor->bands[plane->role];
}

enum { TW_MOST_PLANES = TW_MOST_SERIES_BANDS + 3 + TW_ANGLES + 3 };

typedef struct {
    const json_t *settings;         /* of the series: path, years, weeks, sensors, and those for a CSV list */
    const json_t *tiles;            /* names to keep; NULL for all */
    const json_t *damaged;          /* by a product's stamp, the message of a failure to read it; may be NULL */
    TwPlane planes[TW_MOST_PLANES]; /* the first is a band of the wanted level */
    size_t plane_count;
} TwRequest;

typedef struct {
    int band;       /* in the file, from 0 */
    int coarseness; /* how many of the footprint's pixels lie along one of the file's, less 1 */
    TwSampleKind samples;
    TwRange range;
    double fill; /* NaN for none */
} TwEncoding;

/* The path is the stem and then the ending. A million of these must fit in little memory, so all parts are shared. */
typedef struct {
    const char *stem, *ending; /* NULL for a file that is absent */
    const TwEncoding *encoding;
    const char *problem; /* why it cannot be used, or NULL */
} TwProductFile;

typedef struct {
    TwGrid grid;
    int32_t block_width, block_height;
} TwFootprint;

typedef struct {
    const TwFamily *family;
    const TwSensor *sensor;
    const char *tile;             /* interned, such as "h03v01" */
    const char *stem;             /* of the first file that was found */
    int32_t day;                  /* as g_date_get_julian() */
    int32_t overpass;             /* the day on which its overpass began */
    int32_t time, path, produced; /* as in the name, or 0 */
    const TwFootprint *footprint; /* shared by products with the same grid; NULL if no header could be read */
    TwKey stamp;
    bool has_rasters;      /* and not just metadata */
    TwProductFile files[]; /* for each plane of the request */
} TwProduct;

typedef struct {
    TwRequest request;
    GPtrArray *products;    /* by day, sensor and tile */
    GPtrArray *unlistable;  /* a message for each folder or bundle that could not be listed */
    size_t passed_over;     /* products outside the years, weeks, sensors or tiles */
    size_t superseded;      /* earlier productions of an acquisition */
    size_t other_level;     /* acquisitions that are not to be had at the wanted level */
    TwFamily listed_family; /* for a CSV list */
    TwQaRule listed_qa[TW_QA_CLASSES];
    GHashTable *listed_sensors;
    GStringChunk *texts;
    GHashTable *shared;
} TwCatalog;

/* Collective. A product with a missing or unreadable file is kept, with its problems. */
TwCatalog *tw_catalog_build(const TwRequest *request, GError **error);
void tw_catalog_free(TwCatalog *catalog);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwCatalog, tw_catalog_free)

/* The caller frees these. The name is that of the product without its folder. */
char *tw_file_path(const TwProductFile *file);
char *tw_file_problem(const TwProductFile *file);
char *tw_product_name(const TwProduct *product);

/* The first file that has a problem, or NULL. */
const TwProductFile *tw_product_problem(const TwCatalog *catalog, const TwProduct *product);

/* The product whose file an error message names, or NULL. */
const TwProduct *tw_catalog_blame(const TwCatalog *catalog, const char *message);

/* Weeks count from 1 January: days 1 to 7 are week 1. */
int tw_year_of(int32_t day);
int tw_week_of(int32_t day);

/* `ranges` is a list of [first, last]. One whose end comes before its start wraps around; NULL holds everything. */
bool tw_ranges_hold(const json_t *ranges, int number);
