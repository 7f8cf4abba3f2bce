/* model/withhold.c: lists every field of an event that can hold source text or a tensor's
 * contents. */
#include "model/withhold.h"

#include <string.h>

struct tl_option tl_withhold_option(bool *flag)
{
    return (struct tl_option){.name = "withhold-source",
                              .argument = NULL,
                              .help = "send no source text, IR, modules, lines or Python stacks",
                              .variable = "TLENS_WITHHOLD_SOURCE",
                              .flag = flag,
                              .reloads = true};
}

void tl_withhold_stack(tl_stack *stack)
{
    for (size_t i = 0; stack != NULL && i < stack->n_frames; i++)
        stack->frames[i]->text = "";
}

void tl_withhold_build(tl_build *build)
{
    if (build != NULL)
        build->n_stages = 0;
}

static void clear_operator(tl_operator *op)
{
    op->module = op->file = op->function = "";
    op->line = 0;
}

static void clear_summary(tl_launch_summary *summary)
{
    for (size_t i = 0; i < summary->n_callers; i++)
        tl_withhold_stack(summary->callers[i]->stack);
    summary->n_tensors = 0;
}

/* Messages go too, because a compiler's error quotes the source and an assert quotes its
 * condition. */
void tl_withhold_event(tl_event *event)
{
    if (event->compile != NULL) {
        tl_withhold_stack(event->compile->stack);
        if (*event->compile->error != '\0')
            event->compile->error = "its error was withheld, with the source";
        tl_withhold_build(event->compile->build);
    }
    if (event->origin != NULL)
        tl_withhold_stack(event->origin->lines);
    if (event->finding != NULL) {
        tl_withhold_stack(event->finding->stack);
        event->finding->source = NULL;
        event->finding->expression = "";
        if (strcmp(event->finding->kind, "assertion") == 0)
            event->finding->message = "its text was withheld, with the source";
    }
    if (event->check != NULL && *event->check->why_not != '\0' && *event->check->kernel != '\0')
        event->check->why_not = "the reason was withheld, with the source";
    for (size_t i = 0; event->arguments != NULL && i < event->arguments->n_arguments; i++)
        event->arguments->arguments[i]->integers = NULL;
    for (size_t i = 0; event->operator_trace != NULL && i < event->operator_trace->n_operators; i++)
        clear_operator(event->operator_trace->operators[i]);
    if (event->idle_stacks != NULL)
        event->idle_stacks->n_stacks = 0;
    if (event->launch_summary != NULL)
        clear_summary(event->launch_summary);
    if (event->rank_state != NULL && event->rank_state->failure != NULL)
        event->rank_state->failure->detail = "";
    if (event->replay != NULL)
        event->replay->trace = NULL;
}

const tl_batch *tl_withhold(struct tl_arena *arena, const tl_batch *batch)
{
    tl_batch *bare = tl_arena_copy(arena, batch, sizeof *batch);
    bare->n_blobs = bare->n_events = 0;
    if (batch->progress != NULL) {
        bare->progress = tl_arena_copy(arena, batch->progress, sizeof *batch->progress);
        bare->progress->stack = NULL;
    }
    for (size_t i = 0; i < batch->n_events; i++) {
        tl_event *event = tl_message_copy(arena, batch->events[i]);
        tl_withhold_event(event);
        TL_APPEND(arena, bare, events, event);
    }
    return bare;
}
