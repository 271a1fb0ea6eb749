/* A key is a 128-bit hash of everything that a result depends on. It identifies; it does not protect. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t words[2];
} TwKey;

/* A new key. The name keeps results of different kinds apart. */
TwKey tw_key(const char *name);

void tw_key_add(TwKey *key, const void *data, size_t size);
void tw_key_add_text(TwKey *key, const char *text);

/* Adds a variable, which must have no padding. */
#define TW_KEY_ADD(key, value) tw_key_add(key, &(value), sizeof(value))

/* 32 hexadecimal digits. The caller frees them. */
char *tw_key_to_text(TwKey key);

/* For a GHashTable whose keys point to a TwKey. */
guint tw_key_hash(gconstpointer key);
gboolean tw_key_equal(gconstpointer a, gconstpointer b);
