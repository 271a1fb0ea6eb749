#include "layers/patches.h"

#include <math.h>

/* A small patch that lies behind this many others keeps its value. */
enum { SIEVE_DEPTH = 8, UNREACHED = UINT8_MAX };

static TwRun *runs_of(const GArray *runs)
{
    return (TwRun *)(void *)runs->data;
}

static int32_t end_of(const TwRun *run)
{
    return run->column + run->length;
}

void tw_find_runs(const float *values, TwWindow window, GArray *runs)
{
    g_autofree int32_t *starts = g_new(int32_t, window.width + 1);
    for (int32_t row = window.row; row < window.row + window.height; row++, values += window.width) {
        guint count = 1, kept = runs->len;
        starts[0] = 0;
        for (int32_t i = 1; i < window.width; i++) { /* a branch here would be missed at every run */
            starts[count] = i;
            count += (values[i] != values[i - 1]) & (!isnan(values[i]) | !isnan(values[i - 1]));
        }
        starts[count] = window.width;
        TwRun *all = runs_of(g_array_set_size(runs, kept + count));
        for (guint i = 0; i < count; i++) {
            all[kept] = (TwRun){row, window.column + starts[i], starts[i + 1] - starts[i], values[starts[i]]};
            kept += !isnan(values[starts[i]]);
        }
        runs->len = kept;
    }
}

static gint compare_places(gconstpointer first, gconstpointer second)
{
    const TwRun *a = first, *b = second;
    return a->row != b->row ? (a->row > b->row) - (a->row < b->row) : (a->column > b->column) - (a->column < b->column);
}

void tw_join_runs(GArray *runs)
{
    g_array_sort(runs, compare_places);
    TwRun *all = runs_of(runs);
    guint kept = 0;
    for (guint i = 0; i < runs->len; i++) {
        TwRun *last = &all[kept - (kept > 0)];
        if (kept > 0 && last->row == all[i].row && end_of(last) == all[i].column && last->value == all[i].value) {
            last->length += all[i].length;
            last->area += all[i].area;
        } else {
            all[kept++] = all[i];
        }
    }
    g_array_set_size(runs, kept);
}

typedef void (*Contact)(void *context, TwRun *earlier, TwRun *later, int32_t length);

static inline void visit_contacts(GArray *runs, Contact contact, void *context)
{
    TwRun *all = runs_of(runs), *above = all;
    for (TwRun *run = all; run < all + runs->len; run++) {
        if (run > all && run[-1].row == run->row && end_of(run - 1) == run->column)
            contact(context, run - 1, run, 1);
        while (above->row < run->row - 1 || (above->row < run->row && end_of(above) <= run->column))
            above++;
        for (TwRun *other = above; other->row < run->row && other->column < end_of(run); other++)
            contact(context, other, run, MIN(end_of(run), end_of(other)) - MAX(run->column, other->column));
    }
}

/* Until they are numbered, `patch` leads to an earlier run of the same patch, or to the run itself. */
static uint32_t first_run(TwRun *all, uint32_t run)
{
    while (all[run].patch != run)
        run = all[run].patch = all[all[run].patch].patch;
    return run;
}

static void unite(void *all, TwRun *earlier, TwRun *later, int32_t length)
{
    (void)length;
    if (earlier->value != later->value)
        return;
    uint32_t a = first_run(all, earlier->patch), b = first_run(all, later->patch);
    ((TwRun *)all)[MAX(a, b)].patch = MIN(a, b);
}

size_t tw_number_patches(GArray *runs)
{
    TwRun *all = runs_of(runs);
    uint32_t count = 0;
    for (uint32_t i = 0; i < runs->len; i++)
        all[i].patch = i;
    visit_contacts(runs, unite, all);
    for (uint32_t i = 0; i < runs->len; i++)
        all[i].patch = all[i].patch == i ? count++ : all[all[i].patch].patch;
    return count;
}

/* Edge 2 x r is the left one of run r, and leads down. The next is its right one, and leads up. */
static int32_t edge_column(const TwRun *runs, size_t edge)
{
    return edge % 2 ? end_of(&runs[edge / 2]) : runs[edge / 2].column;
}

/* Along the line between two rows, the edges that meet it pair off from west to east. Where the patch touches itself at
 * a corner, a left edge goes first, which keeps the ground on either side in rings of its own. */
static void link_edges(const TwRun *runs, size_t above, size_t middle, size_t end, size_t *next)
{
    for (size_t up = 2 * above, down = 2 * middle; up < 2 * middle || down < 2 * end;) {
        size_t pair[2];
        for (int i = 0; i < 2; i++) {
            bool upper =
                down == 2 * end || (up < 2 * middle && 2 * (int64_t)edge_column(runs, up) + (int)(up % 2) <=
                                                           2 * (int64_t)edge_column(runs, down) + (int)(down % 2));
            pair[i] = upper ? up++ : down++;
        }
        bool arrives = (pair[0] < 2 * middle) == (pair[0] % 2 == 0);
        next[pair[!arrives]] = pair[arrives];
    }
}

void tw_trace_patch(const TwRun *runs, size_t count, GArray *corners, GArray *ring_ends)
{
    g_autofree size_t *next = g_new(size_t, 2 * count);
    for (size_t above = 0, middle = 0, end = 0; above < count; above = middle, middle = end) {
        while (end < count && runs[end].row == runs[middle].row)
            end++;
        link_edges(runs, above, middle, end, next);
    }
    for (size_t start = 0; start < 2 * count; start++) {
        if (next[start] == SIZE_MAX)
            continue;
        for (size_t edge = start, following = 0; (following = next[edge]) != SIZE_MAX; edge = following) {
            int32_t row = runs[edge / 2].row + (edge % 2 == 0),
                    turn[4] = {edge_column(runs, edge), row, edge_column(runs, following), row};
            g_array_append_vals(corners, turn, turn[0] != turn[2] ? 4 : 0);
            next[edge] = SIZE_MAX;
        }
        g_array_append_val(ring_ends, (size_t){corners->len / 2});
    }
}

typedef struct {
    uint32_t size;
    float value;
    uint32_t border; /* the last of a small patch's, or 0 */
    uint8_t depth;   /* how many small patches lie between it and a large one, itself included */
    bool doubtful;   /* it, or a patch that it follows, may go on beyond the window */
} Patch;

/* Between a small patch and another. */
typedef struct {
    uint32_t other, earlier;
    int32_t length;
} Border;

typedef struct {
    Patch *patches;
    Border *borders;
    uint32_t border_count;
} Sieve;

static void note_border(void *context, TwRun *earlier, TwRun *later, int32_t length)
{
    Sieve *sieve = context;
    for (int side = 0; side < 2; side++) {
        Patch *patch = &sieve->patches[side ? earlier->patch : later->patch];
        if (patch->depth == 0 || earlier->patch == later->patch)
            continue;
        sieve->borders[++sieve->border_count] = (Border){side ? later->patch : earlier->patch, patch->border, length};
        patch->border = sieve->border_count;
    }
}

/* Gives a patch the value that it has the longest border with among those of the depth before, if it touches any. Of
 * equal borders, the lowest value wins. `votes` has room for one from each border. */
static void settle(const Sieve *sieve, Patch *patch, uint8_t depth, Patch *votes)
{
    size_t count = 0, best = 0;
    for (uint32_t b = patch->border; b; b = sieve->borders[b].earlier) {
        const Patch *other = &sieve->patches[sieve->borders[b].other];
        if (other->depth != depth - 1)
            continue;
        size_t k = 0;
        for (votes[count] = (Patch){.value = other->value}; votes[k].value != other->value;)
            k++;
        count += k == count;
        votes[k].size += (uint32_t)sieve->borders[b].length;
        patch->doubtful |= other->doubtful;
        if (votes[k].size > votes[best].size ||
            (votes[k].size == votes[best].size && votes[k].value < votes[best].value))
            best = k;
    }
    if (count == 0)
        return;
    patch->value = votes[best].value;
    patch->depth = depth;
}

bool tw_sieve(float *values, TwWindow window, TwWindow core, size_t least)
{
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(TwRun));

    tw_find_runs(values, window, runs);
    size_t count = tw_number_patches(runs);
    g_autofree Patch *patches = g_new0(Patch, count + 1);
    TwWindow inner = tw_window_grow(window, -1);
    for (const TwRun *run = runs_of(runs); run < runs_of(runs) + runs->len; run++) {
        Patch *patch = &patches[run->patch];
        patch->size += (uint32_t)run->length;
        patch->value = run->value;
        patch->doubtful |= (run->row < inner.row) | (run->row >= inner.row + inner.height) |
                           (run->column < inner.column) | (end_of(run) > inner.column + inner.width);
    }
    g_autofree uint32_t *small = g_new(uint32_t, count + 1);
    size_t small_count = 0, edges = 1;
    for (uint32_t i = 0; i < count; i++) {
        patches[i].doubtful &= patches[i].size < least;
        patches[i].depth = patches[i].size >= least || patches[i].doubtful ? 0 : UNREACHED;
        small[small_count] = i;
        small_count += patches[i].depth > 0;
        edges += patches[i].depth > 0 ? 2 * patches[i].size + 2 : 0;
    }
    g_autofree Border *borders = g_new(Border, edges);
    g_autofree Patch *votes = g_new(Patch, 2 * least + 3);
    Sieve sieve = {patches, borders};
    visit_contacts(runs, note_border, &sieve);
    for (int depth = 1; depth <= SIEVE_DEPTH; depth++) {
        size_t left = 0;
        for (size_t i = 0; i < small_count; i++) {
            settle(&sieve, &patches[small[i]], (uint8_t)depth, votes);
            small[left] = small[i];
            left += patches[small[i]].depth == UNREACHED;
        }
        small_count = left;
    }
    bool certain = true;
    for (const TwRun *run = runs_of(runs); run < runs_of(runs) + runs->len; run++) {
        if (patches[run->patch].doubtful)
            certain &= !tw_window_meets(core, (TwWindow){run->column, run->row, run->length, 1});
        for (int32_t i = 0; i < (patches[run->patch].value != run->value ? run->length : 0); i++)
            values[tw_window_index(window, run->column + i, run->row)] = patches[run->patch].value;
    }
    return certain;
}
