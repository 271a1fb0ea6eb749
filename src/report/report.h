/* report.html: one page that needs nothing else to open. */
#pragma once

#include <glib.h>
#include <jansson.h>

/* Values on the ground, to be coloured. The report knows pictures by their names. */
typedef struct {
    const char *name;
    char *caption; /* may be NULL */
    int width, height, bands;
    double metres_per_pixel; /* NaN if unknown */
    float *values;           /* [band][row][column]; NaN for nodata, as they all are at first */
    json_t *classes;         /* that the values are codes of, or NULL */
} TwPicture;

TwPicture *tw_picture_new(const char *name, int width, int height, int bands, double metres_per_pixel);
void tw_picture_free(TwPicture *picture);

/* `plots` has the figures that the summary leaves out. The caller frees the text. */
char *tw_report_html(const json_t *summary, const json_t *plots, const GPtrArray *pictures);
