/* The only ONNX Runtime. Private to models/. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef struct TwSession TwSession;

/* Channel c of pixel i is values[c x channel_stride + i x pixel_stride]. The session owns the values. */
typedef struct {
    size_t channels, pixels, channel_stride, pixel_stride;
    float *values;
} TwTensor;

/* Fails with the remedy in a build without ONNX Runtime. `path` is for messages. */
TwSession *tw_session_open(const char *path, GBytes *file, GError **error);
void tw_session_free(TwSession *session);

/* NULL if there is none. The caller frees it. */
char *tw_session_metadata(const TwSession *session, const char *name);

/* What the network declares, with 0 for what it leaves open. `bands` tells whether channels come first or last. */
TW_CHECKED bool tw_session_shapes(TwSession *session, size_t bands, size_t *channels, int32_t *side, TwTensor *outputs,
                                  GError **error);

/* Room for the image of the next run. */
TwTensor tw_session_input(TwSession *session, size_t channels, int32_t side);
TW_CHECKED bool tw_session_run(TwSession *session, TwTensor *outputs, GError **error);
