/* `tilewood plan`: what the inputs hold, what is wrong with them, and what the job will take. It writes nothing. */
#include "base/message.h"
#include "cluster/cluster.h"
#include "pipeline/forecast.h"
#include "pipeline/run.h"
#include "pipeline/stages.h"
#include "raster/crs.h"

#include <math.h>

typedef struct {
    size_t count, unskippable;
    json_t *messages; /* NULL to print them as they come: there may be a million */
} Problems;

static void note_problem(void *context, const char *message)
{
    Problems *problems = context;
    problems->count++;
    if (problems->messages)
        json_array_append_new(problems->messages, tw_json_string(message));
    else if (tw_is_root())
        printf("bad input: %s\n", message);
}

static void print_counts(const char *title, json_t *counts)
{
    const char *name = NULL;
    json_t *count = NULL;
    printf("  %s:", title);
    json_object_foreach (counts, name, count)
        printf(" %s (%d)", name, (int)json_integer_value(count));
    printf("\n");
}

static void print_inputs(json_t *inputs)
{
    const char *name = NULL, *tile = NULL;
    json_t *input = NULL, *years = NULL;
    json_object_foreach (inputs, name, input) {
        if (!json_object_get(input, "products")) {
            printf("%s: %zu files\n", name, json_array_size(json_object_get(input, "files")));
            continue;
        }
        printf("%s: %d products in %zu tiles, on %d dates from %s to %s\n", name,
               (int)tw_json_integer(input, "products", 0), json_object_size(json_object_get(input, "tiles")),
               (int)tw_json_integer(input, "dates", 0), tw_json_text(input, "first_date"),
               tw_json_text(input, "last_date"));
        print_counts("families", json_object_get(input, "families"));
        print_counts("sensors", json_object_get(input, "sensors"));
        json_object_foreach (json_object_get(input, "tiles"), tile, years)
            print_counts(*tile ? tile : "years", years);
    }
}

static void print_forecast(const json_t *grid, const json_t *forecast)
{
    g_autofree char *memory =
        g_format_size_full((guint64)tw_json_number(forecast, "memory_bytes", 0), G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *disk =
        g_format_size_full((guint64)tw_json_number(forecast, "disk_bytes", 0), G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *duration = tw_format_duration(3600 * tw_json_number(forecast, "core_hours", 0));
    printf("map: %d x %d pixels in %d blocks, %s\n", (int)tw_json_integer(grid, "width", 0),
           (int)tw_json_integer(grid, "height", 0), (int)tw_json_integer(grid, "blocks", 0), tw_json_text(grid, "crs"));
    printf("forecast, from a trial of %d blocks on this machine:\n", (int)tw_json_integer(forecast, "trial_blocks", 0));
    printf("  core-hours: %.3g (%s on one core)\n  memory a rank: %s\n  disk: %s\n",
           tw_json_number(forecast, "core_hours", 0), duration, memory, disk);
    printf("submit it with:\n  %s\n", tw_json_text(forecast, "sbatch"));
}

/* Of a comparison, the forecast is for the first case. */
static TwInputs *open_all(TwJob *job, GError **error)
{
    TwInputs *first = NULL;
    TW_JSON_EACH (step, json_object_get(job->given->values, "compare")) {
        json_auto_t *cases = tw_comparison_cases(job->given, step, error);
        if (!cases)
            return NULL;
        TW_JSON_EACH (own, cases) {
            g_autoptr(TwConfig) config = tw_config_vary(job->given, json_object_get(own, "changes"), NULL);
            TwInputs *inputs = tw_job_inputs(job, config, error);
            if (!inputs)
                return NULL;
            first = first ? first : inputs;
        }
    }
    return first ? first : tw_job_inputs(job, job->given, error);
}

/* Takes the failure. Bad input is listed, a file to a line, and anything else is an error. */
static bool note_failure(Problems *problems, GError *failure, GError **error)
{
    g_autoptr(GError) own = failure;
    g_auto(GStrv) lines = g_strsplit(own && own->code == TW_ERROR_INPUT ? own->message : "", "\n", -1);
    for (char **line = lines; *line; line++, problems->unskippable++)
        note_problem(problems, *line);
    return !own || own->code == TW_ERROR_INPUT || tw_fail(error, own->code, "%s", own->message);
}

static bool check_other_files(TwJob *job, Problems *problems, GError **error)
{
    const json_t *settings = json_object_get(job->inputs->config->values, "reference");
    GError *failure = NULL, *missing = NULL;
    if (json_array_size(settings) > 0)
        job->inputs->reference = tw_reference_open(job->inputs->config, settings, "reference", job->region, &failure);
    return note_failure(problems, failure, error) &&
           (tw_agree(!tw_is_root() || tw_check_late_files(job->given, &missing), &missing) ||
            note_failure(problems, missing, error));
}

bool tw_plan(const TwConfig *config, bool as_json, GError **error)
{
    if (!tw_agree(tw_crs_check_database(error), error))
        return false;
    g_autoptr(TwJob) job = tw_job_new(config);
    json_auto_t *plan = json_pack("{s[]}", "problems");
    Problems problems = {0, 0, as_json ? json_object_get(plan, "problems") : NULL};
    job->on_problem = note_problem;
    job->problem_context = &problems;
    job->inputs = open_all(job, error);
    bool sound = job->inputs && check_other_files(job, &problems, error);
    if (job->all_inputs->len > 0 && ((TwInputs *)job->all_inputs->pdata[0])->graph)
        json_object_set_new(plan, "inputs", tw_graph_report(((TwInputs *)job->all_inputs->pdata[0])->graph));
    if (sound && job->region && tw_is_root()) {
        json_object_set_new(plan, "grid", tw_grid_json(job));
        sound = json_object_set_new(plan, "forecast", tw_forecast(job, error)) == 0;
    }
    if (tw_is_root() && as_json) {
        json_dumpf(plan, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(12));
        printf("\n");
    } else if (tw_is_root()) {
        print_inputs(json_object_get(plan, "inputs"));
        if (json_object_get(plan, "forecast"))
            print_forecast(json_object_get(plan, "grid"), json_object_get(plan, "forecast"));
    }
    fflush(stdout);
    if (!tw_agree(sound, error))
        return false;
    return problems.count == 0 || (tw_json_is(config->values, "on_bad_input", "skip") && problems.unskippable == 0) ||
           tw_fail(error, TW_ERROR_INPUT, "%zu files are missing or unreadable, as listed; fetch them again%s",
                   problems.count, problems.unskippable ? "" : ", or set `on_bad_input: skip`");
}
