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
    for (int32_t row = window.row; row < window.row + window.height; row++, values += window.width) {
        for (int32_t first = 0, end = 1; first < window.width; first = end++) {
            if (isnan(values[first]))
                continue;
            while (end < window.width && values[end] == values[first])
                end++;
            g_array_append_val(runs, ((TwRun){row, window.column + first, end - first, values[first]}));
        }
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
    size_t size;
    float value;
    uint8_t depth; /* how many small patches lie between it and a large one, itself included */
    bool doubtful; /* it, or a patch that it follows, may go on beyond the window */
} Patch;

/* A small patch, and one beside it. */
typedef struct {
    uint32_t patch, other;
    int32_t length;
    float value;
} Border;

typedef struct {
    Patch *patches;
    GArray *borders;
} Sieve;

static void note_border(void *context, TwRun *earlier, TwRun *later, int32_t length)
{
    const Sieve *sieve = context;
    for (int side = 0; side < 2 && earlier->patch != later->patch; side++) {
        Border border = {side ? earlier->patch : later->patch, side ? later->patch : earlier->patch, length, 0};
        if (sieve->patches[border.patch].depth > 0)
            g_array_append_val(sieve->borders, border);
    }
}

static gint compare_borders(gconstpointer first, gconstpointer second)
{
    const Border *a = first, *b = second;
    return a->patch != b->patch ? (a->patch > b->patch) - (a->patch < b->patch)
                                : (a->value > b->value) - (a->value < b->value);
}

/* Of equal borders, the lowest value wins. */
static void settle(const Sieve *sieve, uint8_t depth)
{
    g_autoptr(GArray) votes = g_array_new(FALSE, FALSE, sizeof(Border));
    for (guint i = 0; i < sieve->borders->len; i++) {
        Border border = g_array_index(sieve->borders, Border, i);
        border.value = sieve->patches[border.other].value;
        if (sieve->patches[border.patch].depth == UNREACHED && sieve->patches[border.other].depth == depth - 1)
            g_array_append_val(votes, border);
    }
    g_array_sort(votes, compare_borders);
    int64_t length = 0, longest = 0;
    for (guint i = 0; i < votes->len; i++) {
        const Border *vote = &g_array_index(votes, Border, i);
        Patch *patch = &sieve->patches[vote->patch];
        longest = patch->depth == UNREACHED ? 0 : longest;
        length = (i > 0 && compare_borders(vote - 1, vote) == 0 ? length : 0) + vote->length;
        *patch = (Patch){patch->size, length > longest ? vote->value : patch->value, depth,
                         patch->doubtful || sieve->patches[vote->other].doubtful};
        longest = MAX(longest, length);
    }
}

bool tw_sieve(float *values, TwWindow window, TwWindow core, size_t least)
{
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(TwRun));
    g_autoptr(GArray) borders = g_array_new(FALSE, FALSE, sizeof(Border));
    tw_find_runs(values, window, runs);
    size_t count = tw_number_patches(runs);
    g_autofree Patch *patches = g_new0(Patch, count + 1);
    TwWindow inner = tw_window_grow(window, -1);
    for (const TwRun *run = runs_of(runs); run < runs_of(runs) + runs->len; run++) {
        Patch *patch = &patches[run->patch];
        *patch = (Patch){patch->size + (size_t)run->length, run->value, 0,
                         patch->doubtful ||
                             tw_window_intersection(inner, (TwWindow){run->column, run->row, run->length, 1}).width <
                                 run->length};
    }
    for (Patch *patch = patches; patch < patches + count; patch++) {
        patch->doubtful &= patch->size < least;
        patch->depth = patch->size >= least || patch->doubtful ? 0 : UNREACHED;
    }
    visit_contacts(runs, note_border, &(Sieve){patches, borders});
    for (int depth = 1; depth <= SIEVE_DEPTH; depth++)
        settle(&(Sieve){patches, borders}, (uint8_t)depth);
    bool certain = true;
    for (const TwRun *run = runs_of(runs); run < runs_of(runs) + runs->len; run++) {
        certain &=
            !patches[run->patch].doubtful || !tw_window_meets(core, (TwWindow){run->column, run->row, run->length, 1});
        for (int32_t i = 0; i < (patches[run->patch].value != run->value ? run->length : 0); i++)
            values[tw_window_index(window, run->column + i, run->row)] = patches[run->patch].value;
    }
    return certain;
}
