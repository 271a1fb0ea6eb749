#include "base/key.h"

#include <inttypes.h>
#include <string.h>

TwKey tw_key(const char *name)
{
    TwKey key = {{0, 0}};
    tw_key_add_text(&key, name);
    return key;
}

void tw_key_add(TwKey *key, const void *data, size_t size)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_MD5);
    gsize length = sizeof *key;
    g_checksum_update(checksum, (const guchar *)key, sizeof *key);
    g_checksum_update(checksum, data, (gssize)size);
    g_checksum_get_digest(checksum, (guint8 *)key, &length);
}

void tw_key_add_text(TwKey *key, const char *text)
{
    tw_key_add(key, text, strlen(text));
}

char *tw_key_to_text(TwKey key)
{
    return g_strdup_printf("%016" PRIx64 "%016" PRIx64, key.words[0], key.words[1]);
}

guint tw_key_hash(gconstpointer key)
{
    return (guint)((const TwKey *)key)->words[0];
}

gboolean tw_key_equal(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, sizeof(TwKey)) == 0;
}
