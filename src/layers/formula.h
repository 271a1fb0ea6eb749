/* A formula as steps on a stack. Private to layers/. */
#pragma once

#include "layers/arithmetic.h"

// clang-format off
/* Code, spelling, number of operands, precedence (0 for a function), and the value from operands a, b and c. */
#define TW_OPERATORS(X)                                                                                                \
    X(OR, "or", 2, 1, (a != 0) | (b != 0))                                                                             \
    X(AND, "and", 2, 2, (a != 0) & (b != 0))                                                                           \
    X(NOT, "not", 1, 3, a == 0)                                                                                        \
    X(AT_MOST, "<=", 2, 4, a <= b)                                                                                     \
    X(AT_LEAST, ">=", 2, 4, a >= b)                                                                                    \
    X(EQUAL, "==", 2, 4, a == b)                                                                                       \
    X(UNEQUAL, "!=", 2, 4, a != b)                                                                                     \
    X(LESS, "<", 2, 4, a < b)                                                                                          \
    X(GREATER, ">", 2, 4, a > b)                                                                                       \
    X(ADD, "+", 2, 5, a + b)                                                                                           \
    X(SUBTRACT, "-", 2, 5, a - b)                                                                                      \
    X(POWER_STARS, "**", 2, 8, power(a, b))                                                                            \
    X(MULTIPLY, "*", 2, 6, a * b)                                                                                      \
    X(DIVIDE, "/", 2, 6, a / b)                                                                                        \
    X(NEGATE, "-", 1, 7, -a)                                                                                           \
    X(POWER, "^", 2, 8, power(a, b))                                                                                   \
    X(LEAST, "min", 2, 0, a < b ? a : b)                                                                               \
    X(GREATEST, "max", 2, 0, a > b ? a : b)                                                                            \
    X(ABS, "abs", 1, 0, fabs(a))                                                                                       \
    X(SQRT, "sqrt", 1, 0, sqrt(a))                                                                                     \
    X(LOG10, "log10", 1, 0, tw_log(a) / G_LN10)                                                                        \
    X(LN, "ln", 1, 0, tw_log(a))                                                                                       \
    X(EXP, "exp", 1, 0, tw_exp(a))                                                                                     \
    X(BETWEEN, "between", 3, 0, (a >= b) & (a <= c) ? a : NAN) \
    X(WHERE, "where", 3, 0, a != 0 ? b : c)
// clang-format on

#define TW_OPERATOR_CODE(code, spelling, operands, precedence, value) TW_##code,
typedef enum { TW_OPERATORS(TW_OPERATOR_CODE) TW_PUSH_NUMBER, TW_PUSH_INPUT } TwStepCode;

typedef struct {
    TwStepCode code;
    double argument; /* the number, or the place of the input */
} TwStep;
