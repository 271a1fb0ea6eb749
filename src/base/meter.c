#include "base/meter.h"

#include <glib.h>
#include <sys/resource.h>

static TwMeter meter;
static TwActivity current;
static double since;

double tw_now(void)
{
    return (double)g_get_monotonic_time() * 1e-6;
}

TwActivity tw_meter_switch(TwActivity activity)
{
    TwActivity before = current;
    double now = tw_now();
    meter.seconds[current] += since > 0 ? now - since : 0;
    since = now;
    current = activity;
    return before;
}

void tw_meter_count(uint64_t file_opens, uint64_t bytes_read)
{
    meter.file_opens += file_opens;
    meter.bytes_read += bytes_read;
}

void tw_meter_reset(void)
{
    meter = (TwMeter){0};
    since = tw_now();
}

TwMeter tw_meter_read(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    tw_meter_switch(current);
    g_autofree char *status = NULL; /* getrusage() would count the memory of whatever started us */
    const char *peak = g_file_get_contents("/proc/self/status", &status, NULL, NULL) ? strstr(status, "VmHWM:") : NULL;
    meter.peak_memory = peak ? 1024 * strtoull(peak + strlen("VmHWM:"), NULL, 10) : 0;
    meter.cpu_seconds = (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                        (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1e-6;
    return meter;
}
