/* trace/ir/values.h: parses one stage of a build, such as its TTIR or PTX, for a diff. Each line
 * becomes a key, which leaves out the names that the compiler chose, and a list of the values that
 * those names stand for.
 *
 * Ownership: results live in the arena.
 * Threading: any thread. */
#ifndef TL_TRACE_IR_VALUES_H
#define TL_TRACE_IR_VALUES_H
#include <stdint.h>

#include "base/arena.h"
#include "trace/ir/tokens.h"

struct tl_ir_rules {
    enum tl_syntax syntax;
    bool verbatim;   /* Locations, comments and all names count. */
    bool with_space; /* White space counts. Python's indentation always does. */
};

struct tl_ir_value {
    /* Of the line that first names the value, and of that line's operands. */
    uint64_t hash;
    /* It equals only the values with its hash: it is a constant, a parameter or a register of the
     * hardware. Any other value equals only its `partner`, which the diff chooses. */
    bool fixed;
    struct tl_ir_value *partner;
    size_t line; /* The index of the line that first names it. */
};

struct tl_ir_line {
    const char *text;
    uint32_t number;             /* In the stage, from 1. */
    struct tl_ir_value **values; /* One for each name on the line. */
    size_t n_values;
};

struct tl_ir_side {
    const char *kernel;
    struct tl_ir_line *lines;
    uint64_t *keys, *operations; /* For each line, hashes of its tokens and of its first word. */
    size_t count;
    struct tl_ir_value **values; /* Those that are not fixed, in order. */
    size_t n_values;
};

struct tl_ir_side tl_ir_side_read(struct tl_arena *arena, struct tl_ir_rules rules,
                                  const char *text, const char *kernel);
/* The token's part of its line's key; 0 if the rules ignore it. */
uint64_t tl_ir_token_key(struct tl_ir_rules rules, const char *kernel, const char *line,
                         struct tl_token token);

#endif
