#include "models/session.h"

#ifdef TW_HAVE_ONNX

#include <onnxruntime_c_api.h>

/* The oldest version that has all that is used here. */
enum { API_VERSION = 14 };

struct TwSession {
    const OrtApi *api;
    OrtEnv *environment;
    OrtSession *session;
    OrtAllocator *allocator;
    OrtMemoryInfo *memory;
    OrtValue *output;
    char *path, *input_name, *output_name;
    bool channels_last;
    int64_t shape[4];
    float *input;
};

static bool check(const TwSession *session, OrtStatus *status, GError **error)
{
    if (!status)
        return true;
    g_set_error(error, TW_ERROR, TW_ERROR_INPUT, "%s: ONNX Runtime cannot use it: %.400s", session->path,
                session->api->GetErrorMessage(status));
    session->api->ReleaseStatus(status);
    return false;
}

#define TRY(function, ...) check(session, session->api->function(__VA_ARGS__), error)

TwSession *tw_session_open(const char *path, GBytes *file, GError **error)
{
    TwSession *session = g_new(TwSession, 1);
    *session = (TwSession){OrtGetApiBase()->GetApi(API_VERSION), .path = g_strdup(path)};
    OrtSessionOptions *options = NULL;
    bool opened = TRY(CreateEnv, ORT_LOGGING_LEVEL_FATAL, "tilewood", &session->environment) &&
                  TRY(DisableTelemetryEvents, session->environment) && TRY(CreateSessionOptions, &options) &&
                  TRY(SetIntraOpNumThreads, options, 1) && TRY(SetInterOpNumThreads, options, 1) &&
                  TRY(CreateSessionFromArray, session->environment, g_bytes_get_data(file, NULL),
                      g_bytes_get_size(file), options, &session->session) &&
                  TRY(GetAllocatorWithDefaultOptions, &session->allocator) &&
                  TRY(CreateCpuMemoryInfo, OrtArenaAllocator, OrtMemTypeDefault, &session->memory) &&
                  TRY(SessionGetInputName, session->session, 0, session->allocator, &session->input_name) &&
                  TRY(SessionGetOutputName, session->session, 0, session->allocator, &session->output_name);
    session->api->ReleaseSessionOptions(options);
    if (!opened)
        g_clear_pointer(&session, tw_session_free);
    return session;
}

static void release_text(const TwSession *session, char *text)
{
    if (text)
        session->allocator->Free(session->allocator, text);
}

void tw_session_free(TwSession *session)
{
    release_text(session, session->input_name);
    release_text(session, session->output_name);
    session->api->ReleaseValue(session->output);
    session->api->ReleaseMemoryInfo(session->memory);
    session->api->ReleaseSession(session->session);
    session->api->ReleaseEnv(session->environment);
    g_free(session->input);
    g_free(session->path);
    g_free(session);
}

char *tw_session_metadata(const TwSession *session, const char *name)
{
    GError **error = NULL;
    OrtModelMetadata *metadata = NULL;
    char *own = NULL;
    bool found = TRY(SessionGetModelMetadata, session->session, &metadata) &&
                 TRY(ModelMetadataLookupCustomMetadataMap, metadata, session->allocator, name, &own);
    char *text = found ? g_strdup(own) : NULL;
    release_text(session, own);
    session->api->ReleaseModelMetadata(metadata);
    return text;
}

/* Sets four sizes after the batch's, which must be 1 or open. One that is open is 0, and one that is absent 1. */
static bool read_shape(const TwSession *session, const OrtTensorTypeAndShapeInfo *info, size_t *rank, int64_t sizes[4],
                       GError **error)
{
    ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
    if (info && (!TRY(GetTensorElementType, info, &type) || !TRY(GetDimensionsCount, info, rank) ||
                 !TRY(GetDimensions, info, sizes, MIN(*rank, 4))))
        return false;
    for (size_t i = 0; i < 4; i++)
        sizes[i] = i < *rank ? CLAMP(sizes[i], 0, INT32_MAX) : *rank > 0;
    return (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT && *rank <= 4 && sizes[0] <= 1) ||
           tw_fail(error, TW_ERROR_INPUT,
                   "%s: its first input and output must be 32-bit floats, for one image at a time", session->path);
}

static bool declared_shape(const TwSession *session, bool of_output, size_t *rank, int64_t sizes[4], GError **error)
{
    OrtTypeInfo *type = NULL;
    const OrtTensorTypeAndShapeInfo *info = NULL;
    bool read = (of_output ? TRY(SessionGetOutputTypeInfo, session->session, 0, &type)
                           : TRY(SessionGetInputTypeInfo, session->session, 0, &type)) &&
                TRY(CastTypeInfoToTensorInfo, type, &info) && read_shape(session, info, rank, sizes, error);
    session->api->ReleaseTypeInfo(type);
    return read;
}

static TwTensor tensor_of(const TwSession *session, size_t rank, const int64_t sizes[4], float *values)
{
    bool last = session->channels_last && rank == 4;
    size_t channels = rank == 3 ? 1 : (size_t)sizes[last ? 3 : 1];
    size_t pixels = (size_t)sizes[2] * (size_t)sizes[last || rank == 3 ? 1 : 3];
    return (TwTensor){channels, pixels, last ? 1 : pixels, last ? channels : 1, values};
}

bool tw_session_shapes(TwSession *session, size_t bands, size_t *channels, int32_t *side, TwTensor *outputs,
                       GError **error)
{
    size_t rank = 0, output_rank = 0;
    int64_t sizes[4], output_sizes[4];
    if (!declared_shape(session, false, &rank, sizes, error) ||
        !declared_shape(session, true, &output_rank, output_sizes, error))
        return false;
    session->channels_last = sizes[3] == (int64_t)bands && sizes[1] != (int64_t)bands;
    *channels = (size_t)sizes[session->channels_last ? 3 : 1];
    *side = (int32_t)sizes[2];
    *outputs = tensor_of(session, output_rank, output_sizes, NULL);
    return (rank == 4 && sizes[2] == sizes[session->channels_last ? 1 : 3]) ||
           tw_fail(error, TW_ERROR_INPUT, "%s: its input is not a square image of %zu channels", session->path, bands);
}

TwTensor tw_session_input(TwSession *session, size_t channels, int32_t side)
{
    session->shape[0] = 1;
    for (int i = 1; i < 4; i++)
        session->shape[i] = i == (session->channels_last ? 3 : 1) ? (int64_t)channels : side;
    session->input = g_renew(float, session->input, channels *side *side);
    return tensor_of(session, 4, session->shape, session->input);
}

bool tw_session_run(TwSession *session, TwTensor *outputs, GError **error)
{
    OrtValue *input = NULL;
    OrtTensorTypeAndShapeInfo *info = NULL;
    size_t bytes = sizeof(float) * (size_t)(session->shape[1] * session->shape[2] * session->shape[3]), rank = 0;
    int64_t sizes[4] = {0};
    void *values = NULL;
    session->api->ReleaseValue(g_steal_pointer(&session->output));
    bool ran = TRY(CreateTensorWithDataAsOrtValue, session->memory, session->input, bytes, session->shape, 4,
                   ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input) &&
               TRY(Run, session->session, NULL, (const char *[]){session->input_name}, (const OrtValue *[]){input}, 1,
                   (const char *[]){session->output_name}, 1, &session->output) &&
               TRY(GetTensorTypeAndShape, session->output, &info) && read_shape(session, info, &rank, sizes, error) &&
               TRY(GetTensorMutableData, session->output, &values);
    session->api->ReleaseTensorTypeAndShapeInfo(info);
    session->api->ReleaseValue(input);
    *outputs = tensor_of(session, rank, sizes, values);
    return ran;
}

#else

/* No session can be opened, so the rest is never reached. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

TwSession *tw_session_open(const char *path, GBytes *file, GError **error)
{
    return tw_fail_null(
        error, TW_ERROR_USAGE,
        "%s: networks need ONNX Runtime, and this Tilewood was built without it; docs/install.md says how to add it",
        path);
}

// clang-format off
void tw_session_free(TwSession *session) { g_assert_not_reached(); }
char *tw_session_metadata(const TwSession *session, const char *name) { g_assert_not_reached(); }
bool tw_session_shapes(TwSession *session, size_t bands, size_t *channels, int32_t *side, TwTensor *outputs, GError **error) { g_assert_not_reached(); }
TwTensor tw_session_input(TwSession *session, size_t channels, int32_t side) { g_assert_not_reached(); }
bool tw_session_run(TwSession *session, TwTensor *outputs, GError **error) { g_assert_not_reached(); }
// clang-format on
// NOLINTEND(misc-unused-parameters)

#endif
