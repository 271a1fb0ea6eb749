#include "base/random.h"
#include "cluster/queue.h"
#include "cluster/records.h"

#include <sys/mman.h>
#include <unistd.h>

enum { RECORDS = 6, SIZE = 300 };

static int write_journal(uint8_t data[RECORDS][SIZE], uint64_t ends[RECORDS])
{
    TwRandom random = {1};
    int file = memfd_create("journal", 0);
    for (size_t k = 0; k < RECORDS; k++) {
        for (size_t i = 0; i < SIZE; i++)
            data[k][i] = (uint8_t)tw_random_below(&random, 1 + 50 * (uint32_t)k);
        TwRecord record = {.key = {{k, 0}}, .offset = k ? ends[k - 1] : 0, .size = SIZE};
        g_assert_true(tw_record_write(file, "journal", &record, data[k], k % 2, NULL));
        ends[k] = record.offset + tw_record_span(&record);
    }
    return file;
}

static size_t count_sound_records(int file, uint8_t data[RECORDS][SIZE])
{
    g_autoptr(GByteArray) found = g_byte_array_new();
    tw_records_scan(file, 0, true, found);
    for (size_t i = 0; i < found->len / sizeof(TwRecord); i++) {
        const TwRecord *record = (const TwRecord *)(void *)found->data + i;
        g_autoptr(GBytes) result = tw_record_read(file, record);
        g_assert_cmpmem(g_bytes_get_data(result, NULL), g_bytes_get_size(result), data[record->key.words[0]], SIZE);
    }
    return found->len / sizeof(TwRecord);
}

static void any_cut_or_flipped_byte_is_noticed(void)
{
    uint8_t data[RECORDS][SIZE], byte = 0;
    uint64_t ends[RECORDS];
    int file = write_journal(data, ends);
    for (off_t size = (off_t)ends[RECORDS - 1], whole = RECORDS; size > 0; size--) {
        whole -= whole > 0 && (uint64_t)size < ends[whole - 1];
        g_assert_cmpint(ftruncate(file, size), ==, 0);
        g_assert_cmpuint(count_sound_records(file, data), ==, whole);
        if (whole == 0)
            break;
        off_t place = size * 7919 % (off_t)ends[whole - 1];
        g_assert_true(pread(file, &byte, 1, place) == 1 && pwrite(file, &(uint8_t){byte ^ 4}, 1, place) == 1);
        g_assert_cmpuint(count_sound_records(file, data), <, whole);
        g_assert_true(pwrite(file, &byte, 1, place) == 1);
    }
    close(file);
}

static void every_task_is_handed_out_once_and_ranks_stay_on_their_tile(void)
{
    enum { TASKS = 3000, TILES = 20, RANKS = 7 };
    TwRandom random = {2};
    double costs[TASKS];
    uint32_t tiles[TASKS];
    int taken[TASKS] = {0}, last[RANKS] = {0}, moves = 0;
    for (int task = 0; task < TASKS; task++) {
        costs[task] = tw_random_uniform(&random);
        tiles[task] = tw_random_below(&random, TILES);
    }
    g_autoptr(TwQueue) queue = tw_queue_new(TASKS, costs, tiles, RANKS);
    for (int i = 0; i < TASKS; i++) {
        int rank = (int)tw_random_below(&random, RANKS), task = (int)tw_queue_take(queue, rank);
        g_assert_true(task >= 0 && taken[task]++ == 0);
        moves += tiles[task] != tiles[last[rank]];
        last[rank] = task;
    }
    g_assert_cmpint(tw_queue_take(queue, 0), ==, -1);
    g_assert_cmpint(moves, <, TILES + 4 * RANKS);
}

int main(int count, char **arguments)
{
    g_test_init(&count, &arguments, NULL);
    g_test_add_func("/damage", any_cut_or_flipped_byte_is_noticed);
    g_test_add_func("/queue", every_task_is_handed_out_once_and_ranks_stay_on_their_tile);
    return g_test_run();
}
