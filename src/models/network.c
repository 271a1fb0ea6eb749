#include "models/network.h"

#include "base/elementary.h"
#include "base/json.h"
#include "base/random.h"
#include "base/text.h"
#include "models/session.h"
#include "models/training.h"

enum { DEFAULT_SIDE = 512, WIDEST = 2048 };

static size_t pixel_count(const TwNetwork *network)
{
    return (size_t)network->side * (size_t)network->side;
}

static double fact_of_channel(const TwNetwork *network, const char *name, size_t channel, double absent)
{
    const json_t *list = json_object_get(network->facts, name);
    return list ? json_number_value(json_array_get(list, channel % json_array_size(list))) : absent;
}

/* Sets the answers for one pixel from its outputs. */
static void conclude(const TwNetwork *network, bool logits, TwTensor outputs, size_t pixel, float *answers)
{
    size_t pixels = outputs.pixels;
    const float *own = outputs.values + pixel * outputs.pixel_stride;
    double greatest = -INFINITY, total = 0;
    for (size_t k = 0; k < network->answers; k++) {
        float output = network->answers == outputs.channels ? own[k * outputs.channel_stride]
                       : k                                  ? *own
                       : logits                             ? 0
                                                            : 1 - *own;
        answers[k * pixels + pixel] = output;
        greatest = MAX(greatest, output);
    }
    for (size_t k = 0; logits && k < network->answers; k++)
        total += answers[k * pixels + pixel] = (float)tw_exp(answers[k * pixels + pixel] - greatest);
    for (size_t k = 0; logits && k < network->answers; k++)
        answers[k * pixels + pixel] /= (float)total;
}

bool tw_network_run(const TwNetwork *network, const float *image, float *answers, GError **error)
{
    size_t pixels = pixel_count(network);
    TwTensor input = tw_session_input(network->session, network->channels, network->side), outputs;
    for (size_t channel = 0; channel < network->channels; channel++, image += pixels) {
        float mean = (float)fact_of_channel(network, "mean", channel, 0),
              deviation = (float)fact_of_channel(network, "deviation", channel, 1);
        for (size_t i = 0; i < pixels; i++)
            input.values[channel * input.channel_stride + i * input.pixel_stride] =
                isnan(image[i]) ? 0 : (image[i] - mean) / deviation;
    }
    if (!tw_session_run(network->session, &outputs, error))
        return false;
    if (outputs.pixels != (network->by_pixel ? pixels : 1) || MAX(outputs.channels, 2) != MAX(network->answers, 2))
        return tw_fail(error, TW_ERROR_INPUT, "%s: the shape of its output is not what it declared", network->path);
    bool logits = tw_json_is(network->facts, "output", "logits"), finite = true;
    for (size_t pixel = 0; pixel < outputs.pixels; pixel++)
        conclude(network, logits, outputs, pixel, answers);
    for (size_t i = 0; i < outputs.pixels * outputs.channels; i++)
        finite &= isfinite(outputs.values[i]) != 0;
    return finite || tw_fail(error, TW_ERROR_INPUT, "%s: gives values that are not finite; check its normalisation",
                             network->path);
}

/* Runs it on noise, for the shape of its output and, if it does not say, whether those are probabilities. */
static bool try_network(TwNetwork *network, TwTensor *outputs, GError **error)
{
    TwTensor input = tw_session_input(network->session, network->channels, network->side);
    TwRandom random = tw_random(0, TW_DRAW_SIMULATION, 0);
    for (size_t i = 0; i < input.channels * input.pixels; i++)
        input.values[i] = (float)(20 * tw_random_uniform(&random) - 10);
    if (!tw_session_run(network->session, outputs, error))
        return false;
    bool probabilities = true;
    for (size_t i = 0; i < outputs->channels * outputs->pixels; i++)
        probabilities &= outputs->values[i] >= 0 && outputs->values[i] <= 1;
    if (!json_object_get(network->facts, "output"))
        json_object_set_new(network->facts, "output", json_string(probabilities ? "probabilities" : "logits"));
    return true;
}

static bool check_facts(const TwNetwork *network, GError **error)
{
    const char *problem = NULL, *output = tw_json_text(network->facts, "output");
    for (const char *const *name = (const char *const[]){"mean", "deviation", NULL}; *name; name++) {
        const json_t *list = json_object_get(network->facts, *name);
        problem = list && json_array_size(list) != 1 && json_array_size(list) != network->channels ? *name : problem;
        TW_JSON_EACH (number, list)
            problem = !json_is_number(number) || (**name == 'd' && json_number_value(number) <= 0) ? *name : problem;
    }
    TW_JSON_EACH (name, json_object_get(network->facts, "features"))
        problem = json_is_string(name) ? problem : "features";
    int64_t last = -1;
    TW_JSON_EACH (class, json_object_get(network->facts, "classes")) {
        problem = tw_json_text(class, "name") && tw_json_integer(class, "code", -1) > last &&
                          tw_json_integer(class, "code", 0) < UINT16_MAX
                      ? problem
                      : "classes";
        last = tw_json_integer(class, "code", 0);
    }
    problem = json_object_get(network->facts, "output") && (!output || !tw_match_choice(output, TW_NETWORK_OUTPUTS))
                  ? "output"
                  : problem;
    problem = network->side < 8 || network->side > WIDEST ? "window" : problem;
    return !problem || tw_fail(error, TW_ERROR_INPUT,
                               "%s: its `%s` makes no sense for a network of %zu channels; see docs/lakes.md",
                               network->path, problem, network->channels);
}

static bool find_answers(TwNetwork *network, TwTensor declared, GError **error)
{
    TwTensor outputs = declared;
    if ((declared.channels == 0 || declared.pixels == 0 || !json_object_get(network->facts, "output")) &&
        !try_network(network, &outputs, error))
        return false;
    bool value = tw_json_is(network->facts, "output", "value");
    size_t classes = json_array_size(json_object_get(network->facts, "classes"));
    network->by_pixel = outputs.pixels > 1;
    network->answers = value ? 1 : MAX(outputs.channels, 2);
    if (network->by_pixel && outputs.pixels != pixel_count(network))
        return tw_fail(error, TW_ERROR_INPUT, "%s: gives %zu pixels for %zu, and must give one for each", network->path,
                       outputs.pixels, pixel_count(network));
    return (outputs.channels <= (value ? 1 : TW_MOST_CLASSES) && (classes == 0 || classes == network->answers)) ||
           tw_fail(error, TW_ERROR_INPUT, "%s: has %zu output channels, which is not one value or one for each class",
                   network->path, outputs.channels);
}

TwNetwork *tw_network_open(const char *path, GBytes *file, const json_t *settings, size_t channels, GError **error)
{
    g_autoptr(TwNetwork) network = g_new(TwNetwork, 1);
    *network =
        (TwNetwork){g_strdup(path), tw_key("network"), json_object(), .session = tw_session_open(path, file, error)};
    if (!network->session)
        return NULL;
    tw_key_add(&network->key, g_bytes_get_data(file, NULL), g_bytes_get_size(file));
    for (const char *const *name =
             (const char *const[]){"features", "classes", "mean", "deviation", "output", "window", NULL};
         *name; name++) {
        g_autofree char *text = tw_session_metadata(network->session, *name);
        json_t *stored = text ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;
        json_object_set_new(network->facts, *name, stored ? stored : json_string(text));
        json_object_set(network->facts, *name, json_object_get(settings, *name));
    }
    size_t named = json_array_size(json_object_get(network->facts, "features")), taken = 0;
    int32_t fixed_side = 0;
    TwTensor declared;
    network->channels = named ? named : channels;
    if (!tw_session_shapes(network->session, network->channels, &taken, &fixed_side, &declared, error))
        return NULL;
    if (network->channels == 0 || (taken > 0 && taken != network->channels))
        return tw_fail_null(error, TW_ERROR_INPUT, "%s: takes %zu channels, and is given %zu bands", path, taken,
                            network->channels);
    network->side =
        fixed_side ? fixed_side : (int32_t)CLAMP(tw_json_integer(network->facts, "window", DEFAULT_SIDE), 0, INT32_MAX);
    return check_facts(network, error) && find_answers(network, declared, error) ? g_steal_pointer(&network) : NULL;
}

void tw_network_free(TwNetwork *network)
{
    g_clear_pointer(&network->session, tw_session_free);
    json_decref(network->facts);
    g_free(network->path);
    g_free(network);
}
