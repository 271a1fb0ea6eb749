/* Reads the planes of products over a window of the job's grid, and screens them. Private to graph/. */
#pragma once

#include "graph/series.h"

/* One product over the window. */
typedef struct {
    const TwProduct *product;
    const TwCoverage *coverage;
    uint32_t *usable; /* a bit for each pixel */
} TwVisit;

TwPlaneReader *tw_plane_reader_new(const TwSeriesState *state);
void tw_plane_reader_free(TwPlaneReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwPlaneReader, tw_plane_reader_free)

/* Turns to a window, and closes the files of products that are not among the visits. */
void tw_plane_reader_move(TwPlaneReader *reader, TwWindow window, const TwVisit *visits, size_t count);

/* Sets the visit's bits from its QA. `snow`, if not NULL, gains the pixels that were seen clearly and had snow. */
TW_CHECKED bool tw_read_quality(TwPlaneReader *reader, const TwVisit *visit, uint32_t *snow, GError **error);

/* Reads a plane wherever the visit has usable pixels. A plane that the product may do without is all zeros. */
TW_CHECKED bool tw_read_plane(TwPlaneReader *reader, const TwVisit *visit, size_t plane, uint16_t *samples,
                              GError **error);

/* Reads a band as physical values, NaN where they are not valid. */
TW_CHECKED bool tw_read_physical(TwPlaneReader *reader, const TwVisit *visit, size_t plane, float *values,
                                 GError **error);

TwScaling tw_plane_scaling(const TwSeriesState *state, const TwProduct *product, size_t plane);

/* The stored numbers, as floats. */
TW_CHECKED bool tw_read_floats(TwPlaneReader *reader, const TwVisit *visit, size_t plane, float *values,
                               GError **error);
