/* What is known about each family of products: how its files are named and what their numbers mean. */
#pragma once

#include "layers/metrics.h"

/* Band roles, by rising wavelength, and then those of radar. */
#define TW_ROLE_NAMES "coastal|blue|green|red|nir|swir1|swir2|vv|vh"
typedef enum {
    TW_COASTAL,
    TW_BLUE,
    TW_GREEN,
    TW_RED,
    TW_NIR,
    TW_SWIR1,
    TW_SWIR2,
    TW_VV,
    TW_VH,
    TW_THERMAL_ROLE,
    TW_ROLES
} TwRole;

#define TW_QA_CLASS_NAMES "fill|cloud|dilated-cloud|cirrus|shadow|snow|water"
typedef enum {
    TW_QA_FILL,
    TW_QA_CLOUD,
    TW_QA_DILATED_CLOUD,
    TW_QA_CIRRUS,
    TW_QA_SHADOW,
    TW_QA_SNOW,
    TW_QA_WATER,
    TW_QA_CLASSES
} TwQaClass;

typedef enum {
    TW_SURFACE,
    TW_TOP_OF_ATMOSPHERE,
    TW_THERMAL,
    TW_QUALITY,
    TW_SATURATION,
    TW_METADATA,
    TW_FIRST_ANGLE, /* and the others, in the order of TwAngle */
    TW_PLANE_KINDS = TW_FIRST_ANGLE + TW_ANGLES,
} TwPlaneKind;

/* physical = stored x scale + offset, for stored numbers from least to greatest */
typedef struct {
    double scale, offset, least, greatest;
} TwRange;

typedef struct {
    const char *endings; /* of the name after the product's stem, separated by '|'; '#' is the band's number. NULL if
                            the family has none */
    TwRange range;
    int band; /* in the file, from 1; 0 for the first; -1 for the sensor's number of the role */
} TwFileRule;

typedef struct {
    const char *name;
    /* Matches "/folder/stem". Named groups: sensor, tile, date (YYYYMMDD), ordinal (YYYYDDD) or interval (GLAD), and
     * optionally produced, time and path. */
    const char *pattern;
    int preference;             /* of two products of one acquisition, the higher wins, and then the later produced */
    int alaska_shift;           /* added to an Alaskan tile's column, so that the same ground has one name */
    bool fixed_grid;            /* all products share a lattice, and one that does not is an error */
    bool adjusted;              /* already seen from nadir */
    int saturation_shift;       /* a band's bit is its number plus this */
    const char *metadata_group; /* of the MTL file, with the scale of reflectance; NULL if there is none */
    bool needs_metadata;        /* also for the sun's elevation, by which reflectance is divided */
    const char *sensor;         /* its code, if the names give none */
    bool sentinel_2;            /* its bands have several resolutions, and the folder's name gives their offset */
    TwFileRule files[TW_PLANE_KINDS];
    const TwQaRule *qa; /* for each TwQaClass */
} TwFamily;

typedef struct {
    const char *code;  /* in file names */
    const char *names; /* that `series.sensors` accepts for it, separated by '|' */
    const char *bands[TW_ROLES];
} TwSensor;

/* Each ends with a row that has no name or code. */
extern const TwFamily tw_families[];
extern const TwSensor tw_sensors[];

/* The role of a band's name, or -1. */
int tw_role(const char *name);

/* Roy et al. (2016). The coastal band has none of its own and takes those of blue. */
extern const TwBrdf tw_brdf_of_role[TW_THERMAL_ROLE];

/* The rule that matches any of the classes whose bit is set. */
TwQaRule tw_qa_rule(const TwFamily *family, unsigned classes);

/* The last of a sensor's names, which families that process the same acquisitions have in common. */
const char *tw_instrument(const TwSensor *sensor);

/* The family of whatever a CSV list names. */
#define TW_LISTED_FAMILY "listed product"
