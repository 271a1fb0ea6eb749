/* What a catalog holds, for people to read. */
#pragma once

#include "catalog/catalog.h"

/* Counts of some of the catalog's products by tile, year, sensor and family, with the first and last date. */
json_t *tw_census(const GPtrArray *products);

/* Warns of each tile or year that has far fewer products than its neighbours. `years` are those asked for, or NULL. */
void tw_census_warn_of_gaps(const json_t *census, const json_t *years);
