/* proto/messages.h: short names for the messages that protobuf-c generates from proto/tlens/v1, and
 * helpers that keep messages in arenas.
 *
 * Ownership: whatever is made with an arena lives until that arena is freed. Never pass such a
 * message to protobuf-c's own free function.
 * Threading: any thread, with one caller at a time for each arena. */
#ifndef TL_PROTO_MESSAGES_H
#define TL_PROTO_MESSAGES_H
#include "base/arena.h"
#include "base/buf.h"
#include "tlens/v1/admin.pb-c.h"
#include "tlens/v1/alerts.pb-c.h"
#include "tlens/v1/cluster.pb-c.h"
#include "tlens/v1/export.pb-c.h"
#include "tlens/v1/findings.pb-c.h"
#include "tlens/v1/fleet.pb-c.h"
#include "tlens/v1/ingest.pb-c.h"
#include "tlens/v1/inspect.pb-c.h"
#include "tlens/v1/judge.pb-c.h"
#include "tlens/v1/page.pb-c.h"
#include "tlens/v1/query.pb-c.h"
#include "tlens/v1/teams.pb-c.h"
#include "tlens/v1/trace.pb-c.h"

enum {
    TL_BATCH_FORMAT = 1,
    TL_BATCH_BYTES_MAX = 900 * 1000,
    TL_NAME_BYTES_MAX = 32 << 10, /* A kernel's name. Longer ones are cut at capture or import. */
    TL_RUN_BYTES_MAX = 128,
    TL_ATTRIBUTE_BYTES_MAX = 256, /* A job's or host's name, or a label's key or value. */
    TL_LABELS_MAX = 128,
    TL_EVENT_BYTES_MAX = 256 << 10,
    TL_SCOPES_MAX = 16, /* The depth to which scopes nest. */
};

#define TL_METHOD_SEND "/tlens.v1.Ingest/Send"
#define TL_METHOD_PAUSE "/tlens.v1.Ingest/Pause"
#define TL_METHOD_BURST "/tlens.v1.Ingest/Burst"
#define TL_METHOD_RUNS "/tlens.v1.Query/Runs"
#define TL_METHOD_KERNELS "/tlens.v1.Query/Kernels"
#define TL_METHOD_LAUNCHES "/tlens.v1.Query/Launches"
#define TL_METHOD_SHOW "/tlens.v1.Inspect/Show"
#define TL_METHOD_COMPILES "/tlens.v1.Inspect/Compiles"
#define TL_METHOD_TREE "/tlens.v1.Inspect/Tree"
#define TL_METHOD_STAGE "/tlens.v1.Inspect/Stage"
#define TL_METHOD_COMPARE "/tlens.v1.Inspect/Compare"
#define TL_METHOD_ARCHIVE "/tlens.v1.Inspect/Archive"
#define TL_METHOD_TABLES "/tlens.v1.Export/Tables"
#define TL_METHOD_STEPS "/tlens.v1.Export/Steps"
#define TL_METHOD_RATES "/tlens.v1.Export/Rates"
#define TL_METHOD_FINDINGS "/tlens.v1.Findings/List"
#define TL_METHOD_MUTE "/tlens.v1.Findings/SetMute"
#define TL_METHOD_ACCESSES "/tlens.v1.Findings/Accesses"
#define TL_METHOD_BACKUP "/tlens.v1.Admin/Backup"
#define TL_METHOD_VERIFY "/tlens.v1.Admin/Verify"
#define TL_METHOD_PIN "/tlens.v1.Admin/Pin"
#define TL_METHOD_DELETE "/tlens.v1.Admin/Delete"
#define TL_METHOD_TOKENS "/tlens.v1.Admin/Tokens"
#define TL_METHOD_RESTORE_SHARED "/tlens.v1.Admin/RestoreShared"
#define TL_METHOD_TEAMS "/tlens.v1.Teams/List"
#define TL_METHOD_AUDIT "/tlens.v1.Teams/Audit"
#define TL_METHOD_COLLECTORS "/tlens.v1.Cluster/Collectors"
#define TL_METHOD_OPEN "/tlens.v1.Page/Open"
#define TL_METHOD_JOBS "/tlens.v1.Views/Jobs"
#define TL_METHOD_TREND "/tlens.v1.Views/Trend"
#define TL_METHOD_SEARCH "/tlens.v1.Views/Search"
#define TL_METHOD_HEAT "/tlens.v1.Views/Heat"
#define TL_METHOD_TIMELINE "/tlens.v1.Views/Timeline"
#define TL_METHOD_DIFF "/tlens.v1.Judge/Diff"
#define TL_METHOD_PAIR "/tlens.v1.Judge/Pair"
#define TL_METHOD_COLLECTIVES "/tlens.v1.Judge/Collectives"
#define TL_METHOD_WHY "/tlens.v1.Judge/Why"
#define TL_METHOD_REGRESSIONS "/tlens.v1.Judge/Regressions"
#define TL_METHOD_HOSTS "/tlens.v1.Judge/Hosts"
#define TL_METHOD_STATUS "/tlens.v1.Judge/Status"
#define TL_METHOD_FLEET "/tlens.v1.Fleet/Usage"
#define TL_METHOD_UPGRADE "/tlens.v1.Fleet/Upgrade"
#define TL_METHOD_ALERTS "/tlens.v1.Alerts/Review"
#define TL_METHOD_PEER_READ "/tlens.v1.Peer/Read"
#define TL_METHOD_PEER_ALERTS "/tlens.v1.Peer/Alerts"

#define TL_LABEL_BASELINE "baseline"     /* A run with the value "no" is never used as a base. */
#define TL_SETTING_WORK_UNIT "work_unit" /* As given to tlens.step(). */

typedef Tlens__V1__Access tl_access;
typedef Tlens__V1__AccessTrace tl_access_trace;
typedef Tlens__V1__AccessTrace__Matrix tl_matrix;
typedef Tlens__V1__AccessTrace__Listing tl_trace_listing;
typedef Tlens__V1__Replay__Fault tl_replay_fault;
typedef Tlens__V1__AccessTrace__Operation tl_operation;
typedef Tlens__V1__AccessesRequest tl_accesses_request;
typedef Tlens__V1__AccessesResponse tl_accesses_response;
typedef Tlens__V1__Account tl_account;
typedef Tlens__V1__Cause tl_cause;
typedef Tlens__V1__Cause__Kind tl_cause_kind;
typedef Tlens__V1__CompareRequest tl_compare_request;
typedef Tlens__V1__CompareRequest__Side tl_compare_side;
typedef Tlens__V1__CompareResponse tl_compare_response;
typedef Tlens__V1__CompareResponse__Line tl_compared_line;
typedef Tlens__V1__CompareResponse__Row tl_compared_row;
typedef Tlens__V1__InstructionCount tl_instruction_count;
typedef Tlens__V1__PairRequest tl_pair_request;
typedef Tlens__V1__PairResponse tl_pair_response;
typedef Tlens__V1__Schedule tl_schedule;
typedef Tlens__V1__Schedule__Step tl_schedule_step;
typedef Tlens__V1__ShowResponse__Job tl_kernel_job;
typedef Tlens__V1__StepKind tl_step_kind_diff;
typedef Tlens__V1__DiffResponse__WorkSource tl_work_source;
typedef Tlens__V1__Alert tl_alert;
typedef Tlens__V1__Alert__Change tl_alert_change;
typedef Tlens__V1__Alert__Decision tl_decision;
typedef Tlens__V1__Alert__Kind tl_alert_kind;
typedef Tlens__V1__AlertsRequest tl_alerts_request;
typedef Tlens__V1__AlertsResponse tl_alerts_response;
typedef Tlens__V1__ArchiveRequest tl_archive_request;
typedef Tlens__V1__ArchiveResponse tl_archive_response;
typedef Tlens__V1__Arguments tl_arguments;
typedef Tlens__V1__Arguments__Argument tl_argument;
typedef Tlens__V1__AuditEntry tl_audit_entry;
typedef Tlens__V1__AuditRequest tl_audit_request;
typedef Tlens__V1__AuditResponse tl_audit_response;
typedef Tlens__V1__Autotune tl_autotune;
typedef Tlens__V1__Autotune__Candidate tl_candidate;
typedef Tlens__V1__BackupPart tl_backup_part;
typedef Tlens__V1__BackupRequest tl_backup_request;
typedef Tlens__V1__Batch tl_batch;
typedef Tlens__V1__Blob tl_blob;
typedef Tlens__V1__Build tl_build;
typedef Tlens__V1__Build__Parameter tl_parameter;
typedef Tlens__V1__Build__Stage tl_stage;
typedef Tlens__V1__Check tl_check;
typedef Tlens__V1__Code tl_code;
typedef Tlens__V1__Code__Kind tl_code_kind;
typedef Tlens__V1__Collector tl_collector;
typedef Tlens__V1__Collector__Partition tl_partition_status;
typedef Tlens__V1__CollectorsResponse tl_collectors_response;
typedef Tlens__V1__Compile tl_compile;
typedef Tlens__V1__Compile__Step tl_compile_step;
typedef Tlens__V1__CompilesRequest tl_compiles_request;
typedef Tlens__V1__CompilesResponse tl_compiles_response;
typedef Tlens__V1__CompilesResponse__Item tl_compile_item;
typedef Tlens__V1__CompilesResponse__Repeat tl_repeat;
typedef Tlens__V1__Coverage tl_coverage;
typedef Tlens__V1__Coverage__RunGap tl_run_gap;
typedef Tlens__V1__DiffRequest tl_diff_request;
typedef Tlens__V1__DiffResponse tl_diff_response;
typedef Tlens__V1__Event tl_event;
typedef Tlens__V1__Filter tl_filter;
typedef Tlens__V1__Finding tl_finding;
typedef Tlens__V1__FindingRow tl_finding_row;
typedef Tlens__V1__FindingsRequest tl_findings_request;
typedef Tlens__V1__FindingsResponse tl_findings_response;
typedef Tlens__V1__FleetKernel tl_fleet_kernel;
typedef Tlens__V1__FleetRequest tl_fleet_request;
typedef Tlens__V1__FleetResponse tl_fleet_response;
typedef Tlens__V1__FleetResponse__Upgrade tl_fleet_upgrade;
typedef Tlens__V1__FleetRow tl_fleet_row;
typedef Tlens__V1__FleetWaste tl_fleet_waste;
typedef Tlens__V1__Gap tl_gap;
typedef Tlens__V1__Gap__Reason tl_gap_reason;
typedef Tlens__V1__Gpu tl_gpu;
typedef Tlens__V1__GpuProblem tl_gpu_problem;
typedef Tlens__V1__Hang tl_hang;
typedef Tlens__V1__Hang__Calls tl_hang_calls;
typedef Tlens__V1__Hang__Kind tl_hang_kind;
typedef Tlens__V1__Hang__Wait tl_wait;
typedef Tlens__V1__Health tl_health;
typedef Tlens__V1__Health__Throttle tl_throttle;
typedef Tlens__V1__Health__Xid tl_xid;
typedef Tlens__V1__HeatRequest tl_heat_request;
typedef Tlens__V1__HeatResponse tl_heat_response;
typedef Tlens__V1__HeatResponse__Line tl_heat_line;
typedef Tlens__V1__HostReport tl_host_report;
typedef Tlens__V1__HostsRequest tl_hosts_request;
typedef Tlens__V1__HostsResponse tl_hosts_response;
typedef Tlens__V1__HostsResponse__Gpu tl_gpu_comparison;
typedef Tlens__V1__IdleCause tl_idle_row;
typedef Tlens__V1__IdleStack tl_idle_stack;
typedef Tlens__V1__IdleStack__Cause tl_idle_cause;
typedef Tlens__V1__IdleStacks tl_idle_stacks;
typedef Tlens__V1__JobsRequest tl_jobs_request;
typedef Tlens__V1__JobsResponse tl_jobs_response;
typedef Tlens__V1__JobsResponse__History tl_job_history;
typedef Tlens__V1__JobsResponse__Point tl_job_point;
typedef Tlens__V1__KernelDiff tl_kernel_diff;
typedef Tlens__V1__KernelDiff__Pairing tl_pairing;
typedef Tlens__V1__KernelsRequest tl_kernels_request;
typedef Tlens__V1__KernelsResponse tl_kernels_response;
typedef Tlens__V1__KernelsResponse__LeftOut tl_left_out;
typedef Tlens__V1__Label tl_label;
typedef Tlens__V1__LaunchSummary tl_launch_summary;
typedef Tlens__V1__LaunchSummary__Caller tl_caller;
typedef Tlens__V1__LaunchSummary__Tensor tl_tensor_statistics;
typedef Tlens__V1__LaunchesRequest tl_launches_request;
typedef Tlens__V1__LaunchesResponse tl_launches_response;
typedef Tlens__V1__LaunchesResponse__Part tl_launches_part;
typedef Tlens__V1__Mute tl_mute;
typedef Tlens__V1__MuteRequest tl_mute_request;
typedef Tlens__V1__Occupancy tl_occupancy;
typedef Tlens__V1__OpenResponse tl_open_response;
typedef Tlens__V1__Operator tl_operator;
typedef Tlens__V1__OperatorDiff tl_operator_diff;
typedef Tlens__V1__OperatorDiff__Verdict tl_operator_verdict;
typedef Tlens__V1__OperatorRow tl_operator_row;
typedef Tlens__V1__OperatorTable tl_operator_table;
typedef Tlens__V1__OperatorTrace tl_operator_trace;
typedef Tlens__V1__Operator__Call tl_operator_call;
typedef Tlens__V1__Operator__Kernel tl_operator_kernel;
typedef Tlens__V1__Operator__Phase tl_operator_phase;
typedef Tlens__V1__Origin tl_origin;
typedef Tlens__V1__Pace tl_pace;
typedef Tlens__V1__BurstRequest tl_burst_request;
typedef Tlens__V1__BurstResponse tl_burst_response;
typedef Tlens__V1__Progress__Change tl_progress_change;
typedef Tlens__V1__PauseRequest tl_pause_request;
typedef Tlens__V1__PauseResponse tl_pause_response;
typedef Tlens__V1__ProcessUsage tl_process_usage;
typedef Tlens__V1__Progress tl_source_progress;
typedef Tlens__V1__RankFailure tl_rank_failure;
typedef Tlens__V1__RankState tl_rank_state;
typedef Tlens__V1__RankState__Call tl_rank_call;
typedef Tlens__V1__RankState__Group tl_rank_group;
typedef Tlens__V1__RatesRequest tl_rates_request;
typedef Tlens__V1__RatesResponse tl_rates_response;
typedef Tlens__V1__Regression tl_regression;
typedef Tlens__V1__RegressionsRequest tl_regressions_request;
typedef Tlens__V1__RegressionsResponse tl_regressions_response;
typedef Tlens__V1__RepairReport tl_repair_report;
typedef Tlens__V1__RepairReport__Run tl_repaired_run;
typedef Tlens__V1__Replacement tl_replacement;
typedef Tlens__V1__Replay tl_replay;
typedef Tlens__V1__RestoredShared tl_restored_shared;
typedef Tlens__V1__Roofline tl_roofline;
typedef Tlens__V1__Rights tl_rights;
typedef Tlens__V1__Row tl_row;
typedef Tlens__V1__Row__Link tl_link;
typedef Tlens__V1__Row__Point tl_point;
typedef Tlens__V1__Run tl_run;
typedef Tlens__V1__RunChange tl_run_change;
typedef Tlens__V1__RunRates tl_run_rates;
typedef Tlens__V1__RunRates__Gpu tl_run_gpu;
typedef Tlens__V1__RunStatus tl_run_status;
typedef Tlens__V1__RunsRequest tl_runs_request;
typedef Tlens__V1__RunsResponse tl_runs_response;
typedef Tlens__V1__SearchRequest tl_search_request;
typedef Tlens__V1__SearchResponse tl_search_response;
typedef Tlens__V1__SearchResponse__Hit tl_hit;
typedef Tlens__V1__SendRequest tl_send_request;
typedef Tlens__V1__SendResponse tl_send_response;
typedef Tlens__V1__SharedState tl_shared_state;
typedef Tlens__V1__ShowRequest tl_show_request;
typedef Tlens__V1__ShowResponse tl_show_response;
typedef Tlens__V1__ShowResponse__BuildDetail tl_build_detail;
typedef Tlens__V1__SignIn tl_sign_in;
typedef Tlens__V1__Site tl_site;
typedef Tlens__V1__Source tl_source;
typedef Tlens__V1__SourceStatus tl_source_status;
typedef Tlens__V1__SourceSummary tl_source_summary;
typedef Tlens__V1__Source__End tl_source_end;
typedef Tlens__V1__Source__File tl_source_file;
typedef Tlens__V1__Stack tl_stack;
typedef Tlens__V1__Stack__Frame tl_stack_frame;
typedef Tlens__V1__StageRequest tl_stage_request;
typedef Tlens__V1__StageResponse tl_stage_response;
typedef Tlens__V1__StatusRequest tl_status_request;
typedef Tlens__V1__StatusResponse tl_status_response;
typedef Tlens__V1__Straggler tl_straggler;
typedef Tlens__V1__Straggler__Kind tl_straggler_kind;
typedef Tlens__V1__Stretch tl_launch_chunk;
typedef Tlens__V1__Suggestion tl_suggestion;
typedef Tlens__V1__StepsRequest tl_steps_request;
typedef Tlens__V1__StepsResponse tl_steps_response;
typedef Tlens__V1__StepsResponse__Step tl_found_step;
typedef Tlens__V1__TablesRequest tl_tables_request;
typedef Tlens__V1__TablesResponse tl_tables_response;
typedef Tlens__V1__TablesResponse__Class tl_code_class;
typedef Tlens__V1__TablesResponse__Link tl_build_link;
typedef Tlens__V1__Tag tl_tag;
typedef Tlens__V1__Tag__Collective tl_collective;
typedef Tlens__V1__Tag__Collective__Kind tl_collective_kind;
typedef Tlens__V1__Communicator tl_communicator;
typedef Tlens__V1__GroupCounts tl_group_counts;
typedef Tlens__V1__CollectiveRow tl_collective_row;
typedef Tlens__V1__CollectivesRequest tl_collectives_request;
typedef Tlens__V1__CollectivesResponse tl_collectives_response;
typedef Tlens__V1__RankWaits tl_rank_waits;
typedef Tlens__V1__Tag__Scope tl_scope;
typedef Tlens__V1__Throughput tl_throughput;
typedef Tlens__V1__Team tl_team;
typedef Tlens__V1__TeamsResponse tl_teams_response;
typedef Tlens__V1__TimelineRequest tl_timeline_request;
typedef Tlens__V1__TimelineResponse tl_timeline_response;
typedef Tlens__V1__TimelineResponse__Lane tl_lane;
typedef Tlens__V1__TimelineResponse__Kernel tl_timeline_kernel;
typedef Tlens__V1__Token tl_shared_token;
typedef Tlens__V1__TokensRequest tl_tokens_request;
typedef Tlens__V1__TokensResponse tl_tokens_response;
typedef Tlens__V1__TreeRequest tl_tree_request;
typedef Tlens__V1__TreeResponse tl_tree_response;
typedef Tlens__V1__TreeResponse__Node tl_node;
typedef Tlens__V1__TrendRequest tl_trend_request;
typedef Tlens__V1__TrendResponse tl_trend_response;
typedef Tlens__V1__TrendResponse__Point tl_trend_point;
typedef Tlens__V1__UpgradeRequest tl_upgrade_request;
typedef Tlens__V1__UpgradeResponse tl_upgrade_response;
typedef Tlens__V1__UpgradeResponse__Job tl_upgraded_job;
typedef Tlens__V1__Variation tl_variation;
typedef Tlens__V1__VerifyResponse tl_verify_response;
typedef Tlens__V1__Waste tl_waste;
typedef Tlens__V1__WhyRequest tl_why_request;
typedef Tlens__V1__WhyResponse tl_why_response;
typedef Tlens__V1__Window tl_window;
typedef Tlens__V1__Work tl_work;

/* TL_PB(CODE__KIND__COPY) is an enum's value, and TL_PB(CODE__INIT) an empty message. */
#define TL_PB(name) TLENS__V1__##name
/* `type` is as protobuf-c spells it: code, kernels_request, row__point. */
#define TL_TYPE(type) (&tlens__v1__##type##__descriptor)
#define TL_NEW(arena, type) tl_message_new(arena, TL_TYPE(type))
/* Appends to a repeated field. The field must have been empty when its message was made, so this is
 * not for a field that was unpacked. */
#define TL_APPEND(arena, message, field, item) \
    TL_ARENA_PUSH(arena, (message)->field, (message)->n_##field, item)

__attribute__((returns_nonnull)) void *tl_message_new(struct tl_arena *arena,
                                                      const ProtobufCMessageDescriptor *type);
/* Returns NULL if the bytes are not a message of this type. */
void *tl_message_unpack(struct tl_arena *arena, const ProtobufCMessageDescriptor *type,
                        const void *data, size_t size_bytes);
void tl_message_pack(const void *message, struct tl_buf *out); /* Appends to `out`. */
struct tl_cursor tl_message_bytes(struct tl_arena *arena, const void *message);
void *tl_message_copy(struct tl_arena *arena, const void *message); /* A deep copy. */
uint64_t tl_message_hash(const void *message);                      /* A hash of the packed form. */
/* Whether every string in the message, at any depth, is UTF-8, which other protobuf libraries
 * require. */
bool tl_message_is_utf8(const void *message);

/* Reflection: how many values a message's field holds, and the address of one of them. */
size_t tl_field_count(const void *message, const ProtobufCFieldDescriptor *field);
const void *tl_field_value(const void *message, const ProtobufCFieldDescriptor *field,
                           size_t index);

tl_label *tl_label_new(struct tl_arena *arena, const char *key, const char *value);
const char *tl_label_find(tl_label *const *labels, size_t count, const char *key); /* Or NULL. */
ProtobufCBinaryData tl_bytes_copy(struct tl_arena *arena, const void *data, size_t size_bytes);
bool tl_bytes_equal(ProtobufCBinaryData bytes, const void *data, size_t size_bytes);
bool tl_source_has_rank(const tl_source *source);
const tl_stage *tl_build_stage(const tl_build *build, const char *name); /* Or NULL. */
/* Whether any partition is missing or behind. The second function names them in a sentence, or
 * returns NULL if there are none. Both accept NULL. */
bool tl_coverage_has_missing_partitions(const tl_coverage *coverage);
const char *tl_coverage_missing_partitions(struct tl_arena *arena, const tl_coverage *coverage);
/* Formats ascending numbers as in "partitions 1-3,7". */
const char *tl_partitions_text(struct tl_arena *arena, const uint32_t *rising, size_t count);

/* A run's name must have 1 to TL_RUN_BYTES_MAX letters, digits or characters of "._-". */
enum tl_status tl_run_name_check(const char *name, struct tl_err *err);

#endif
