#include "catalog/metadata.h"

#include <glib.h>
#include <math.h>
#include <string.h>

double tw_mtl_number(const char *text, const char *group, const char *key)
{
    const char *start = strstr(text, group);
    if (!start)
        return NAN;
    start += strlen(group);
    const char *end = strstr(start, group); /* END_GROUP = ... or the closing tag; JSON has a brace instead */
    end = end ? end : strchr(start, '}');
    for (const char *at = start; end && (at = g_strstr_len(at, end - at, key)); at++) {
        const char *value = at + strlen(key);
        size_t gap = strspn(value, " \t=>\":");
        char *after = NULL;
        double number = g_ascii_strtod(value + gap, &after);
        if (gap > 0 && !g_ascii_isalnum(at[-1]) && at[-1] != '_' && after != value + gap)
            return isfinite(number) ? number : NAN;
    }
    return NAN;
}
