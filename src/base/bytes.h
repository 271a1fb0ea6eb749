/* Messages between ranks and records in journals: values laid end to end, in the machine's byte order. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline void tw_put(GByteArray *bytes, const void *data, size_t size)
{
    g_byte_array_append(bytes, data, (guint)size);
}

#define TW_PUT(bytes, value) tw_put(bytes, &(value), sizeof(value))

static inline void tw_put_text(GByteArray *bytes, const char *text)
{
    tw_put(bytes, text, strlen(text) + 1);
}

/* Reads what was put. Past the end it yields zeros and empty texts, and sets `overrun`. */
typedef struct {
    const uint8_t *at;
    size_t left;
    bool overrun;
} TwCursor;

static inline TwCursor tw_cursor(GBytes *bytes)
{
    gsize size = 0;
    const uint8_t *data = g_bytes_get_data(bytes, &size);
    return (TwCursor){data, size, false};
}

/* The next `size` bytes in place, at any alignment, or NULL. */
static inline const void *tw_take_view(TwCursor *cursor, size_t size)
{
    if (size > cursor->left)
        *cursor = (TwCursor){NULL, 0, true};
    const uint8_t *view = cursor->at;
    if (view) {
        cursor->at += size;
        cursor->left -= size;
    }
    return view;
}

static inline void tw_take(TwCursor *cursor, void *data, size_t size)
{
    const void *view = tw_take_view(cursor, size);
    if (size > 0 && view)
        memcpy(data, view, size);
    else if (size > 0)
        memset(data, 0, size);
}

#define TW_TAKE(cursor, value) tw_take(cursor, &(value), sizeof(value))

static inline const char *tw_take_text(TwCursor *cursor)
{
    size_t length = cursor->left ? strnlen((const char *)cursor->at, cursor->left) : 0;
    const char *text = tw_take_view(cursor, length + 1);
    return text ? text : "";
}
