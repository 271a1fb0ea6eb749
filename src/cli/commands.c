#include "cli/commands.h"

#include "base/embedded.h"
#include "base/text.h"
#include "cluster/cluster.h"
#include "config/options.h"
#include "graph/graph.h"
#include "pipeline/run.h"
#include "simulate/simulate.h"

#include <stdio.h>

static TwConfig *load(const char *path, const json_t *options, GError **error)
{
    g_autoptr(GPtrArray) overrides = g_ptr_array_new();
    TW_JSON_EACH (setting, json_object_get(options, "set"))
        g_ptr_array_add(overrides, (gpointer)json_string_value(setting));
    g_ptr_array_add(overrides, NULL);
    return tw_load_config(path, (const char *const *)overrides->pdata, error);
}

static bool run_stages(const char *name, const char *path, const json_t *options, GError **error)
{
    g_autoptr(TwConfig) config = load(path, options, error);
    return config && tw_run_stages(config, (TwStage)tw_choice_index(name, TW_STAGE_NAMES), error);
}

static bool run_plan(G_GNUC_UNUSED const char *name, const char *path, const json_t *options, GError **error)
{
    g_autoptr(TwConfig) config = load(path, options, error);
    return config && tw_plan(config, tw_json_flag(options, "json"), error);
}

static bool run_init(G_GNUC_UNUSED const char *name, const char *job, G_GNUC_UNUSED const json_t *options,
                     GError **error)
{
    g_autoptr(GString) names = g_string_new("");
    for (const TwEmbeddedFile *file = tw_embedded_files; file->name; file++) {
        g_autofree char *own = g_strndup(file->name, strcspn(file->name, "."));
        if (!g_str_has_suffix(file->name, ".yaml"))
            continue;
        if (tw_match_choice(job, own))
            return !tw_is_root() || fputs(file->text, stdout) >= 0;
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", own);
    }
    return tw_fail(error, TW_ERROR_USAGE, "there is no config '%s'; there are: %s", job, names->str);
}

static bool run_keys(G_GNUC_UNUSED const char *name, G_GNUC_UNUSED const char *argument,
                     G_GNUC_UNUSED const json_t *options, G_GNUC_UNUSED GError **error)
{
    g_autoptr(GString) page = g_string_new("# Config keys\n\nThis page is the output of `tilewood keys`. "
                                           "[config.md](config.md) shows how the keys work together.\n\n"
                                           "## The job\n\n| Key | Value | Default | Meaning |\n|---|---|---|---|\n");
    tw_options_describe(tw_job_options, "", page);
    g_string_append(page, "\n## Operations of layers\n");
    tw_operations_describe(page);
    return !tw_is_root() || fputs(page->str, stdout) >= 0;
}

static bool run_simulate(G_GNUC_UNUSED const char *name, const char *folder, const json_t *options, GError **error)
{
    return tw_simulate(folder, options, error);
}

static bool run_status(G_GNUC_UNUSED const char *name, const char *output, G_GNUC_UNUSED const json_t *options,
                       GError **error)
{
    return tw_agree(!tw_is_root() || tw_print_status(output, error), error);
}

static bool run_on_output(const char *name, const char *output, const json_t *options, GError **error)
{
    return (g_str_equal(name, "export") ? tw_export : tw_draw)(output, options, error);
}

// clang-format off
#define SET {"set", TW_OPEN, TW_LIST, .help = "Overrides a key of the config, as in --set model.trees=50. May be repeated."}
static const TwOption NONE[] = {{0}};
static const TwOption STAGE[] = {SET, {0}};
static const TwOption PLAN[] = {SET, {"json", TW_FLAG, .help = "Prints JSON in place of text."}, {0}};

static const TwOption EXPORT[] = {
    {"layers", TW_TEXT, TW_LIST, .help = "The layers to write, as in cover,novelty. By default all."},
    {"per-tile", TW_FLAG, .help = "Writes a file for each tile in place of one for the whole map."},
    {"to", TW_PATH, .help = "The folder to write to. By default OUTPUT/export."},
    {0},
};

static const TwOption DRAW[] = {
    {"size", TW_INTEGER, .fallback = "500", .least = 10, .greatest = 100000, .help = "How many points."},
    {"layer", TW_TEXT, .help = "The layer whose values make the strata. By default the first."},
    {"seed", TW_INTEGER, .fallback = "1", .greatest = 0x1p52, .help = "Chooses the points."},
    {"to", TW_PATH, .help = "A .csv or .gpkg file. By default OUTPUT/sample.csv."},
    {0},
};

const TwCommand tw_commands[] = {
    {"run", "CONFIG", "Does every stage. Run again, it carries on where it stopped.", STAGE, run_stages},
    {"plan", "CONFIG", "Checks every input, and forecasts time, memory and disk.", PLAN, run_plan},
    {"features", "CONFIG", "Writes the feature layers to features.h5. Needs no reference.", STAGE, run_stages},
    {"sample", "CONFIG", "As run, ending with the table of reference pixels.", STAGE, run_stages},
    {"train", "CONFIG", "As run, ending with the model.", STAGE, run_stages},
    {"predict", "CONFIG", "As run, ending with the map.", STAGE, run_stages},
    {"assess", "CONFIG", "As run, ending with accuracy and the report.", STAGE, run_stages},
    {"status", "OUTPUT", "Shows how far a run has got.", NONE, run_status},
    {"export", "OUTPUT", "Writes the map as Cloud Optimized GeoTIFFs with STAC.", EXPORT, run_on_output},
    {"draw", "OUTPUT", "Draws a stratified random sample of the map for you to label.", DRAW, run_on_output},
    {"init", "NAME", "Prints a commented config, such as tree-cover.", NONE, run_init},
    {"keys", NULL, "Prints every key of a config.", NONE, run_keys},
    {"simulate", "DIR", "Writes made-up imagery with a known truth, and a config for it.", tw_simulate_options, run_simulate},
    {0},
};
// clang-format on
