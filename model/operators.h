/* model/operators.h: formats an operator's name, module, phase and source line, for both sentences
 * and tables.
 *
 * Ownership: results live in the arena, and may point into the other arguments.
 * Threading: any thread. */
#ifndef TL_MODEL_OPERATORS_H
#define TL_MODEL_OPERATORS_H
#include "proto/messages.h"

struct tl_operator_traces {
    tl_operator_trace **items;
    size_t count;
};

/* Cuts each text to its limit, and makes it valid UTF-8. */
void tl_operator_clip(struct tl_arena *arena, tl_operator *op);
const char *tl_operator_phase_name(tl_operator_phase phase);
/* A module's path without the model's class, which begins it. */
const char *tl_module_short_name(const char *module);
/* "finetune.py:54", or "" if the line is unknown. */
const char *tl_operator_line_text(struct tl_arena *arena, const tl_operator_row *row);
/* "aten::mm in lm_head, backward (finetune.py:54)", with whichever parts the row has. */
const char *tl_operator_text(struct tl_arena *arena, const tl_operator_row *row);
/* The same, followed by the shape. */
const char *tl_operator_text_with_shape(struct tl_arena *arena, const tl_operator_row *row);

#endif
