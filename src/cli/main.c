/* Arguments in, exit status out. */
#include "base/isa.h"
#include "base/message.h"
#include "base/stop.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cluster/cluster.h"
#include "config/config.h"
#include "tilewood/tilewood.h"

#include "store/version.h"
#include <malloc.h>
#include <stdio.h>

enum { MOST_OPTIONS = 16 };

static void print_usage(FILE *stream)
{
    fputs("Tilewood turns a satellite archive and some reference data into a validated map.\n\n"
          "Usage: [mpirun | srun] tilewood COMMAND [OPTION...]\n\n",
          stream);
    for (const TwCommand *command = tw_commands; command->name; command++)
        fprintf(stream, "  %-8s %-7s %s\n", command->name, command->argument ? command->argument : "", command->help);
    fputs("\n`tilewood COMMAND --help` lists a command's options, and `tilewood --version` prints the version.\n"
          "Exit status: 0 done, 1 failed, 2 bad usage or config, 75 stopped and resumable.\n",
          stream);
}

/* What GLib's parser fills in: a flag, or each value that an option was given. */
typedef struct {
    gboolean flag;
    char **values;
    char *help;
} Given;

static GOptionContext *make_parser(const TwCommand *command, Given given[MOST_OPTIONS], gboolean *help)
{
    GOptionEntry entries[MOST_OPTIONS + 2] = {{"help", 'h', 0, G_OPTION_ARG_NONE, help, "Shows this text.", NULL}};
    for (int i = 0; command->options[i].name; i++) {
        const TwOption *option = &command->options[i];
        bool flag = option->type == TW_FLAG;
        given[i].help = option->fallback ? g_strdup_printf("%s Default: %s.", option->help, option->fallback)
                                         : g_strdup(option->help);
        entries[i + 1] = (GOptionEntry){option->name,
                                        0,
                                        0,
                                        flag ? G_OPTION_ARG_NONE : G_OPTION_ARG_FILENAME_ARRAY,
                                        flag ? (void *)&given[i].flag : (void *)&given[i].values,
                                        given[i].help,
                                        flag                      ? NULL
                                        : option->type == TW_OPEN ? "KEY=VALUE"
                                                                  : "VALUE"};
    }
    GOptionContext *parser = g_option_context_new(command->argument);
    g_option_context_set_help_enabled(parser, FALSE);
    g_option_context_set_summary(parser, command->help);
    g_option_context_add_main_entries(parser, entries, NULL);
    return parser;
}

/* The options as a config would hold them. Frees what was given. */
static json_t *as_typed(const TwCommand *command, Given given[MOST_OPTIONS])
{
    json_t *typed = json_object();
    for (int i = 0; command->options[i].name; i++) {
        json_auto_t *values = json_array();
        for (char **value = given[i].values; value && *value; value++)
            json_array_append_new(values, tw_json_string(*value));
        if (given[i].flag)
            json_array_append_new(values, json_string("true"));
        bool several = json_array_size(values) > 1 && command->options[i].flags & TW_LIST;
        json_object_set(typed, command->options[i].name,
                        several ? values : json_array_get(values, json_array_size(values) - 1));
        g_strfreev(given[i].values);
        g_free(given[i].help);
    }
    return typed;
}

static bool run_command(const TwCommand *command, int count, char **arguments, GError **error)
{
    Given given[MOST_OPTIONS] = {{0}};
    gboolean help = FALSE;
    g_autofree char *name = g_strconcat("tilewood ", command->name, NULL);
    g_set_prgname(name);
    g_autoptr(GOptionContext) parser = make_parser(command, given, &help);
    g_autoptr(GError) failure = NULL;
    g_option_context_parse(parser, &count, &arguments, &failure);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *usage = g_option_context_get_help(parser, TRUE, NULL);
    json_auto_t *typed = as_typed(command, given);
    g_string_replace(g_string_assign(text, usage), "\u2026", "...", 0);
    if (help)
        return !tw_is_root() || fputs(text->str, stdout) >= 0;
    if (failure || count != 1 + (command->argument != NULL))
        return tw_fail(error, TW_ERROR_USAGE, "%s%susage: %s %s; --help lists its options",
                       failure ? failure->message : "", failure ? "; " : "", name,
                       command->argument ? command->argument : "");
    json_auto_t *options = tw_resolve_arguments(name, typed, command->options, error);
    return options && command->run(command->name, arguments[count - 1], options, error);
}

static bool dispatch(int count, char **arguments, GError **error)
{
    if (count < 2 || tw_match_choice(arguments[1], "--help|-h|help")) {
        if (tw_is_root())
            print_usage(count < 2 ? stderr : stdout);
        return count >= 2 || tw_fail(error, TW_ERROR_USAGE, "give a command");
    }
    if (tw_match_choice(arguments[1], "--version|version"))
        return !tw_is_root() || puts("tilewood " TW_VERSION) >= 0;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const TwCommand *command = tw_commands; command->name; command++) {
        if (g_str_equal(command->name, arguments[1]))
            return tw_agree(tw_isa_select(g_getenv("TILEWOOD_SIMD"), error), error) &&
                   run_command(command, count - 1, arguments + 1, error);
        g_ptr_array_add(names, (gpointer)command->name);
    }
    g_ptr_array_add(names, NULL);
    return tw_fail(error, TW_ERROR_USAGE, "there is no command '%s'; the nearest is '%s'", arguments[1],
                   tw_nearest_word(arguments[1], (const char *const *)names->pdata));
}

int main(int count, char **arguments)
{
#ifdef M_MMAP_THRESHOLD
    /* Each block frees and allocates the same buffers. Handing them back to the kernel would cost a fault for each
     * page. */
    mallopt(M_MMAP_THRESHOLD, 16 << 20);
    mallopt(M_TRIM_THRESHOLD, 32 << 20);
#endif
    tw_stop_on_signals();
    tw_hdf5_start();
    tw_cluster_start(true);
    g_autoptr(GError) error = NULL;
    bool done = dispatch(count, arguments, &error) &&
                (fflush(stdout) == 0 || tw_fail_errno(&error, "standard output", "write"));
    if (!done)
        tw_say("tilewood: %s", error ? error->message : "cannot write to standard output");
    tw_cluster_finish();
    return done ? TW_DONE : tw_exit_status(error);
}
