/* Builds a traced job's environment by changing this process's own, which children inherit. */
#include "cli/injection.h"

#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/identity.h"
#include "agent/listener.h"
#include "base/log.h"
#include "base/paths.h"
#include "base/text.h"
#include "capture/policy/budget.h"
#include "capture/policy/tools.h"
#include "cli/python.h"

#define NODE_AGENT "/run/tlens/agent.sock" /* As in the systemd unit. */

const char *const TL_INJECTION_VARIABLES[] = {"TLENS_AGENT",
                                              "TLENS_CAPTURE",
                                              TL_INJECTION,
                                              "NVTX_INJECTION64_PATH",
                                              "NCCL_PROFILER_PLUGIN",
                                              "PYTHONPATH",
                                              "TLENS_JOB",
                                              "TLENS_RUN",
                                              "TLENS_LABELS",
                                              "TLENS_TEAM",
                                              "TLENS_BUDGET",
                                              "TLENS_KEEP_INTEGERS",
                                              "TLENS_NO_OPERATORS",
                                              "TLENS_NO_HOST_SAMPLES",
                                              "TLENS_WITHHOLD_SOURCE",
                                              NULL};

const struct tl_option *tl_injection_options(struct tl_injection *injection)
{
    injection->options[0] = (struct tl_option){.name = "agent",
                                               .argument = "SOCKET",
                                               .help = "use this agent, not the embedded one",
                                               .variable = "TLENS_AGENT",
                                               .text = &injection->agent};
    injection->options[1] =
        (struct tl_option){.name = "budget",
                           .argument = "PERCENT",
                           .help = "the overhead allowed; past it, time in bursts (1)",
                           .variable = "TLENS_BUDGET",
                           .text = &injection->budget};
    injection->options[2] = (struct tl_option){.name = "every-launch",
                                               .argument = NULL,
                                               .help = "never sample, whatever it costs",
                                               .flag = &injection->every_launch};
    injection->options[3] =
        (struct tl_option){.name = "keep-integers",
                           .argument = NULL,
                           .help = "record integer tensors for `tlens repro`; waits for the GPU",
                           .variable = "TLENS_KEEP_INTEGERS",
                           .flag = &injection->keep_integers};
    injection->options[4] = (struct tl_option){.name = "no-operators",
                                               .argument = NULL,
                                               .help = "never trace PyTorch's or JAX's operators",
                                               .variable = "TLENS_NO_OPERATORS",
                                               .flag = &injection->no_operators};
    injection->options[5] =
        (struct tl_option){.name = "no-host-samples",
                           .argument = NULL,
                           .help = "never sample the job's Python stacks and counters",
                           .variable = "TLENS_NO_HOST_SAMPLES",
                           .flag = &injection->no_host_samples};
    return injection->options;
}

enum tl_status tl_injection_export_options(const struct tl_injection *injection,
                                           struct tl_name_options *names, struct tl_arena *arena,
                                           struct tl_err *err)
{
    if (injection->budget != NULL && !tl_budget_parse(injection->budget, &(double){0}))
        return tl_err_set(err, TL_INVALID,
                          "--budget (TLENS_BUDGET): '%s' is not a percentage from 0.2 to 100",
                          injection->budget);
    enum tl_status rc = tl_name_options_resolve(names, arena, err);
    if (rc != TL_OK)
        return rc;
    if (injection->every_launch || injection->budget != NULL)
        setenv("TLENS_BUDGET", injection->every_launch ? "100" : injection->budget, true);
    if (injection->keep_integers)
        setenv("TLENS_KEEP_INTEGERS", "1", true);
    if (injection->no_operators)
        setenv("TLENS_NO_OPERATORS", "1", true);
    if (injection->no_host_samples)
        setenv("TLENS_NO_HOST_SAMPLES", "1", true);
    if (names->job != NULL)
        setenv("TLENS_JOB", names->job, true);
    if (names->run != NULL)
        setenv("TLENS_RUN", names->run, true);
    if (names->labels.count > 0)
        setenv("TLENS_LABELS", tl_labels_list(arena, &names->labels), true);
    return TL_OK;
}

const tl_source *tl_injection_identify(struct tl_arena *arena, struct tl_strings command,
                                       struct tl_hello *hello)
{
    tl_hello_init(hello);
    const struct passwd *user = getenv("USER") == NULL ? getpwuid(getuid()) : NULL;
    if (user != NULL)
        tl_hello_add(hello, "USER", user->pw_name);
    struct tl_process process =
        tl_process_read(arena, hello->head, hello->strings, hello->size_bytes);
    process.command = command;
    struct tl_identity identity = tl_identify(arena, &process);
    const char *given = tl_fact(&process, "TLENS_RUN");
    if (*given == '\0' || strcmp(given, tl_fact(&process, "TLENS_DEFAULT_RUN")) == 0)
        setenv("TLENS_DEFAULT_RUN", identity.source->run, true);
    setenv("TLENS_JOB", identity.source->job, true);
    setenv("TLENS_RUN", identity.source->run, true);
    if (identity.ranks_will_split)
        tl_log("this job seems to have ranks that start elsewhere, and each would make its own "
               "run; give them all one --run or TLENS_RUN");
    return identity.source;
}

enum tl_status tl_injection_library(struct tl_arena *arena, const char **path, struct tl_err *err)
{
    return tl_paths_installed(arena, "../lib/tlens/libtlens_capture.so", path, err);
}

/* The command line is checked too, because Nsight Compute refuses to start if the injection
 * variable is set. */
const char *tl_injection_other_tool(struct tl_arena *arena, struct tl_strings command)
{
    const char *named = getenv(TL_INJECTION);
    if (tl_tool_around() != NULL)
        return tl_tool_around();
    if (named != NULL && *named != '\0' && !strstr(named, "libtlens_capture.so"))
        return tl_arena_printf(arena, TL_INJECTION " names another tool, %s", named);
    for (size_t i = 0; i < command.count; i++) {
        const char *word = tl_text_file_name(command.items[i]);
        if (tl_text_among(word, " ncu nsys compute-sanitizer cuda-gdb "))
            return tl_arena_printf(arena, "the job runs under %s", word);
        if (tl_text_starts(word, "python"))
            break;
    }
    return NULL;
}

static bool node_agent_sends_to(const char *server)
{
    char collector[PATH_MAX] = "";
    return readlink(NODE_AGENT TL_COLLECTOR_LINK_SUFFIX, collector, sizeof collector - 1) > 0 &&
           strcmp(collector, server) == 0;
}

/* Slurm kills an embedded agent with its step, so the node's agent is the better one. */
const char *tl_injection_node_agent(const struct tl_target *target)
{
    bool wants_another =
        target->data != NULL || (target->server != NULL && !node_agent_sends_to(target->server));
    return getenv("SLURM_JOB_ID") != NULL && !wants_another && access(NODE_AGENT, W_OK) == 0
               ? NODE_AGENT
               : NULL;
}

static bool is_ours(const char *variable)
{
    const char *value = getenv(variable);
    return value != NULL && tl_text_ends(value, "libtlens_capture.so");
}

void tl_injection_remove(void)
{
    static const char *const NAMES[] = {TL_INJECTION, "NVTX_INJECTION64_PATH",
                                        "NCCL_PROFILER_PLUGIN", "TLENS_CAPTURE"};
    for (size_t i = 0; i < TL_COUNT(NAMES); i++)
        if (is_ours(NAMES[i]))
            unsetenv(NAMES[i]);
}

enum tl_status tl_injection_export(struct tl_injection *injection, struct tl_target *target,
                                   struct tl_arena *arena, struct tl_err *err)
{
    const char *library;
    char real[PATH_MAX];
    if (injection->agent == NULL)
        injection->agent = tl_injection_node_agent(target);
    injection->agent_is_embedded = injection->agent == NULL;
    enum tl_status rc = tl_injection_library(arena, &library, err);
    if (rc == TL_OK)
        rc = tl_python_export_hooks(arena, err);
    if (rc == TL_OK)
        rc = injection->agent_is_embedded ? tl_target_resolve(target, arena, true, err)
                                          : tl_target_export_team(target, err);
    if (rc != TL_OK)
        return rc;
    if (injection->agent_is_embedded)
        injection->agent = target->agent_socket;
    else if (realpath(injection->agent, real) != NULL) /* Made absolute, as the job may chdir. */
        injection->agent = tl_arena_strdup(arena, real);

    injection->other_tool = tl_injection_other_tool(arena, injection->command);
    if (injection->other_tool == NULL) {
        setenv(TL_INJECTION, library, true);
        setenv("NVTX_INJECTION64_PATH", library, false);
        setenv("NCCL_PROFILER_PLUGIN", library, is_ours("NCCL_PROFILER_PLUGIN"));
    }
    setenv("TLENS_CAPTURE", library, true);
    setenv("TLENS_AGENT", injection->agent, true);
    return TL_OK;
}
