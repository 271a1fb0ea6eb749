#include "base/text.h"

#include <math.h>

bool tw_parse_number(const char *text, double *number)
{
    char own[64], *end = NULL;
    if (g_strlcpy(own, text, sizeof own) >= sizeof own || strpbrk(own, "xX"))
        return false;
    char *comma = strchr(g_strstrip(own), ',');
    const char *digits = own + (own[0] == '-');
    if (comma && strlen(comma) == 4 && comma - digits <= 3 && digits[0] != '0')
        return false;
    if (comma)
        *comma = '.';
    *number = g_ascii_strtod(own, &end);
    return end != own && *end == '\0' && isfinite(*number);
}

static int folded(char letter)
{
    return letter == '_' || letter == ' ' ? '-' : g_ascii_tolower(letter);
}

int tw_choice_index(const char *text, const char *choices)
{
    int index = 0;
    for (const char *choice = choices; *choice; index++) {
        size_t length = strcspn(choice, "|"), same = 0;
        while (same < length && folded(text[same]) == folded(choice[same]))
            same++;
        if (same == length && text[same] == '\0')
            return index;
        choice += length + (choice[length] == '|');
    }
    return -1;
}

const char *tw_choice(const char *choices, int index)
{
    g_auto(GStrv) all = g_strsplit(choices, "|", -1);
    return index >= 0 && (guint)index < g_strv_length(all) ? g_intern_string(all[index]) : NULL;
}

/* Levenshtein's distance, over the first letters of each. */
static size_t edit_distance(const char *a, const char *b)
{
    enum { LONGEST = 64 };
    size_t row[LONGEST + 1], a_length = strnlen(a, LONGEST), b_length = strnlen(b, LONGEST);
    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b_length; j++) {
            size_t replace = diagonal + (folded(a[i - 1]) != folded(b[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replace, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[b_length];
}

const char *tw_nearest_word(const char *word, const char *const *candidates)
{
    const char *nearest = NULL;
    size_t least = SIZE_MAX;
    for (; *candidates; candidates++) {
        size_t distance = edit_distance(word, *candidates);
        nearest = distance < least ? *candidates : nearest;
        least = MIN(least, distance);
    }
    return nearest;
}

int tw_compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}
