#include "proto/rpc/client.h"

#include <string.h>

#include "base/text.h"
#include "proto/rpc/address.h"
#include "proto/rpc/tls.h"

struct tl_client {
    struct tl_rpc *rpc;
    grpc_channel *channel;
    char *tls_address;
};

struct tl_client *tl_client_open(struct tl_rpc *rpc, const char *address)
{
    grpc_arg args[] = {
        /* Cluster nodes often set http_proxy, which is not meant for this. */
        tl_rpc_arg(GRPC_ARG_ENABLE_HTTP_PROXY, 0),
        tl_rpc_arg(GRPC_ARG_ENABLE_RETRIES, 0),
        tl_rpc_arg(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1),
        tl_rpc_arg(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, 1 << 30),
        /* Notices a collector that has hung, or whose host has vanished. */
        tl_rpc_arg(GRPC_ARG_KEEPALIVE_TIME_MS, 20000),
        tl_rpc_arg(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 20000),
        tl_rpc_arg(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0),
    };
    struct tl_client *client = tl_mem_calloc(1, sizeof *client);
    client->rpc = rpc;
    grpc_channel_credentials *credentials;
    struct tl_err err;
    if (!tl_text_starts(address, TL_ADDRESS_TLS)) {
        credentials = grpc_insecure_credentials_create();
    } else if (tl_tls_client(&credentials, &err) == TL_OK) {
        address += strlen(TL_ADDRESS_TLS);
        client->tls_address = tl_mem_strdup(address);
    } else { /* Each call on it fails with that message. */
        client->channel =
            grpc_lame_client_channel_create(address, GRPC_STATUS_UNAUTHENTICATED, err.msg);
        return client;
    }
    client->channel =
        grpc_channel_create(address, credentials, &(grpc_channel_args){TL_COUNT(args), args});
    grpc_channel_credentials_release(credentials);
    return client;
}

struct tl_call *tl_client_call(struct tl_client *client, const char *method,
                               struct tl_call_handler handler)
{
    grpc_slice name = grpc_slice_from_copied_string(method);
    grpc_call *core = grpc_channel_create_call(client->channel, NULL, GRPC_PROPAGATE_DEFAULTS,
                                               tl_rpc_queue(client->rpc), name, NULL,
                                               gpr_inf_future(GPR_CLOCK_MONOTONIC), NULL);
    grpc_slice_unref(name);
    struct tl_call *call = tl_call_adopt_client(client->rpc, core, client->tls_address);
    tl_call_handle(call, handler);
    return call;
}

static void on_answer(void *user, const struct tl_buf *message)
{
    struct tl_question *q = user;
    if (message == NULL)
        return;
    q->answer = tl_message_unpack(q->arena, q->type, message->data, message->size);
    tl_call_read(q->call);
}

static void on_question_closed(void *user, grpc_status_code status, const char *detail)
{
    struct tl_question *q = user;
    q->call = NULL;
    q->done(q->user, status, detail);
}

void tl_client_ask(struct tl_client *client, const char *method, const void *request,
                   struct tl_question *question)
{
    question->call = tl_client_call(
        client, method, (struct tl_call_handler){on_answer, on_question_closed, question});
    tl_call_write(question->call, request);
    tl_call_finish(question->call, GRPC_STATUS_OK, "");
    tl_call_read(question->call);
}

void tl_client_close(struct tl_client *client)
{
    if (client == NULL)
        return;
    grpc_channel_destroy(client->channel);
    tl_mem_free(client->tls_address);
    tl_mem_free(client);
}

const char *tl_client_reason(grpc_status_code status, const char *detail)
{
    if (status == GRPC_STATUS_UNIMPLEMENTED)
        return "it does not know this request; it is an older release, or not tlens";
    if (tl_text_starts(detail, "DNS resolution failed"))
        return "no such host";
    if (strstr(detail, "is not in peer certificate") != NULL)
        return "its certificate is for other names; use one of them, or add this to `tlens certs`";
    if (strstr(detail, "ALPN") != NULL)
        return "that port serves HTTPS, not gRPC; use the one of its --listen";
    if (tl_text_starts(detail, "failed to connect") && tl_text_ends(detail, "Socket closed"))
        return "it closed the connection at once; if it listens on tls://, write the address so";
    if (tl_text_starts(detail, "failed to connect") && strstr(detail, ": ") != NULL) {
        while (strstr(detail, ": ") != NULL)
            detail = strstr(detail, ": ") + 2;
    }
    return *detail != '\0' ? detail : "the connection closed";
}
