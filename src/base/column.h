/* Typed columns: the pixels of one band in a window, or of one feature in a table. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Each type has one value that means nodata: 255, 65535, -32768, -2^31 and NaN. */
typedef enum { TW_UINT8, TW_UINT16, TW_INT16, TW_INT32, TW_FLOAT32 } TwType;

/* The physical value is stored value x scale + offset. */
typedef struct {
    TwType type;
    double scale, offset;
    void *data;
} TwColumn;

#define TW_COLUMN(column_type) ((TwColumn){.type = (column_type), .scale = 1})

/* A column with a name, such as a band of a layer. The name is interned (g_intern_string). */
typedef struct {
    const char *name;
    TwColumn column;
} TwBand;

static inline size_t tw_type_size(TwType type)
{
    return type == TW_UINT8 ? 1 : type <= TW_INT16 ? 2 : 4;
}

/* The type's nodata value, tw_type_size() bytes long. */
const void *tw_type_nodata(TwType type);

/* Room for `count` values, aligned and padded for the widest vector. Free it with tw_free_aligned(). */
void *tw_alloc_aligned(size_t count, size_t size);
void tw_free_aligned(void *data);

static inline void tw_cleanup_aligned(void *pointer)
{
    tw_free_aligned(*(void **)pointer);
}
#define tw_autofree_aligned __attribute__((cleanup(tw_cleanup_aligned)))

void tw_column_alloc(TwColumn *column, size_t count);

/* Frees the data of each column, and the array. */
void tw_columns_free(TwColumn *columns, size_t count);

/* The same column from its value number `start` on. */
static inline TwColumn tw_column_from(TwColumn column, size_t start)
{
    if (column.data)
        column.data = (char *)column.data + start * tw_type_size(column.type);
    return column;
}

void tw_column_set_nodata(TwColumn column, size_t count);

/* Physical values, with NaN for nodata. Training and mapping both go through here, so they see the same numbers. */
void tw_column_to_float(TwColumn column, size_t count, float *values);

/* The reverse: rounds to the nearest stored value and clamps to the range of the type. Every NaN gets the same bits,
 * and floats may be converted in place. */
void tw_column_from_float(TwColumn column, size_t count, const float *values);

/* Clears valid[i] wherever value i is nodata. */
void tw_column_mask(TwColumn column, size_t count, uint8_t *valid);

/* The least and greatest physical value among those whose flag is 0. None is nodata. */
void tw_column_range(TwColumn column, size_t count, const uint8_t *flags, float range[2]);

/* Adds 1 to outside[i] wherever value i lies outside such a range. What nodata does is undefined. */
void tw_column_count_outside(TwColumn column, size_t count, float least, float greatest, uint16_t *outside);

/* to[i] = from[indices[i]]. With ascending indices, `to` may be `from`. */
void tw_column_gather(TwColumn to, TwColumn from, const uint32_t *indices, size_t count);

/* A float as an integer of the same order. */
static inline uint32_t tw_order_key(float value)
{
    uint32_t bits = 0;
    value += 0.0F; /* -0 is 0 */
    memcpy(&bits, &value, sizeof bits);
    return bits ^ ((uint32_t)((int32_t)bits >> 31) | 0x80000000U);
}

static inline float tw_order_value(uint32_t key)
{
    uint32_t bits = key ^ (key >> 31 ? 0x80000000U : 0xFFFFFFFFU);
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* to[i x stride] = from[i] */
void tw_column_spread(TwColumn to, size_t stride, TwColumn from, size_t count);
