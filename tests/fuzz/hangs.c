/* Fuzzes the diagnosis of a hang. Each part of the input is one rank's dump or log or, if it is
 * neither, a packed RankState, as any client could send. */
#include "analysis/hangs/origin.h"
#include "analysis/hangs/text.h"
#include "import/formats.h"
#include "tests/fuzz/fuzz.h"

enum { PARTS_MAX = 6 };

static void keep(void *user, const tl_event *event)
{
    struct tl_rank_states *states = user;
    assert(tl_message_is_utf8(event));
    if (event->rank_state != NULL)
        TL_ARENA_PUSH(&fuzz_arena, states->items, states->count,
                      tl_message_copy(&fuzz_arena, event->rank_state));
}

static void read_part(struct tl_cursor part, unsigned rank, struct tl_rank_states *states)
{
    struct tl_parse_context context = {
        .path = fuzz_file(tl_arena_printf(&fuzz_arena, "rank_%u", rank), part),
        .arena = &fuzz_arena,
        .sink = {.event = keep, .user = states},
        .source = TL_NEW(&fuzz_arena, source)};
    struct tl_input *input;
    if (tl_input_open(context.path, (struct tl_input_progress){0}, &input, &fuzz_err) != TL_OK)
        return;
    tl_read_fn *read = tl_detect_flight_recorder(&context, tl_input_head(input))
                           ? tl_read_flight_recorder
                           : tl_read_job_log;
    if (read(&context, input, &fuzz_err) != TL_OK) {
        tl_rank_state *state =
            tl_message_unpack(&fuzz_arena, TL_TYPE(rank_state), part.at, part.left);
        if (state != NULL && tl_message_is_utf8(state))
            TL_ARENA_PUSH(&fuzz_arena, states->items, states->count, state);
    }
    tl_input_close(input);
}

void fuzz_hang(struct tl_cursor input)
{
    struct tl_rank_states states = {0};
    for (unsigned rank = 0; rank < PARTS_MAX && input.left > 0; rank++)
        read_part(fuzz_part(&input), rank, &states);
    tl_run_status *status = TL_NEW(&fuzz_arena, run_status);
    tl_find_hang_origin(&fuzz_arena, states, status);
    tl_explain_hang(&fuzz_arena, status);
    assert(tl_message_is_utf8(status));
    assert(status->hang == NULL || status->n_causes > 0);
    assert(status->hang == NULL || !status->hang->certain || status->hang->n_culprits > 0);
}
