/* capture/ipc/frame.h: the protocol on the agent's Unix socket, as plain structs.
 *
 * Both ends are on one machine, so numbers are in its byte order. A frame is a tl_frame and then
 * `size_bytes` of payload. A reader skips types that it does not know, and hangs up on a version
 * that it does not know. Nothing is acknowledged: the running counts let the collector work out how
 * many launches a killed agent lost.
 *
 * Threading: there are only types here. */
#ifndef TL_CAPTURE_IPC_FRAME_H
#define TL_CAPTURE_IPC_FRAME_H
#include <stdint.h>

enum {
    TL_FRAME_MAGIC = 0x736e6c74, /* "tlns" */
    TL_FRAME_VERSION = 1,
    TL_FRAME_BYTES_MAX = 1 << 20,
    TL_FRAME_CODES_MAX = 32 << 10,
    TL_FRAME_GPUS_MAX = 64,
    TL_FRAME_SCOPES_MAX = 8 << 10,
    TL_FRAME_SCOPE_DEPTH_MAX = 16,
    TL_FRAME_COLLECTIVES_MAX = 4 << 10,
    TL_FRAME_GROUPS_MAX = 256,
    TL_FRAME_CALLS_MAX = 1 << 10,
    TL_FRAME_FACTS_BYTES_MAX = 8 << 10,
    TL_FRAME_REPORT_BYTES_MAX = 64 << 20,
};

enum tl_frame_type {
    /* From a source. Each connection starts with HELLO, and repeats its dictionaries. */
    TL_FRAME_HELLO = 1, /* tl_frame_hello, then "NAME=value" strings, each with its NUL. */
    TL_FRAME_GPU,       /* tl_frame_gpu */
    TL_FRAME_CODE,      /* tl_frame_code, then its name. Codes are numbered from 0 as they come. */
    TL_FRAME_LAUNCHES,  /* Any number of tl_frame_launch. */
    TL_FRAME_GAP,       /* tl_frame_gap, then the reason in words. */
    TL_FRAME_BYE,       /* Nothing, or one byte: the status that the process exits with. */
    TL_FRAME_SCOPE, /* tl_frame_scope, then its name. Scopes are numbered from 1 as they come. */
    TL_FRAME_FACTS, /* Strings as in HELLO, found out later. A name's last value holds. */
    TL_FRAME_REPORT_PART,    /* A leading part of a report that is too large for one frame. */
    TL_FRAME_REPORT,         /* The last or only part of a report; see trace/hook_report.h. */
    TL_FRAME_BURST_SAMPLE,   /* tl_frame_burst_sample */
    TL_FRAME_EXTRAPOLATED,   /* tl_frame_extrapolated */
    TL_FRAME_STEPS,          /* tl_frame_steps */
    TL_FRAME_PROGRESS,       /* tl_frame_progress */
    TL_FRAME_SLOWED,         /* tl_frame_slowed */
    TL_FRAME_OPERATOR,       /* tl_frame_operator, then three strings, each with its NUL. */
    TL_FRAME_OPERATOR_TRACE, /* tl_frame_operator_trace, after all of that trace's operators. */

    TL_FRAME_COLLECTIVE = 30, /* tl_frame_collective. They are numbered from 1 as they come. */
    TL_FRAME_GROUPS,          /* tl_frame_groups, then what that counts. It precedes a PROGRESS. */

    TL_FRAME_HOST = 36, /* tl_frame_host, then samples; see host_frame.h. */
    TL_FRAME_STACK,     /* One sample, of the stack as it is now. It precedes a PROGRESS. */

    TL_FRAME_FOUND_STEPS = 45, /* tl_frame_steps, of a job that does not call tlens.step(). */

    /* From the agent to a source, with no payload. */
    TL_FRAME_PAUSE = 50,
    TL_FRAME_RESUME,
    /* Asks for a burst. A source of an earlier release cannot skip a payload, so `seen` holds the
     * request's id, and `dropped` its number of steps. */
    TL_FRAME_BURST,

    /* Between `tlens run` and the agent. */
    TL_FRAME_WATCH = 100, /* A run's name: count its sources from now on. */
    TL_FRAME_DRAIN,       /* Asks for DRAINED once all that has come is stored, or is held up. */
    /* tl_frame_drained, then why batches are waiting or else why some were quarantined. */
    TL_FRAME_DRAINED,
    TL_FRAME_STOPPING, /* The agent was told to stop, so do not start another. */
};

struct tl_frame {
    uint32_t magic;
    uint16_t version, type;
    uint64_t size_bytes;
    /* Running counts since the source began, as of the end of this frame. `seen` is the launches
     * that it has sent or dropped, and `dropped` is those that it has dropped. */
    uint64_t seen, dropped;
};

struct tl_frame_hello {
    uint8_t source[16];
    uint64_t started_ns;
};

/* The environment variables that a HELLO passes on. No others leave the process, apart from those
 * of tl_hello_add_settings. */
#define TL_HELLO_VARIABLES \
    "TLENS_JOB", "TLENS_RUN", "TLENS_LABELS", "TLENS_HOST", "TLENS_TEAM", "TLENS_WITHHOLD_SOURCE", \
        "RANK", "WORLD_SIZE", "TORCHELASTIC_RUN_ID", "OMPI_COMM_WORLD_RANK", \
        "OMPI_COMM_WORLD_SIZE", "SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_JOB_NAME", \
        "SLURM_JOB_USER", "SLURM_JOB_START_TIME", "SLURM_RESTART_COUNT", "SLURM_STEP_ID", \
        "SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_PTY_PORT", "SLURMD_NODENAME", \
        "KUBERNETES_SERVICE_HOST", "CONTROLLER_UID", "JOB_UID", "JOB_NAME", \
        "JOB_COMPLETION_INDEX", "POD_NAME", "POD_NAMESPACE", "NODE_NAME", "USER", "LOGNAME", \
        "PMI_RANK", "PMI_SIZE", "PMIX_RANK", "PMIX_NAMESPACE", "SLURM_JOB_ACCOUNT", \
        "SLURM_JOB_PARTITION", "SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID", "GROUP_WORLD_SIZE", \
        "PET_NODE_RANK", "TORCHELASTIC_RESTART_COUNT", "TORCHELASTIC_ERROR_FILE", \
        "TLENS_ELASTIC_ROUND", "TLENS_DEFAULT_RUN", "TLENS_POD", "TLENS_POD_JOB", "TLENS_POD_RUN", \
        "TLENS_POD_RUN_UID", "TLENS_PYTHON_COMMAND"

/* A HELLO's other strings. The command's arguments only serve to name the job, and are not
 * stored. */
#define TL_HELLO_HOST "process.host"
#define TL_HELLO_PID "process.pid"
#define TL_HELLO_UID "process.uid"
#define TL_HELLO_ARGUMENT "process.argument"

/* Prefixes of names in HELLO or FACTS. */
#define TL_FACT_VERSION "version."
#define TL_FACT_SETTING "setting."
#define TL_FACT_CUDA TL_FACT_VERSION "cuda_driver" /* Sent only by a process that starts CUDA. */
/* From the hooks, once the job has made PyTorch's default process group: "RANK/WORLD_SIZE". */
#define TL_FACT_GROUP "group.place"

struct tl_frame_gpu {
    uint32_t index;
    char model[128], uuid[44];
};

/* As Code.Kind in trace.proto. */
enum tl_frame_kind { TL_FRAME_KERNEL, TL_FRAME_COPY, TL_FRAME_MEMSET };

struct tl_frame_code {
    uint32_t kind, registers, shared_bytes;
    uint32_t collective; /* Its number, which goes into its launches' tags; or 0. */
    uint64_t triton_hash;
    uint64_t arguments; /* The key of the arguments, which goes into its launches' tags. */
};

struct tl_frame_work {
    uint64_t flops, flop_bits, bytes;
};

struct tl_frame_scope {
    uint64_t parent; /* 0 for none. */
    struct tl_frame_work work;
};

/* As Tag in trace.proto. */
struct tl_frame_tag {
    uint16_t scope;
    uint8_t opens, trial;
};

struct tl_frame_launch {
    uint64_t start_ns, end_ns; /* As the GPU reported them, or 0 if it could not. */
    uint64_t bytes;
    uint32_t grid[3], block[3];
    uint32_t code, stream, gpu;
    struct tl_frame_tag tag;
};

/* As Gap.Reason in trace.proto. How many launches such a gap holds is not known. */
enum tl_frame_reason { TL_FRAME_NOT_CAPTURED = 1, TL_FRAME_CAPTURE_FULL = 2, TL_FRAME_FAULT = 8 };

struct tl_frame_gap {
    uint64_t reason, start_ns, end_ns;
};

/* Which launches are timed only in bursts. */
enum tl_frame_sampled { TL_FRAME_NOTHING_SAMPLED, TL_FRAME_MEMSETS_SAMPLED, TL_FRAME_ALL_SAMPLED };

/* A burst begins. Until the next one, estimates are made from its launches of the `sampled` kind.
 * With TL_FRAME_NOTHING_SAMPLED, sampling ends. */
struct tl_frame_burst_sample {
    uint64_t sampled;
};

/* An untimed interval after a burst, in which the job did `multiple` times the burst's work. */
struct tl_frame_extrapolated {
    uint64_t start_ns, end_ns;
    double multiple;
};

/* The steps since the last such frame, and how long they took. */
struct tl_frame_steps {
    uint64_t at_ns, steps, total_ns;
    uint64_t work; /* As stated, or else tokens. An earlier release's frame lacks this field. */
};

/* Tracing operators slowed the job in this time. It is sent as the time begins, with no end, and
 * again as it ends. */
struct tl_frame_slowed {
    uint64_t start_ns, end_ns;
};

/* As Operator.Phase in build.proto. */
enum tl_frame_phase { TL_FRAME_FORWARD, TL_FRAME_BACKWARD, TL_FRAME_RECOMPUTE };

/* The launches of one code that one operator made in a trace. Its strings are:
 *     the operator    its name, a tab and its inputs' sizes, as in "aten::mm\t[[8, 4], [4, 2]]"; or
 *                     the name of XLA's range; or "" for launches outside any operator
 *     its caller      the name of the outermost operator or autograd node around it
 *     its call site   an Operator of build.proto in JSON, with the fields that the hooks know; or
 *                     XLA's source lines */
struct tl_frame_operator {
    uint64_t calls; /* Each is counted with the code of its first kernel. */
    uint64_t launches, total_ns;
    uint32_t code, phase;
};

struct tl_frame_operator_trace {
    uint64_t start_ns, end_ns;
    uint64_t is_cut; /* Some operators did not fit. */
};

/* As Progress.Timing in trace.proto. */
enum tl_frame_timing {
    TL_FRAME_EVERY_LAUNCH,
    TL_FRAME_EVERY_KERNEL,
    TL_FRAME_IN_BURSTS,
    TL_FRAME_PAUSED,
    TL_FRAME_STAYING_OUT,
};

/* As Progress.Change in trace.proto. There has been none if `timed_ns` is 0. */
struct tl_frame_change {
    uint64_t base_since_ns, began_ns, timed_ns;
    uint64_t is_build;
};

/* As Progress in trace.proto. Kernels are given by their codes' numbers. */
struct tl_frame_progress {
    uint64_t at_ns, stopped_ns, finished_ns, unfinished, interval_ns;
    double cost;
    uint32_t finished;             /* Valid unless finished_ns is 0. */
    uint32_t running, last_queued; /* Valid unless unfinished is 0. */
    uint16_t timing, attached;
    /* An earlier release's frame ends here. */
    struct tl_frame_change change;
    uint64_t burst_done;
};

/* What NCCL does in a call. */
enum tl_frame_operation {
    TL_FRAME_NO_OPERATION,
    TL_FRAME_ALL_REDUCE,
    TL_FRAME_ALL_GATHER,
    TL_FRAME_REDUCE_SCATTER,
    TL_FRAME_BROADCAST,
    TL_FRAME_REDUCE,
    TL_FRAME_ALL_TO_ALL,
    TL_FRAME_SEND,
    TL_FRAME_RECEIVE,
    TL_FRAME_TRANSFERS, /* Sends and receives whose peers are not given. */
    TL_FRAME_OPERATIONS
};

/* As Tag.Collective in trace.proto. A text that fills its field has no NUL. */
struct tl_frame_collective {
    uint64_t communicator, bytes;
    uint32_t operation, group_size;
    uint32_t from, to; /* For a send or a receive. */
    char dtype[16], algorithm[16], protocol[8];
};

enum tl_frame_groups_flag {
    TL_FRAME_CALLS_KNOWN = 1, /* As Progress.calls_known in trace.proto. */
    TL_FRAME_GROUPS_LEFT_OUT = 2,
    TL_FRAME_SIZES_ROUNDED = 4,
    TL_FRAME_COLLECTIVES_LEFT_OUT = 8,
};

struct tl_frame_groups {
    uint32_t flags, groups, calls;
    uint32_t hashes; /* A uint32_t for each of the latest calls, as model/call_pattern.h has it. */
};

/* As Communicator in trace.proto. */
struct tl_frame_group {
    uint64_t id, collectives, transfers, bytes, finished;
    uint32_t size, index;
    char name[48];
};

/* As RankState.Call in build.proto. */
struct tl_frame_call {
    uint64_t sequence, order, elements, entered_ns;
    uint32_t peer;  /* For a send or a receive: its index in the group. */
    uint16_t group; /* Its place in this frame. */
    uint8_t operation;
    uint8_t stage; /* An enum tl_frame_stage. */
    char dtype[16];
};

/* How far the GPU has come with a call. */
enum tl_frame_stage { TL_FRAME_QUEUED, TL_FRAME_STARTED, TL_FRAME_FINISHED };

struct tl_frame_drained {
    uint64_t cuda_starts, launches; /* Of the watched run. */
    uint64_t batches_waiting;
};

#endif
