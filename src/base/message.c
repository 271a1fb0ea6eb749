#include "base/message.h"

#include "base/meter.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

enum { BAR_WIDTH = 30 };

static bool quiet, bar_on_screen;
static GPtrArray *warnings;

void tw_message_set_quiet(bool value)
{
    quiet = value;
}

static void print_line(const char *prefix, const char *text)
{
    if (!quiet)
        fprintf(stderr, "%s%s%s\n", bar_on_screen ? "\r\033[K" : "", prefix, text);
    bar_on_screen = false;
}

void tw_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    print_line("", text);
}

void tw_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!warnings)
        warnings = g_ptr_array_new_with_free_func(g_free);
    if (g_ptr_array_find_with_equal_func(warnings, text, g_str_equal, NULL))
        return;
    print_line("warning: ", text);
    g_ptr_array_add(warnings, g_steal_pointer(&text));
}

GPtrArray *tw_take_warnings(void)
{
    return warnings ? g_steal_pointer(&warnings) : g_ptr_array_new();
}

char *tw_format_duration(double seconds)
{
    if (seconds < 100)
        return g_strdup_printf(seconds < 10 ? "%.1f s" : "%.0f s", seconds);
    return seconds < 6000 ? g_strdup_printf("%.0f min", seconds / 60) : g_strdup_printf("%.1f h", seconds / 3600);
}

static void draw_bar(const char *stage, double share, const char *left)
{
    char bar[BAR_WIDTH + 1] = {0};
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < share * BAR_WIDTH ? '#' : '.';
    if (share < 1)
        fprintf(stderr, "\r\033[K%-10s [%s] %3.0f %%%s", stage, bar, floor(100 * share), left);
    else if (bar_on_screen)
        fputs("\r\033[K", stderr);
    bar_on_screen = share < 1;
}

void tw_show_progress(const char *stage, double share, double seconds_left)
{
    static double shown_at, shown_share;
    bool terminal = isatty(STDERR_FILENO);
    double now = tw_now(), waited = now - shown_at;
    if (share < shown_share || shown_share == 0) {
        shown_at = now;
        shown_share = MAX(share, 1e-9);
        waited = 0;
    }
    /* A log gets a line for every tenth of the work, but at most one a second and at least one a minute. */
    bool due = terminal ? waited > 0.1 || !bar_on_screen : waited > 60 || (waited > 1 && share > shown_share + 0.1);
    if (quiet || (!due && share < 1))
        return;
    g_autofree char *duration = tw_format_duration(seconds_left);
    g_autofree char *left = isnan(seconds_left) ? g_strdup("") : g_strdup_printf(", %s left", duration);
    if (terminal)
        draw_bar(stage, share, left);
    else if (share < 1)
        fprintf(stderr, "%s: %.0f %%%s\n", stage, floor(100 * share), left);
    shown_at = now;
    shown_share = share < 1 ? share : 0;
}
