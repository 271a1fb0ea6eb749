/* What the pipeline shares with the operation `network`. */
#pragma once

#include "models/network.h"

/* Windows overlap by a quarter. Those on the rim of a block are run again for the next, so a block is several wide. */
static inline int32_t tw_network_stride(int32_t side)
{
    return side - side / 4;
}

static inline int32_t tw_network_block_side(int32_t side)
{
    return side > 0 ? tw_network_stride(side) * CLAMP(1536 / tw_network_stride(side), 1, 4) : 0;
}

/* Collective. As tw_network_open(), from a file that only the root reads. */
TwNetwork *tw_load_network(const char *path, const json_t *settings, size_t channels, GError **error);
