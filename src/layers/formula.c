/* Parses a formula by precedence climbing. */
#include "layers/formula.h"

#include <stdbool.h>

enum { DEEPEST = 64, LONGEST = 10000 };

typedef struct {
    const char *spelling;
    int operands, precedence;
} Operator;

#define OPERATOR_ROW(code, spelling, operands, precedence, value) {spelling, operands, precedence},
static const Operator OPERATORS[] = {TW_OPERATORS(OPERATOR_ROW)};

typedef struct {
    const char *text, *at;
    TwFormula *formula;
    size_t height; /* of the stack */
    char *problem;
} Parser;

static bool fail(Parser *parser, const char *expected)
{
    parser->problem = g_strdup_printf("expected %s at character %td of '%.80s'", expected,
                                      parser->at - parser->text + 1, parser->text);
    return false;
}

static bool is_in_name(char letter)
{
    return g_ascii_isalnum(letter) || letter & 0x80 || letter == '_' || letter == '.' || letter == '@';
}

static bool accept(Parser *parser, const char *token)
{
    size_t length = strlen(token);
    parser->at += strspn(parser->at, " \t\n");
    bool found = g_ascii_strncasecmp(parser->at, token, length) == 0 &&
                 !(g_ascii_isalpha(*token) && is_in_name(parser->at[length]));
    parser->at += found ? length : 0;
    return found;
}

static bool emit(Parser *parser, TwStepCode code, double argument)
{
    parser->height = parser->height + 1 - (code < TW_PUSH_NUMBER ? (size_t)OPERATORS[code].operands : 0);
    parser->formula->depth = MAX(parser->formula->depth, parser->height);
    g_array_append_val(parser->formula->steps, ((TwStep){code, argument}));
    return true;
}

static bool parse_expression(Parser *parser, int least_precedence, int depth);

static bool parse_name(Parser *parser)
{
    bool quoted = accept(parser, "`");
    size_t length = quoted ? strcspn(parser->at, "`") : 0;
    while (!quoted && is_in_name(parser->at[length]))
        length++;
    if (length == 0)
        return fail(parser, "a number, a band or '('");
    g_autofree char *name = g_strndup(parser->at, length);
    guint place = parser->formula->names->len;
    parser->at += length;
    if (!g_ptr_array_find_with_equal_func(parser->formula->names, name, g_str_equal, &place))
        g_ptr_array_add(parser->formula->names, g_steal_pointer(&name));
    return (!quoted || accept(parser, "`") || fail(parser, "'`'")) && emit(parser, TW_PUSH_INPUT, place);
}

static bool parse_arguments(Parser *parser, int count, int depth)
{
    for (int i = 0; i < count; i++)
        if (!parse_expression(parser, 1, depth + 1) ||
            !(accept(parser, i + 1 < count ? "," : ")") || fail(parser, i + 1 < count ? "','" : "')'")))
            return false;
    return true;
}

static bool parse_operand(Parser *parser, int depth)
{
    if (accept(parser, "("))
        return parse_arguments(parser, 1, depth);
    const char *start = parser->at;
    for (TwStepCode code = 0; code < TW_PUSH_NUMBER; code++, parser->at = start) {
        const Operator *own = &OPERATORS[code];
        if (own->precedence == 0 && accept(parser, own->spelling) && accept(parser, "("))
            return parse_arguments(parser, own->operands, depth) && emit(parser, code, 0);
        if (own->precedence > 0 && own->operands == 1 && accept(parser, own->spelling))
            return parse_expression(parser, own->precedence, depth + 1) && emit(parser, code, 0);
    }
    char *end = NULL;
    double number = g_ascii_strtod(start, &end);
    if (!(g_ascii_isdigit(*start) || *start == '.') || end == start || is_in_name(*end))
        return parse_name(parser);
    parser->at = end;
    return emit(parser, TW_PUSH_NUMBER, number);
}

static bool parse_expression(Parser *parser, int least_precedence, int depth)
{
    if (depth > DEEPEST)
        return fail(parser, "fewer than 64 levels of nesting");
    if (!parse_operand(parser, depth))
        return false;
    for (;;) {
        const char *start = parser->at;
        TwStepCode code = 0;
        while (code < TW_PUSH_NUMBER && !(OPERATORS[code].operands == 2 && OPERATORS[code].precedence > 0 &&
                                          accept(parser, OPERATORS[code].spelling)))
            code++;
        if (code == TW_PUSH_NUMBER || OPERATORS[code].precedence < least_precedence) {
            parser->at = start;
            return true;
        }
        bool to_the_right = code == TW_POWER || code == TW_POWER_STARS;
        if (!parse_expression(parser, OPERATORS[code].precedence + !to_the_right, depth + 1))
            return false;
        emit(parser, code, 0);
    }
}

TwFormula *tw_formula_parse(const char *text, char **problem)
{
    g_autoptr(TwFormula) formula = g_new(TwFormula, 1);
    *formula = (TwFormula){g_ptr_array_new_with_free_func(g_free), g_array_new(FALSE, FALSE, sizeof(TwStep)), 0};
    Parser parser = {text, text, formula, 0, NULL};
    bool parsed =
        strlen(text) <= LONGEST ? parse_expression(&parser, 1, 0) : fail(&parser, "at most 10,000 characters");
    parser.at += strspn(parser.at, " \t\n");
    parsed = parsed && (!*parser.at || fail(&parser, "an operator"));
    *problem = parser.problem;
    return parsed ? g_steal_pointer(&formula) : NULL;
}

void tw_formula_free(TwFormula *formula)
{
    g_ptr_array_unref(formula->names);
    g_array_unref(formula->steps);
    g_free(formula);
}
