#include "base/column.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { VECTOR_BYTES = 64, HUGE_PAGE_BYTES = 2 << 20 };

/* The integer types: constant, C type, nodata, least and greatest value. */
#define INTEGER_TYPES(X)                                                                                               \
    X(TW_UINT8, uint8_t, UINT8_MAX, 0, UINT8_MAX - 1)                                                                  \
    X(TW_UINT16, uint16_t, UINT16_MAX, 0, UINT16_MAX - 1)                                                              \
    X(TW_INT16, int16_t, INT16_MIN, INT16_MIN + 1, INT16_MAX)                                                          \
    X(TW_INT32, int32_t, INT32_MIN, -0x1p30, 0x1p30)

const void *tw_type_nodata(TwType type)
{
#define NODATA(constant, Type, nodata, least, greatest)                                                                \
    static const Type nodata_##Type = nodata;                                                                          \
    if (type == (constant))                                                                                            \
        return &nodata_##Type;
    INTEGER_TYPES(NODATA)
    static const float not_a_number = NAN;
    return &not_a_number;
}

void *tw_alloc_aligned(size_t count, size_t size)
{
    size_t bytes = (count * size / VECTOR_BYTES + 3) * VECTOR_BYTES;
    bool huge = bytes >= 2 * (size_t)HUGE_PAGE_BYTES;
    void *data = NULL;
    if (posix_memalign(&data, huge ? HUGE_PAGE_BYTES : VECTOR_BYTES, bytes) != 0)
        g_error("out of memory: cannot allocate %zu bytes; lower `memory` or run fewer ranks on a node", bytes);
#ifdef MADV_HUGEPAGE
    if (huge) /* faulting in small pages costs as much as sorting their contents */
        madvise(data, bytes, MADV_HUGEPAGE);
#endif
    return data;
}

void tw_free_aligned(void *data)
{
    free(data);
}

void tw_column_alloc(TwColumn *column, size_t count)
{
    column->data = tw_alloc_aligned(count, tw_type_size(column->type));
}

void tw_columns_free(TwColumn *columns, size_t count)
{
    for (size_t i = 0; columns && i < count; i++)
        tw_free_aligned(columns[i].data);
    g_free(columns);
}

void tw_column_set_nodata(TwColumn column, size_t count)
{
    size_t size = tw_type_size(column.type), bytes = count * size;
    if (count > 0)
        memcpy(column.data, tw_type_nodata(column.type), size);
    for (size_t done = size; done < bytes; done *= 2)
        memcpy((char *)column.data + done, column.data, MIN(done, bytes - done));
}

void tw_column_to_float(TwColumn column, size_t count, float *restrict values)
{
    float scale = (float)column.scale, offset = (float)column.offset;
#define TO_FLOAT(constant, Type, nodata, least, greatest)                                                              \
    for (size_t i = 0; i < (column.type == (constant) ? count : 0); i++) {                                             \
        Type stored = ((const Type *)column.data)[i];                                                                  \
        values[i] = (float)stored * scale + (stored == (nodata) ? NAN : offset);                                       \
    }
    INTEGER_TYPES(TO_FLOAT)
    if (column.type == TW_FLOAT32 && count > 0)
        memcpy(values, column.data, count * sizeof *values);
}

void tw_column_from_float(TwColumn column, size_t count, const float *values)
{
/* floor() would be a call, and keep the loop from being vectorised. */
#define ROUND_ALL(Real, Type, stored, nodata, least, greatest)                                                         \
    for (size_t i = 0; i < count; i++) {                                                                               \
        Real exact = (stored), own = exact > (Real)(least) ? exact : (Real)(least);                                    \
        own = own < (Real)(greatest) ? own : (Real)(greatest);                                                         \
        int32_t whole = (int32_t)own;                                                                                  \
        whole += (own - (Real)whole >= 0.5F) - (own - (Real)whole < -0.5F);                                            \
        ((Type *)column.data)[i] = (Type)(exact == exact ? whole : (nodata));                                          \
    }
#define FROM_FLOAT(constant, Type, nodata, least, greatest)                                                            \
    if (column.type == (constant) && sizeof(Type) <= 2 && column.scale == 1 && column.offset == 0)                     \
        ROUND_ALL(float, Type, values[i], nodata, least, greatest)                                                     \
    else if (column.type == (constant))                                                                                \
    ROUND_ALL(double, Type, (values[i] - column.offset) / column.scale, nodata, least, greatest)
    INTEGER_TYPES(FROM_FLOAT)
    for (size_t i = 0; i < (column.type == TW_FLOAT32 ? count : 0); i++)
        ((float *)column.data)[i] = isnan(values[i]) ? NAN : values[i];
}

void tw_column_mask(TwColumn column, size_t count, uint8_t *restrict valid)
{
#define MASK(constant, Type, nodata, least, greatest)                                                                  \
    for (size_t i = 0; i < (column.type == (constant) ? count : 0); i++)                                               \
        valid[i] &= ((const Type *)column.data)[i] != (nodata);
    INTEGER_TYPES(MASK)
    for (size_t i = 0; i < (column.type == TW_FLOAT32 ? count : 0); i++)
        valid[i] &= !isnan(((const float *)column.data)[i]);
}

void tw_column_range(TwColumn column, size_t count, const uint8_t *flags, float range[2])
{
#define RANGE(constant, Type, nodata, least, greatest)                                                                 \
    if (column.type == (constant)) {                                                                                   \
        Type low = (greatest), high = (least);                                                                         \
        for (size_t i = 0; i < count; i++) {                                                                           \
            Type stored = ((const Type *)column.data)[i], lower = flags[i] ? (Type)(greatest) : stored;                \
            Type higher = flags[i] ? (Type)(least) : stored;                                                           \
            low = MIN(low, lower);                                                                                     \
            high = MAX(high, higher);                                                                                  \
        }                                                                                                              \
        tw_column_to_float((TwColumn){column.type, column.scale, column.offset, (Type[]){low, high}}, 2, range);       \
    }
    INTEGER_TYPES(RANGE)
    RANGE(TW_FLOAT32, float, NAN, -FLT_MAX, FLT_MAX)
}

void tw_column_count_outside(TwColumn column, size_t count, float least, float greatest, uint16_t *restrict outside)
{
    /* The ends came from stored values, so they convert back exactly, and the comparison can be on those. */
#define OUTSIDE(constant, Type, nodata, lowest, highest)                                                               \
    if (column.type == (constant)) {                                                                                   \
        Type ends[2];                                                                                                  \
        tw_column_from_float((TwColumn){column.type, column.scale, column.offset, ends}, 2,                            \
                             (float[]){least, greatest});                                                              \
        Type low = ends[0], high = ends[1];                                                                            \
        for (size_t i = 0; i < count; i++)                                                                             \
            outside[i] += (((const Type *)column.data)[i] < low) | (((const Type *)column.data)[i] > high);            \
    }
    INTEGER_TYPES(OUTSIDE)
    OUTSIDE(TW_FLOAT32, float, NAN, 0, 0)
}

void tw_column_gather(TwColumn to, TwColumn from, const uint32_t *indices, size_t count)
{
#define GATHER(size)                                                                                                   \
    for (size_t i = 0; i < (bytes == (size) ? count : 0); i++)                                                         \
        memmove((char *)to.data + i * (size), (const char *)from.data + (size_t)indices[i] * (size), size);
    size_t bytes = tw_type_size(from.type);
    GATHER(1)
    GATHER(2)
    GATHER(4)
}

void tw_column_spread(TwColumn to, size_t stride, TwColumn from, size_t count)
{
#define SPREAD(size)                                                                                                   \
    for (size_t i = 0; i < (bytes == (size) ? count : 0); i++)                                                         \
        memcpy((char *)to.data + i * stride * (size), (const char *)from.data + i * (size), size);
    size_t bytes = tw_type_size(from.type);
    SPREAD(1)
    SPREAD(2)
    SPREAD(4)
}
