#include "collector/pauses.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/mem.h"

struct asking {
    struct tl_pauses *pauses;
    struct tl_call *call;
};

static tl_pause_response *remember(struct tl_pauses *pauses, const tl_pause_request *request)
{
    uint64_t key = tl_hash_text(0, request->run);
    tl_pause_response *latest = tl_pauses_find(pauses, key);
    if (latest == NULL) {
        latest = TL_NEW(&pauses->arena, pause_response);
        latest->order = tl_message_copy(&pauses->arena, request);
        tl_map_put(&pauses->by_run, key, latest);
    }
    latest->order->paused = request->paused;
    latest->ordered_ns = tl_clock_wall_ns();
    return latest;
}

static void on_read(void *user, const struct tl_buf *message)
{
    struct asking *asking = user;
    struct tl_arena arena = {0};
    struct tl_err err;
    const tl_pause_request *request =
        message ? tl_message_unpack(&arena, TL_TYPE(pause_request), message->data, message->size)
                : NULL;
    if (request == NULL) {
        tl_call_finish(asking->call, GRPC_STATUS_INVALID_ARGUMENT, "the request is malformed");
    } else if (tl_run_name_check(request->run, &err) != TL_OK) {
        tl_call_finish(asking->call, GRPC_STATUS_INVALID_ARGUMENT, err.msg);
    } else {
        tl_call_write(asking->call, remember(asking->pauses, request));
        tl_call_finish(asking->call, GRPC_STATUS_OK, "");
    }
    tl_arena_free(&arena);
}

static void on_close(void *asking, grpc_status_code status, const char *detail)
{
    (void)status, (void)detail;
    tl_mem_free(asking);
}

static void accept_call(void *pauses, struct tl_call *call)
{
    struct asking *asking = tl_mem_calloc(1, sizeof *asking);
    *asking = (struct asking){pauses, call};
    tl_call_handle(call, (struct tl_call_handler){on_read, on_close, asking});
    tl_call_read(call);
}

void tl_pauses_serve(struct tl_pauses *pauses, struct tl_server *server)
{
    tl_server_route(server, (struct tl_route){TL_METHOD_PAUSE, accept_call, pauses});
}

tl_pause_response *tl_pauses_find(const struct tl_pauses *pauses, uint64_t run_hash)
{
    return tl_map_get(&pauses->by_run, run_hash);
}

void tl_pauses_free(struct tl_pauses *pauses)
{
    tl_map_free(&pauses->by_run);
    tl_arena_free(&pauses->arena);
}
