/* `tlens run`: runs a command with the capture library injected, and keeps the embedded daemons
 * alive meanwhile.
 *
 * Once the options are valid, no failure in tlens keeps the command from running or changes its
 * exit status. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/ipc/hello.h"
#include "cli/agent_client.h"
#include "cli/child.h"
#include "cli/commands/commands.h"
#include "cli/injection.h"
#include "cli/python.h"
#include "cli/remote.h"
#include "cli/view/notes.h"
#include "cli/view/units.h"

#define SUPERVISE_INTERVAL_NS (2 * TL_SECOND)

enum { EXIT_CANNOT_RUN = 126, EXIT_NO_SUCH_COMMAND = 127 };

struct launcher {
    struct tl_arena *arena;
    struct tl_target target;
    struct tl_name_options names;
    struct tl_strings command;
    struct tl_injection injection;

    struct tl_hello hello; /* The hello frame that the job would send. */
    const tl_source *source;
    struct tl_agent_client agent;
    bool always_connected; /* If false, the agent's counts for this run may be incomplete. */

    struct tl_err start_error; /* From reaching the daemons; empty if the last try succeeded. */
};

/* Connects to the agent unless connected, starting it first if it is embedded. */
static void connect_to_agent(struct launcher *l)
{
    *l->start_error.msg = '\0';
    tl_agent_client_poll(&l->agent);
    l->always_connected &= l->agent.wire.connected;
    if (l->injection.agent_is_embedded && !l->agent.wire.connected)
        tl_embedded_start(&l->target, TL_EMBEDDED_AGENT, &l->start_error);
    if (!tl_agent_client_connect(&l->agent, l->injection.agent, l->source->run) &&
        *l->start_error.msg == '\0')
        tl_err_set(&l->start_error, TL_UNAVAILABLE,
                   "no agent answers at %s; start tlens-agent, or correct TLENS_AGENT",
                   l->injection.agent);
}

/* Reconnects to the agent, and restarts any embedded daemon that has died. */
static void supervise_daemons(struct launcher *l)
{
    connect_to_agent(l);
    if (l->injection.agent_is_embedded && l->agent.wire.connected)
        tl_embedded_start(&l->target, TL_EMBEDDED_COLLECTOR, &l->start_error);
}

static const char *why_nothing_was_timed(const struct launcher *l)
{
    if (l->injection.other_tool != NULL)
        return l->injection.other_tool;
    if (dlopen("libcuda.so.1", RTLD_LAZY) == NULL)
        return "this machine has no NVIDIA driver, so no GPU that tlens can time";
    return "the command did not start CUDA on any GPU";
}

/* No process connected to the agent, so this poses as a source with one gap. The run is then stored
 * along with the reason why it is empty. */
static void record_gap(struct launcher *l, const char *why)
{
    struct tl_wire wire = {.give_up_ns = tl_clock_steady_ns() + TL_SECOND};
    struct tl_frame_gap gap = {.reason = TL_FRAME_NOT_CAPTURED,
                               .start_ns = l->hello.head.started_ns,
                               .end_ns = tl_clock_wall_ns()};
    tl_hello_init(&l->hello);
    l->hello.head.started_ns = gap.start_ns;
    if (tl_wire_connect(&wire, l->injection.agent) &&
        tl_wire_send(&wire, TL_FRAME_HELLO, &l->hello.head, sizeof l->hello.head, l->hello.strings,
                     l->hello.size_bytes) &&
        tl_wire_send(&wire, TL_FRAME_GAP, &gap, sizeof gap, why, strlen(why)))
        tl_wire_send(&wire, TL_FRAME_BYE, NULL, 0, NULL, 0);
    tl_wire_close(&wire);
    tl_agent_client_drain(&l->agent);
}

/* Only for a job that is run by hand. In a cluster, every rank would ask at once. */
static void print_top_waste(struct launcher *l)
{
    struct tl_err err;
    tl_why_request request = TL_PB(WHY_REQUEST__INIT);
    tl_why_response *why;
    request.filter = TL_NEW(l->arena, filter);
    request.filter->run = l->source->run;
    if (l->injection.agent_is_embedded && l->source->rank == 0 &&
        tl_remote_call_once(&l->target, TL_METHOD_WHY, &request, TL_TYPE(why_response), l->arena,
                            &why, &err) == TL_OK &&
        why->n_causes > 0)
        tl_note("tlens: %s `tlens why %s` says what to try.", why->causes[0]->text, l->source->run);
}

/* After the job ends, waits for its data to reach the collector and says what became of it. */
static void drain_and_report(struct launcher *l)
{
    const struct tl_agent_client *agent = &l->agent;
    const char *run = l->source->run;
    supervise_daemons(l);
    if (!agent->wire.connected) {
        tl_log("run %s was not stored: %s", run, l->start_error.msg);
    } else if (!tl_agent_client_drain(&l->agent)) {
        tl_log("run %s is not stored yet; the agent will go on trying", run);
    } else if (agent->counts.cuda_starts == 0 && l->always_connected) {
        const char *why = why_nothing_was_timed(l);
        tl_log("nothing was timed: %s", why);
        record_gap(l, why);
        if (*agent->last_error.msg != '\0')
            tl_log("run %s is not stored: %s", run, agent->last_error.msg);
    } else if (agent->counts.batches_waiting > 0) {
        tl_log("run %s waits in the agent's spool: %s", run,
               *l->start_error.msg != '\0' ? l->start_error.msg : agent->last_error.msg);
    } else if (*agent->last_error.msg != '\0') {
        tl_log("run %s may lack batches, as the agent has set some aside: %s", run,
               agent->last_error.msg);
    } else if (agent->counts.launches > 0) {
        tl_log("stored run %s; see `tlens query --run %s`", run, run);
        print_top_waste(l);
    }
}

static int launch(struct launcher *l)
{
    struct tl_err err;
    l->source = tl_injection_identify(l->arena, l->command, &l->hello);
    l->injection.command = l->command;
    bool prepared = tl_injection_export(&l->injection, &l->target, l->arena, &err) == TL_OK;
    if (prepared)
        connect_to_agent(l);
    else
        tl_log("nothing will be timed: %s", err.msg);
    l->always_connected = l->agent.wire.connected;

    struct tl_child child;
    TL_ARENA_PUSH(l->arena, l->command.items, l->command.count, NULL);
    enum tl_status rc = tl_child_start(&child, l->command.items, &err);
    if (rc != TL_OK) {
        tl_log("cannot run %s", err.msg);
        tl_agent_client_close(&l->agent);
        return rc == TL_NOT_FOUND ? EXIT_NO_SUCH_COMMAND : EXIT_CANNOT_RUN;
    }
    for (uint64_t wait_ns = 0; !tl_child_wait(&child, wait_ns); wait_ns = SUPERVISE_INTERVAL_NS) {
        tl_agent_client_poll(&l->agent);
        if (prepared && !(l->injection.agent_is_embedded && l->agent.agent_was_stopped))
            supervise_daemons(l);
    }
    if (prepared)
        drain_and_report(l);
    tl_agent_client_close(&l->agent);
    return tl_child_mirror_end(&child);
}

/* Becomes the command. The hooks stay on the path, switched off, so that `import tlens` works. */
static int launch_untraced(struct launcher *l)
{
    tl_injection_remove();
    tl_python_export_hooks(l->arena, &(struct tl_err){0});
    TL_ARENA_PUSH(l->arena, l->command.items, l->command.count, NULL);
    execvp(l->command.items[0], l->command.items);
    int code = errno;
    tl_log("cannot run %s: %s", l->command.items[0], strerror(code));
    return code == ENOENT ? EXIT_NO_SUCH_COMMAND : EXIT_CANNOT_RUN;
}

int tl_command_run(char **args, struct tl_arena *arena)
{
    struct launcher *l = tl_arena_alloc(arena, sizeof *l);
    l->arena = arena;
    const struct tl_options options = {
        .program = "tlens run",
        .usage = "[OPTIONS] -- COMMAND...",
        .about = "Runs a command, times its processes' kernels, copies and memsets, "
                 "and exits as it does.",
        .tables = {tl_name_options(&l->names), tl_injection_options(&l->injection),
                   tl_target_options(&l->target)},
        .operands = &l->command,
        .operands_end_options = true,
    };
    int exit_code;
    if (!tl_options_parse(&options, args, arena, &exit_code))
        return exit_code;
    struct tl_err err;
    if (l->command.count == 0)
        tl_err_set(&err, TL_INVALID, "name a command, as in `tlens run -- python train.py`");
    if (l->command.count == 0 ||
        tl_injection_export_options(&l->injection, &l->names, arena, &err) != TL_OK)
        return tl_command_fail(&err);
    return tl_tracing_is_off() ? launch_untraced(l) : launch(l);
}
