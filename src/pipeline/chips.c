/* Chips for training networks: squares of ground with a label for each pixel, and each object of a reference with its
 * type. */
#include "store/chips.h"

#include "base/bytes.h"
#include "base/json.h"
#include "base/message.h"
#include "base/random.h"
#include "cluster/cluster.h"
#include "pipeline/inventory.h"
#include "pipeline/stages.h"

#include <math.h>

typedef struct {
    TwWindow window; /* for an object, its own pixels */
    uint32_t epoch;
    float label; /* of an object */
    bool positive;
} Chip;

typedef struct {
    TwJob *job;
    const json_t *classes;
    int32_t side, buffer; /* the buffer is 0 for squares of ground */
    GArray *chips;
    TwKey *keys;
} Set;

TwWindow tw_object_square(TwWindow reach, int32_t buffer)
{
    int32_t side = MAX(reach.width, reach.height) + 2 * buffer;
    return (TwWindow){reach.column - (side - reach.width) / 2, reach.row - (side - reach.height) / 2, side, side};
}

/* Bilinear, among the pixels that are valid. */
static float interpolate(const float *values, int32_t width, double x, double y)
{
    double sum = 0, weights = 0;
    for (int corner = 0; corner < 4; corner++) {
        int32_t column = (int32_t)x + corner % 2, row = (int32_t)y + corner / 2;
        double weight = (1 - fabs(x - column)) * (1 - fabs(y - row)), value = values[(size_t)row * width + column];
        sum += isnan(value) ? 0 : weight * value;
        weights += isnan(value) ? 0 : weight;
    }
    return (float)(sum / weights);
}

float *tw_object_chip(const TwSelection *bands, TwWindow reach, int32_t buffer, int32_t side, GError **error)
{
    TwWindow square = tw_window_grow(tw_object_square(reach, buffer), 1);
    double step = (square.width - 2.0) / side;
    g_autofree float *chip = g_new(float, bands->feature_count *side *side);
    /* A band of rows at a time, so that a great lake needs no more memory than a small one. */
    for (int32_t first = 0, rows = (int32_t)CLAMP(512 / step, 1, side); first < side; first += rows) {
        int32_t top = (int32_t)((first + 0.5) * step + 0.5), end = MIN(first + rows, side);
        TwWindow part = {square.column, square.row + top, square.width, (int32_t)((end - 0.5) * step + 0.5) + 2 - top};
        g_autofree float *values = tw_selection_values(bands, part, error);
        if (!values)
            return NULL;
        for (size_t band = 0; band < bands->feature_count; band++)
            for (int32_t row = first; row < end; row++)
                for (int32_t column = 0; column < side; column++)
                    chip[(band * side + row) * side + column] =
                        interpolate(values + band * tw_window_pixels(part), part.width, (column + 0.5) * step + 0.5,
                                    (row + 0.5) * step + 0.5 - top);
    }
    return g_steal_pointer(&chip);
}

static bool cut_chip(void *data, size_t index, GByteArray *record, uint64_t *tallies, GError **error)
{
    (void)tallies;
    const Set *set = data;
    const Chip *chip = &g_array_index(set->chips, Chip, index);
    const TwInputs *inputs = set->job->inputs;
    const TwSelection *bands = tw_inputs_selection(inputs, chip->epoch);
    size_t pixels = (size_t)set->side * (size_t)set->side;
    g_autofree float *image = set->buffer ? tw_object_chip(bands, chip->window, set->buffer, set->side, error)
                                          : tw_selection_values(bands, chip->window, error);
    g_autofree float *labels =
        image && !set->buffer ? tw_labels_of_window(inputs->reference, (int)chip->epoch, chip->window, error) : NULL;
    if (!image || (!set->buffer && !labels))
        return false;
    g_autofree int32_t *held_out = labels && inputs->reference->held_out ? g_new(int32_t, pixels) : NULL;
    if (held_out)
        tw_shapes_burn(inputs->reference->held_out, chip->window, held_out);
    float last = NAN, place = NAN;
    for (size_t i = 0; labels && i < pixels; i++) {
        labels[i] = held_out && held_out[i] >= 0 ? NAN : labels[i];
        for (size_t band = 0; band < bands->feature_count; band++)
            labels[i] += 0 * image[band * pixels + i];
        if (set->classes && !isnan(labels[i]) && labels[i] != last)
            place = (float)tw_class_of_code(inputs->reference, set->classes, last = labels[i]);
        labels[i] = !set->classes || isnan(labels[i]) ? labels[i] : place < 0 ? NAN : place;
    }
    tw_put(record, image, bands->feature_count * pixels * sizeof *image);
    tw_put(record, labels ? labels : &chip->label, (labels ? pixels : 1) * sizeof(float));
    return true;
}

static GBytes *read_chip(void *data, size_t index, GError **error)
{
    const Set *set = data;
    return tw_journal_read(set->job->journals[TW_FEATURES_JOURNAL], set->keys[index], error);
}

static bool save_set(Set *set, const char *name, const json_t *description, TwKey key, GError **error)
{
    const TwGrid *grid = &set->job->region->grid;
    g_autofree TwChipFacts *facts = g_new(TwChipFacts, set->chips->len);
    for (guint i = 0; i < set->chips->len; i++) {
        const Chip *chip = &g_array_index(set->chips, Chip, i);
        TwWindow own = chip->window, square = tw_object_square(own, set->buffer);
        facts[i] =
            (TwChipFacts){tw_grid_x(grid, square.column), tw_grid_y(grid, square.row),
                          tw_chip_side(tw_chip_split(set->job), own.column + own.width / 2, own.row + own.height / 2),
                          chip->positive};
    }
    TwChipLayout layout = {set->chips->len,
                           tw_inputs_selection(set->job->inputs, 0)->feature_count,
                           (size_t)set->side,
                           set->buffer ? 1 : (size_t)set->side,
                           facts,
                           description};
    g_autofree char *draft = tw_folder_draft(set->job->folder, name);
    return tw_chips_save(&layout, read_chip, set, draft, error) &&
           tw_folder_publish(set->job->folder, name, key, NULL, error);
}

static bool write_set(Set *set, const char *name, const TwSamples *samples, int background, GError **error)
{
    TwJob *job = set->job;
    json_auto_t *description =
        json_pack("{sO sO* si}", "features", samples->features, "classes", set->classes, "background", background);
    TwKey key = samples->key;
    tw_key_add_json(&key, description);
    TW_KEY_ADD(&key, set->side);
    g_autofree TwKey *keys = set->keys = g_new(TwKey, set->chips->len);
    for (guint i = 0; i < set->chips->len; i++) {
        const Chip *chip = &g_array_index(set->chips, Chip, i);
        keys[i] = tw_selection_key(tw_inputs_selection(job->inputs, chip->epoch),
                                   tw_window_grow(tw_object_square(chip->window, set->buffer), 1), NULL);
        TW_KEY_ADD(&keys[i], key);
        TW_KEY_ADD(&keys[i], chip->label);
    }
    tw_key_add(&key, keys, set->chips->len * sizeof *keys);
    if (tw_folder_is_current(job->folder, name, key))
        return true;
    job->drop_cache = true;
    tw_say("%s: %u chips", name, set->chips->len);
    return tw_journal_map(job->journals[TW_FEATURES_JOURNAL], &(TwTasks){"chips", set->chips->len, .context = set},
                          keys, cut_chip, error) &&
           tw_agree(!tw_is_root() || save_set(set, name, description, key, error), error);
}

static int commonest_class(const TwSamples *samples)
{
    size_t counts[TW_MOST_CLASSES] = {0};
    int best = 0;
    for (size_t row = 0; samples->classes && row < samples->table->count; row++) {
        int own = (int)samples->table->labels[row];
        best = ++counts[own] > counts[best] ? own : best;
    }
    return best;
}

/* The squares that hold reference. One is positive if it holds any class but the background, and the others are
 * thinned. */
static void find_squares(Set *set, const TwSamples *samples, int background)
{
    const TwSampleTable *table = samples->table;
    g_autoptr(GHashTable) places = g_hash_table_new_full(tw_key_hash, tw_key_equal, g_free, NULL);
    double positives = 0;
    for (size_t row = 0; row < table->count; row++) {
        Chip chip = {{tw_round_down(table->columns[row], set->side), tw_round_down(table->rows[row], set->side),
                      set->side, set->side},
                     table->epochs[row]};
        TwKey place = {{(uint64_t)(uint32_t)chip.window.column << 32 | (uint32_t)chip.window.row, chip.epoch}};
        place.words[0] = tw_scramble(place.words[0]);
        if (table->sides[row] == TW_HELD_OUT_AREA)
            continue;
        if (!g_hash_table_contains(places, &place))
            g_hash_table_insert(places, g_memdup2(&place, sizeof place),
                                GUINT_TO_POINTER(g_array_append_val(set->chips, chip)->len - 1));
        Chip *own = &g_array_index(set->chips, Chip, GPOINTER_TO_UINT(g_hash_table_lookup(places, &place)));
        bool positive = !samples->classes || table->labels[row] != (float)background;
        positives += positive && !own->positive;
        own->positive |= positive;
    }
    double share =
        tw_json_number(set->job->given->values, "chips.negatives", 0) * positives / (set->chips->len - positives);
    for (guint i = set->chips->len; i-- > 0;) {
        const Chip *chip = &g_array_index(set->chips, Chip, i);
        if (!chip->positive &&
            tw_random_at(samples->chips.seed, TW_DRAW_THINNING, chip->window.column, chip->window.row) >= share)
            g_array_remove_index(set->chips, i);
    }
}

static bool write_objects(TwJob *job, const TwSamples *samples, GError **error)
{
    g_autoptr(TwReference) reference = tw_open_object_reference(job, error);
    if (!reference)
        return false;
    g_autoptr(GArray) chips = g_array_new(FALSE, FALSE, sizeof(Chip));
    json_auto_t *types = tw_object_types(reference);
    for (guint s = 0; s < reference->sources->len; s++) {
        const TwReferenceSource *source = tw_reference_source(reference, s);
        for (guint i = 0; i < source->shapes->items->len; i++) {
            const TwShape *shape = tw_shape(source->shapes, i);
            int type = isnan(source->values[i]) ? -1 : tw_class_of_code(reference, types, source->values[i]);
            if (shape->geometry && type >= 0 && tw_window_meets(shape->reach, job->region->grid.extent))
                g_array_append_val(chips,
                                   ((Chip){shape->reach, job->inputs->selections->len - 1, (float)type, type > 0}));
        }
    }
    if (chips->len == 0)
        tw_warn("there are no chips of objects: objects.reference has no labelled polygon in the region");
    return chips->len == 0 ||
           write_set(&(Set){job, types, (int32_t)tw_json_integer(job->given->values, "chips.object_size", 0),
                            tw_object_buffer(job), chips},
                     "object_chips.h5", samples, 0, error);
}

bool tw_stage_chips(TwJob *job, TwSamples **samples, GError **error)
{
    if (!json_object_get(job->given->values, "chips"))
        return true;
    tw_job_clock(job, "chips");
    if (!*samples && !(*samples = tw_samples_load(job, job->inputs, error)))
        return false;
    if (!(*samples)->placed)
        return tw_config_fail(job->given, "chips", error, "need layers, and reference that lies on the ground");
    g_autoptr(GArray) chips = g_array_new(FALSE, FALSE, sizeof(Chip));
    Set set = {job, (*samples)->classes, (*samples)->chips.side, 0, chips};
    int background = commonest_class(*samples);
    find_squares(&set, *samples, background);
    return write_set(&set, "chips.h5", *samples, background, error) &&
           (!tw_json_at(job->config->values, "objects.reference") || write_objects(job, *samples, error));
}
