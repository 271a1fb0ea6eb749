/* Text files that the build puts into the program: the configs, and the report's style sheet. */
#pragma once

#include <string.h>

typedef struct {
    const char *name, *text;
} TwEmbeddedFile;

/* Ends with a row that has no name. */
extern const TwEmbeddedFile tw_embedded_files[];

/* NULL if there is no such file. */
static inline const char *tw_embedded(const char *name)
{
    const TwEmbeddedFile *file = tw_embedded_files;
    while (file->name && strcmp(file->name, name) != 0)
        file++;
    return file->text;
}
