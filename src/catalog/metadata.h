/* Landsat MTL files, in their text, XML and JSON forms. */
#pragma once

/* The number under a key inside a group, or NaN. The group matters: a Level-2 file has some keys twice. */
double tw_mtl_number(const char *text, const char *group, const char *key);
