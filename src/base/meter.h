/* Where this process's time and reads go. */
#pragma once

#include <stdint.h>

typedef enum { TW_COMPUTING, TW_READING, TW_WRITING, TW_IDLE, TW_ACTIVITIES } TwActivity;

typedef struct {
    double seconds[TW_ACTIVITIES];   /* reading includes inflating, and writing includes deflating */
    uint64_t file_opens, bytes_read; /* of the user's rasters */
    uint64_t peak_memory;            /* bytes */
    double cpu_seconds;
} TwMeter;

/* Seconds on a clock that never goes back. */
double tw_now(void);

/* Books time to an activity from now on, and returns the one before. */
TwActivity tw_meter_switch(TwActivity activity);

static inline void tw_meter_restore(const TwActivity *activity)
{
    tw_meter_switch(*activity);
}

/* Books the rest of the enclosing block to an activity. */
#define TW_METER(activity)                                                                                             \
    __attribute__((cleanup(tw_meter_restore), unused)) const TwActivity outer_activity = tw_meter_switch(activity)

void tw_meter_count(uint64_t file_opens, uint64_t bytes_read);
void tw_meter_reset(void);
TwMeter tw_meter_read(void);
