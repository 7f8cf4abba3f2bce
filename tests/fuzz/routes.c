/* Fuzzes the page's routes over loopback, with the real services behind them. The input's parts are
 * a request's first line, more headers, and its body. */
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "collector/alerts/service.h"
#include "collector/http/page.h"
#include "collector/query_service.h"
#include "collector/quotas.h"
#include "proto/json/values.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/sample_store.h"

/* These last as long as the program. */
static struct {
    uv_loop_t loop;
    struct tl_arena arena;
    struct tl_query_settings settings;
    struct tl_alert_settings alert_settings;
    struct tl_query_service *queries;
    struct tl_alert_service *alerts;
    struct tl_auth auth;
    struct tl_quotas quotas;
    struct tl_page page;
    struct sockaddr_in address;
} collector = {.settings = {.limit_bytes = 64 << 20, .quotas = &collector.quotas},
               .quotas = {.clock = &TL_SYSTEM_CLOCK, .mutex = PTHREAD_MUTEX_INITIALIZER},
               .page = {.http = "127.0.0.1:0"}};

static void start_collector(void)
{
    signal(SIGPIPE, SIG_IGN);
    uv_loop_init(&collector.loop);
    struct tl_store *store = fuzz_sample_store();
    struct tl_rpc *rpc = tl_rpc_open(&collector.loop);
    struct tl_server *server = tl_server_new(rpc);
    collector.queries = tl_query_service_new(&collector.loop, server, store, &collector.settings);
    tl_alert_options(&collector.alert_settings);
    collector.alerts = tl_alert_service_new(&collector.loop, server, store, &TL_SYSTEM_CLOCK,
                                            &collector.settings, &collector.alert_settings);
    fuzz_expect_ok(tl_auth_start(&collector.auth, server, &fuzz_err));
    struct tl_buf bound = {0};
    fuzz_expect_ok(tl_server_listen(server, "127.0.0.1:0", false, &bound, &fuzz_err));
    const char *own = tl_buf_finish(&bound, &collector.arena);
    fuzz_expect_ok(tl_page_start(&collector.page,
                                 (struct tl_page_setup){.loop = &collector.loop,
                                                        .server = server,
                                                        .data = fuzz_scratch,
                                                        .address = own,
                                                        .collector = tl_client_open(rpc, own),
                                                        .auth = &collector.auth},
                                 &fuzz_err));
    tl_server_start(server);
    uv_ip4_addr("127.0.0.1", (int)strtol(strrchr(collector.page.url, ':') + 1, NULL, 10),
                &collector.address);
}

/* Returns all that the server says before it closes the connection. */
static struct tl_cursor exchange(struct tl_cursor request)
{
    enum { READ_BYTES = 64 << 10 };
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    /* Closing then resets it. Otherwise each input would hold a port for a minute. */
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = true, .l_linger = 0},
               sizeof(struct linger));
    if (connect(fd, (struct sockaddr *)&collector.address, sizeof collector.address) != 0)
        abort();
    send(fd, request.at, request.left, 0);
    shutdown(fd, SHUT_WR);
    struct tl_buf answer = {0};
    for (ssize_t got;
         (got = recv(fd, tl_buf_reserve(&answer, READ_BYTES), READ_BYTES, MSG_DONTWAIT)) != 0;) {
        if (got > 0)
            answer.size += (size_t)got;
        else if (errno == EAGAIN)
            uv_run(&collector.loop, UV_RUN_ONCE);
        else
            break;
    }
    close(fd);
    return fuzz_finish(&answer);
}

void fuzz_routes(struct tl_cursor input)
{
    if (collector.page.server == NULL)
        start_collector();
    const char *line = fuzz_string(fuzz_part(&input)), *headers = fuzz_string(fuzz_part(&input));
    struct tl_buf request = {0};
    tl_buf_printf(&request, "%s HTTP/1.1\r\n%sHost: localhost\r\nContent-Length: %zu\r\n\r\n", line,
                  headers, input.left);
    tl_buf_append(&request, input.at, input.left);
    struct tl_cursor answer = exchange(fuzz_finish(&request));
    if (answer.left == 0) /* It was no HTTP. */
        return;
    char *head = fuzz_string(answer), *body = strstr(head, "\r\n\r\n");
    assert(tl_text_starts(head, "HTTP/1.1 ") && body != NULL);
    *body = '\0';
    body += strlen("\r\n\r\n");
    if (strstr(head, TL_HTTP_JSON) != NULL && strstr(head, "gzip") == NULL && *body != '\0')
        assert(tl_json_parse(body, strcspn(body, "\n")).at != NULL);
}
