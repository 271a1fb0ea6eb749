/* The steps that build a catalog. Private to catalog/. */
#pragma once

#include "catalog/catalog.h"
#include "catalog/names.h"

/* Collective. Adds the products under folders, bundles or single files. */
TW_CHECKED bool tw_catalog_scan(TwCatalog *catalog, const GPtrArray *paths, GError **error);

/* Adds the products of a CSV list. */
TW_CHECKED bool tw_catalog_read_list(TwCatalog *catalog, const char *path, GError **error);

/* Collective. Sets each product's footprint, stamp and encodings, or its problems. */
TW_CHECKED bool tw_catalog_read_headers(TwCatalog *catalog, GError **error);

/* Whether the request's years, weeks, sensors and tiles admit a product. */
bool tw_request_admits(const TwRequest *request, const TwProductName *name);

/* A product with no files, which the catalog owns. */
TwProduct *tw_catalog_add(TwCatalog *catalog, const TwProductName *name, const char *stem);

/* A copy that lives as long as the catalog. Equal bytes share one, so padding must be zero. */
const void *tw_catalog_share(TwCatalog *catalog, const void *data, size_t size);
