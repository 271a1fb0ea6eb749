#include "cluster/queue.h"

typedef struct {
    uint32_t task, group;
    double cost;
} Entry;

typedef struct {
    size_t next, end; /* its entries that are left */
    double cost;      /* of those entries */
    int ranks;
} Group;

struct TwQueue {
    Entry *entries;
    Group *groups;
    size_t group_count;
    Group **group_of_rank;
};

static int compare_entries(const void *first, const void *second)
{
    const Entry *a = first, *b = second;
    if (a->group != b->group)
        return a->group < b->group ? -1 : 1;
    if (a->cost != b->cost)
        return a->cost > b->cost ? -1 : 1;
    return a->task < b->task ? -1 : 1;
}

TwQueue *tw_queue_new(size_t count, const double *costs, const uint32_t *groups, int rank_count)
{
    TwQueue *queue = g_new0(TwQueue, 1);
    queue->entries = g_new(Entry, count + 1);
    for (size_t i = 0; i < count; i++)
        queue->entries[i] = (Entry){(uint32_t)i, groups ? groups[i] : 0, costs ? costs[i] : 1};
    qsort(queue->entries, count, sizeof(Entry), compare_entries);
    queue->group_count = count ? queue->entries[count - 1].group + 1 : 0;
    queue->groups = g_new0(Group, queue->group_count + 1);
    for (size_t i = 0; i < count; i++) {
        Group *group = &queue->groups[queue->entries[i].group];
        group->next = group->end ? group->next : i;
        group->end = i + 1;
        group->cost += queue->entries[i].cost;
    }
    queue->group_of_rank = g_new0(Group *, rank_count);
    return queue;
}

void tw_queue_free(TwQueue *queue)
{
    g_free(queue->entries);
    g_free(queue->groups);
    g_free(queue->group_of_rank);
    g_free(queue);
}

static Group *neediest_group(TwQueue *queue)
{
    Group *best = NULL;
    for (Group *group = queue->groups; group < queue->groups + queue->group_count; group++)
        if (group->next < group->end && (!best || group->cost * (best->ranks + 1) > best->cost * (group->ranks + 1)))
            best = group;
    return best;
}

int64_t tw_queue_take(TwQueue *queue, int rank)
{
    Group *group = queue->group_of_rank[rank];
    if (!group || group->next == group->end) {
        group = queue->group_of_rank[rank] = neediest_group(queue);
        if (!group)
            return -1;
        group->ranks++;
    }
    const Entry *entry = &queue->entries[group->next++];
    group->cost -= entry->cost;
    return entry->task;
}
