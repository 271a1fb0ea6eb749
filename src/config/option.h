/* Options are declared once. The same tables parse, check, fill in defaults and print the reference page. */
#pragma once

#include "base/error.h"

#include <jansson.h>

typedef enum {
    TW_TEXT,
    TW_CHOICE,
    TW_FLAG,
    TW_INTEGER,
    TW_NUMBER,
    TW_PATH,    /* made absolute */
    TW_RANGE,   /* "2006-2010" or "2006", as [first, last] */
    TW_LENGTH,  /* "5 m", as {"value": 5, "metres_per_unit": 1} */
    TW_BYTES,   /* "2 GB", as a number of bytes */
    TW_SECTION, /* keys of its own */
    TW_OPEN,    /* left as it was typed, for the code that owns the key to resolve */
} TwOptionType;

typedef enum {
    TW_REQUIRED = 1,
    TW_LIST = 2,     /* one or more, always resolved to a list */
    TW_ALWAYS = 4,   /* a section that gets its defaults even when it is left out */
    TW_POSITIVE = 8, /* `least` itself is not allowed */
} TwOptionFlags;

/* A table of these ends with a row that has no name. */
typedef struct TwOption {
    const char *name;
    TwOptionType type;
    TwOptionFlags flags;
    const char *fallback; /* the default as a user would type it, or NULL */
    const char *help;
    double least, greatest;         /* of numbers; both 0 for no limits */
    const char *choices;            /* separated by '|' */
    const struct TwOption *section; /* a plain value in place of the section stands for its first key */
} TwOption;

/* Parses one value that is neither a section nor a list. On failure returns NULL and says what was expected. */
json_t *tw_option_parse(const TwOption *option, const char *text, const char *folder, char **expected);

/* Of a TW_LENGTH that has been parsed. */
double tw_length_metres(const json_t *length);

/* Appends a Markdown table row for each option, with `prefix` before its name. */
void tw_options_describe(const TwOption *options, const char *prefix, GString *page);
