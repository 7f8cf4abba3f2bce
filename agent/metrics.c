#include "agent/metrics.h"

void tl_agent_metrics_send(struct tl_http_request *request, struct tl_outbox_state state)
{
    struct tl_buf text = {0};
    tl_metrics_single(&text, "tlens_agent_spool_bytes", "What counts towards --spool-max.",
                      (double)state.spool_bytes);
    tl_metrics_single(&text, "tlens_agent_waiting_batches", "Batches not yet acknowledged.",
                      (double)(state.next_place - state.stored_before));
    tl_metrics_single(&text, "tlens_agent_shedding",
                      "1 while raw launches are left out, 2 while launches are dropped.",
                      state.room);
    tl_metrics_single(&text, "tlens_agent_spool_failing", "1 while the disk refuses batches.",
                      state.disk_failing);
    tl_metrics_single(&text, "tlens_agent_set_aside_batches_total",
                      "Batches that were damaged in the spool, or refused.",
                      (double)state.set_aside);
    tl_metrics_single(&text, "tlens_agent_send_failing", "1 if the last try to send failed.",
                      *state.trouble != '\0');
    tl_metrics_single(&text, "tlens_agent_send_failures_total", "Tries to send that failed.",
                      (double)state.failures);
    tl_metrics_send(request, text);
}
