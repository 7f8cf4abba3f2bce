/* The value of each threshold, and why it is there. docs/judging.md quotes many of them. */
#include "analysis/thresholds.h"

#include <math.h>

#include "base/clock.h"

// clang-format off
const struct tl_fixed_thresholds TL_THRESHOLD = {
    /* Estimating how much work a run did (work_ratio.c, sizes.c). */
    .work = {
        /* Two kernels agree on a ratio of work if their votes are this close. */
        .votes_agree_log = 0.015,
        /* A kernel's mean size has changed if it moved by more than this. */
        .size_moved_log = 0.001,
        /* A kernel whose size held, but whose time moved by more than this, may hide its real size.
         * It gets no vote. */
        .time_moved_log = 0.05,
        /* The total weight of the kernels at a model's two ends, relative to those between them. */
        .ends_weight = 0.8,
        /* A kernel runs a whole number of times as often as those, give or take this. */
        .whole_multiple_error = 0.1,
        /* If over this share of the kernels do not, and none trains, the job serves requests. */
        .uneven_share_min = 0.1,
        /* Mean sizes within this many standard errors differ only by chance. */
        .chance_deviations = 3,
        /* Launch counts this close are equal. Dropped records and the edges of bursts account for
         * this much. */
        .as_often_share = 0.02,
        /* Past its cap on sites, an agent of the first release recorded no sizes. This many
         * launches with a size are a fair sample of the rest. */
        .sized_launches_min = 2000,
        /* A job is ragged if kernels with ever new sizes take this much of its GPU time. One small
         * kernel with sizes of its own, such as a top-k, is not enough. */
        .ragged_share_min = 0.05,
        /* A job that takes at most this many batch sizes in turn still has fixed shapes. */
        .fixed_sizes_max = 8,
    },

    /* Finding steps and their kinds (step_count.c, step_splitter.c, step_kinds.c). */
    .steps = {
        /* Kernels whose launch counts differ by less than this run equally often. */
        .same_count_share = 0.02,
        /* A count is N times the number of passes if it is within N times this share of the
         * passes. */
        .multiple_error_share = 0.005,
        /* At least this share of the kernels must run once a pass. A smaller group may be periodic
         * logging. */
        .once_a_pass_share_min = 0.1,
        /* If kernels that hardly repeat take more of the GPU time than this, the trace is too short
         * to show a loop. */
        .rare_share_max = 0.02,
        /* A loop shows only after this many passes on each GPU. */
        .passes_min = 3,
        /* An optimizer's kernel marks steps only if it ran this often on each GPU. */
        .optimizer_steps_min = 2,
        /* A kernel marks steps only if the numbers of launches between its launches spread by less
         * than this. */
        .regular_spread = 0.1,
        /* The first steps load kernels and allocate memory, and are always left out. */
        .warm_up_steps = 2,
        /* A stall in this first share of the steps is start-up. A later stall counts as the job's
         * own time. */
        .start_up_share = 0.25,
        /* A step has stalled if it takes this many times the usual time for each launch. */
        .stall_ratio = 5,
        /* A step with this many times the usual launches holds another phase, such as an
         * evaluation. */
        .other_phase_ratio = 1.5,
        /* A prefill has grids at least this many times the size of those of a decoding step. */
        .prefill_ratio = 8,
        /* Steps this close in size count as one size, since a few small kernels follow the data in
         * any job. */
        .same_size_log = 0.005,
        /* A kind of step with less of the time than this changes the overall verdict only if it
         * regressed. */
        .kind_share_min = 0.2,
    },

    /* Telling a run's steady parts from the rest (steady_state.c). */
    .phases = {
        /* A part with less than this share of the GPU load of the busiest part is start-up or a
         * pause. */
        .active_share_min = 0.1,
        /* A part always belongs to the usual phase if at most this share of its launches differ
         * from the usual mix. */
        .other_launches_share = 0.02,
        /* A part whose GPUs were busy for less than this share of the median holds a long pause. */
        .busy_share_min = 0.8,
        /* The launches by which a burst differs may be costlier than most. They count this many
         * times. */
        .time_per_other_launch = 2,
        /* With fewer bursts than this, the most unusual one sets the uncertainty, not their
         * standard error. */
        .bursts_to_average = 12,
        /* In a history, a kernel that runs up to this much more or less often in a pass may owe
         * that to another phase. */
        .hidden_phase_log = 0.2,
    },

    /* Estimating what the base would take for a kernel's launches (expected_time.c,
     * duration_stats.c). */
    .kernels = {
        /* Two runs whose sizes are this close ran the same sizes. */
        .same_size_log = 0.01,
        /* Sizes recur if the base had the same grid for this share of the time of the kernels whose
         * grids moved. */
        .recurring_share_min = 0.95,
        /* A kernel's grid shows its size if its grids spread by more than this. A persistent
         * kernel's do not. */
        .grid_spread_min = 0.05,
        /* Tiles mostly change by a power of two, so a change of grid this close to one is rounded
         * to it. */
        .tile_rounding_log = 0.05,
        /* A kernel does the same work on both sides if its launches in a pass are this close in
         * number. */
        .counts_agree_log = 0.1,
        /* The uncertainty added for each e-fold change of size, as caches and waves make the cost
         * of a block vary. */
        .size_shift_sigma = 0.1,
        /* The most points that a kernel's curve has for each doubling of size. */
        .points_per_octave = 4,
        /* A GPU repeats the same work to within this spread. Any more comes from the data. */
        .steady_spread = 0.03,
        /* The mean of such data-dependent times is taken to drift between runs by this share of the
         * extra spread. */
        .drift_per_spread = 0.25,
        /* Fewer than three launches show no spread, so this is assumed. */
        .few_launches_sigma = 0.1,
    },

    /* How much identical runs differ (noise.c). These priors come from identical runs on an H100
     * and an H200. */
    .noise = {
        /* All processes of a run move together by this much. */
        .run_sigma = 0.003,
        /* Each process places its memory differently. */
        .process_sigma = 0.005,
        /* Memory placement and the timer add this to each launch, which matters most to short
         * kernels. */
        .launch_ns = 150,
        /* Now and then an unchanged kernel takes quite another time for the whole life of a
         * process. */
        .kernel_outlier_sigma = 0.012,
        /* The same as a share of all GPU time, since small kernels do so by much more. */
        .kernel_outlier_cost_sigma = 0.0015,
        /* The time of a collective includes the network and the wait for other ranks. */
        .collective_sigma = 0.1,
        /* GPU time varies by this much through which kernels are launched. */
        .launch_mix_sigma = 0.003,
        /* Timing every launch slows a job that is normally sampled. This allows for that between
         * such runs. */
        .timing_cost_sigma = 0.06,
        /* Wall time varies by this much for any reason. */
        .wall_sigma = 0.007,
        /* The idle time between launches follows the speed of the host. */
        .launch_gap_sigma = 0.07,
        /* The most idle time that counts as a gap between launches, for each launch. */
        .launch_gap_max_ns = 20e3,
        /* All idle time varies by this much. */
        .idle_sigma = 0.03,
        /* Idle time may vary by this much until the run's own steps have shown how it varies. */
        .idle_unknown_sigma = 0.25,
        /* The time of copies depends on the bus and on host memory. */
        .copy_sigma = 0.05,
        /* A host that has run for less than this is up to four times as erratic. */
        .host_warm_up_ns = 1e9,
        /* When priors are blended with what was seen, they weigh as much as this many runs. */
        .prior_weight = 4,
    },

    /* Giving a verdict (comparison.c, diff.c, verdict.c). */
    .verdict = {
        /* Two runs with one job name are comparable if they share this much of the kernels, */
        .shared_kernels_min = 0.15,
        /* or this much of the GPU time. */
        .shared_time_min = 0.05,
        /* Runs with different job names must share this much of either, as any two PyTorch jobs
         * share a few kernels. */
        .shared_across_jobs_min = 0.35,
        /* How far the run's sizes may be from those of a ragged base, which has shown how its time
         * follows size. */
        .ragged_size_ratio_max = 2.5,
        /* The same for a base of fixed shapes. Libraries and autotuning may choose quite
         * differently at other sizes. */
        .fixed_size_ratio_max = M_SQRT2,
        /* A change in a kernel is reported only if it costs or saves this share of GPU time. */
        .cost_share_min = 0.001,
        /* A library's matmuls are judged as a class only if they take this share of GPU time. */
        .matmuls_share_min = 0.1,
        /* A kernel whose ratio is further from 1 than this plus the threshold is never called the
         * same. */
        .same_ratio_max = 1.25,
        /* A few very slow launches get a note if they add this share to the wall time. */
        .outliers_share_min = 0.1,
        /* A run whose wall time rose by more than this is never called unchanged, whatever the
         * noise. */
        .unchanged_ratio_max = 1.25,
        /* If GPU time may have risen by more than this ratio, "unchanged" would claim next to
         * nothing. */
        .gpu_bound_max = 1.5,
        /* The same for wall time. */
        .wall_bound_max = 2.5,
        /* A job whose GPU is idle for more than this share of the time may be bound by its host. */
        .host_bound_idle_share = 0.2,
    },

    /* Naming causes (explain.c, cause_rules.c). A limit that only one rule uses is in that rule. */
    .causes = {
        /* A rule's evidence must account for this share of the time that the rule claims. */
        .evidence_share_min = 0.2,
        /* A cause is left out if it costs less than this share of the base's GPU time, */
        .base_share_min = 0.005,
        /* or less than this share of the whole change. */
        .change_share_min = 0.08,
        /* The most idle time that one added launch can explain. */
        .idle_per_launch_ns = 40e3,
    },

    /* Operators (operators/). */
    .operators = {
        /* With more of an operator's time inferred, its shapes say too little of its work. */
        .inferred_share_max = 0.33,
        /* Nor do they if its calls grew or shrank by more than this. */
        .size_ratio_max = 64,
        /* A library's kernels are pooled if more of their time than this is in untraced ones. */
        .unseen_share_max = 0.02,
        /* Operators are compared, and rates given, only if this much of kernel time has one. */
        .attributed_share_min = 0.8,
        /* A rate is given only if the work is known for this much of the time. */
        .work_known_share_min = 0.8,
        /* An operator has changed if that costs this share of the base's GPU time, */
        .cost_share_min = 0.005,
        /* and its time moved by this ratio. A few traced steps tell no finer, */
        .ratio_min = 1.1,
        /* and where sizes vary, those steps may have had unusual ones. */
        .ragged_ratio_min = 1.25,
        /* A cause names a module only if that has this share of the added time. */
        .located_share_min = 0.15,
    },

    /* Causes of idle time (host/). */
    .host = {
        /* With fewer, a cause can be off by a tenth of the time. */
        .samples_min = 100,
        /* If samples found the GPU idle for this much more of the time than it was, they were blind
         * to its work. */
        .unseen_work_share = 0.25,
        /* The longest from a launch's call to its kernel's start, on an idle GPU. */
        .launch_latency_ns = 8000,
        /* A cause has grown only by this many standard errors. */
        .errors_min = 2.5,
    },

    /* What one run loses (why.c, waste_*.c). */
    .waste = {
        /* A smaller saving is not reported. */
        .share_min = 0.01,
        /* What large aligned matmuls, fused attention with a mask, and batch norms on NHWC tensors
         * usually reach. */
        .matmul_share_of_peak = 0.6,
        .attention_share_of_peak = 0.2,
        .norm_share_of_peak = 0.25,
        /* TF32's peak is seven to eight times FP32's, and is harder to reach. */
        .tf32_ratio = 6,
        /* Fusing is suggested if it would remove this many of a module's operators. */
        .fusable_operators_min = 3,
        /* A smaller copy takes about as long from pinned memory. */
        .large_copy_bytes = 1 << 20,
        /* The gap between two kernels that are both queued, while they are timed. */
        .queued_gap_ns = 2500,
        /* The longest that a launch takes an eager model's host, with the Python around it. */
        .host_per_launch_ns = 50e3,
        /* Most loops read a few values back in a step, such as the loss. */
        .read_backs_min = 10,
        /* The most idle time that one read can explain. */
        .idle_per_read_back_ns = 100e3,
    },

    /* Finding changes over runs or within one (history.c, change_points.c). */
    .history = {
        /* Within a run, a new level must last this many parts. */
        .level_parts_min = 3,
        /* If a level has at most this many, all of them must lie clear of the other level, */
        .short_level_parts_max = 7,
        /* by this share of the rise. */
        .levels_apart_share_min = 1.0 / 3,
        /* If later levels keep less than this share of a rise, the causes are those of the lowest. */
        .kept_share_min = 2.0 / 3,
        /* A new level of waiting must last this many, so that a checkpoint is not reported. */
        .waiting_parts_min = 9,
        /* Within a run, waiting must add this share to the wall time. */
        .waiting_rise_min = 0.1,
        /* A gradual rise within a run must reach this. A GPU at its power limit loses some percent
         * while it warms up. */
        .gradual_rise_min_log = 0.06,
        /* A rise is sudden, not gradual, if this share of it comes within three samples. */
        .sudden_share_min = 0.75,
        /* A steady climb must span this many samples. */
        .creep_samples_min = 8,
        /* A run that is this much slower than most before it gets at least a note. */
        .doubted_rise_log = 0.4,
    },

    /* Comparing a rank with its peers (stragglers.c). */
    .stragglers = {
        /* Fewer launches than this at one site or size are not compared. */
        .launches_min = 3,
        /* A site whose times spread by more depends on its data, and says nothing about its GPU. */
        .data_dependent_spread = 0.08,
        /* The launches that peers also made should be this share of a rank's kernel time. */
        .compared_share_min = 0.15,
        /* A straggler is at least this many standard deviations from its peers. */
        .deviations_min = 2.5,
        /* Where sizes vary, the cost of a block depends on the sizes that a rank drew. This over
         * the root of the number of passes is added to the threshold. */
        .sizes_margin = 0.04,
        /* In a handful of passes, ranks may have drawn no sizes alike. The threshold is at least
         * this over the square of the number of passes. */
        .few_passes_margin = 40,
        /* Ranks' matmuls are compared as a class only if their mean sizes are this close. */
        .similar_sizes_log = 0.04,
        /* Copies or collectives are slow if they take this many times as long as the peers', */
        .transfer_ratio_min = 1.3,
        /* and that costs this share of the wall time. */
        .transfer_cost_share_min = 0.02,
        /* A rank launches late if its GPU is idle for this share of the wall time more than its
         * peers'. */
        .late_share_min = 0.05,
        /* At a minor site, one or two launches count as at most this many times the usual. */
        .few_launches_ratio_max = 2,
        /* Up to this share of some peers may be slow together. If more are, the rest are quick. */
        .slow_ranks_share_max = 0.75,
        /* A rank has more work than its peers if it computes for this share of the wall time more
         * than they do. Against ranks that launch other kernels, it takes twice as much. */
        .more_work_share_min = 0.05,
        /* Where sizes vary, its work must also be this many standard errors above the usual, as
         * one of a thousand ranks draws large sizes by chance. */
        .work_deviations_min = 4.5,
        /* Sizes that vary are taken to spread by this much, if no grid shows by how much. */
        .unknown_size_spread = 0.3,
    },

    /* Collectives (collectives/). These were not measured on a real cluster. */
    .collectives = {
        /* With fewer collectives of one kind and size, their transfers are not compared. */
        .calls_min = 3,
        /* A transfer has changed if it moved by this ratio. Other traffic and another placement
         * of the ranks are taken to explain less. */
        .transfer_ratio_min = 1.3,
        /* The same, if sizes vary and are not recorded. */
        .ragged_ratio_min = 1.6,
        /* A run moves more bytes if they are this many times what its work explains. */
        .bytes_ratio_min = 1.1,
        /* Overlap is lost if this share of the time in collectives is no longer hidden. */
        .unhidden_share_min = 0.2,
        /* Ranks leave a collective within half of its transfer, and this much more. */
        .ends_apart_ns = 20e3,
        /* Two hosts' clocks drift apart by at most this share of the time. */
        .clock_drift_max = 100e-6,
        /* A group's calls are used if this share of them were found on all of its ranks. */
        .matched_share_min = 0.5,
        /* The same, if the group is only a guess. */
        .unrecorded_matched_share_min = 0.9,
        /* Pauses move between ranks if there are this many, */
        .pauses_min = 4,
        /* each at least this long, which is more than a busy host's jitter, */
        .pause_min_ns = 10e6,
        /* and no rank caused more than this share of the waiting. */
        .one_rank_share_max = 0.65,
    },

    /* The state of sources and GPUs (hangs/stopped_ranks.c, gpu_health.c). */
    .health = {
        /* A running source sends a heartbeat every few seconds. After this long without one it is
         * silent. */
        .silent_after_ns = 30 * TL_SECOND,
        /* A GPU's clock is reported if it is below this share of its peers', or of its maximum. */
        .slow_clock_ratio = 0.97,
        /* A reason for throttling is named if it applied within this time. */
        .throttle_recent_ns = 5 * TL_MINUTE,
        /* Throttling lasts once this many readings have shown it: two minutes, by default. */
        .throttled_readings_min = 24,
        /* Among many GPUs, a few corrected errors come every day and do no harm. */
        .ecc_corrected_min = 10,
        /* Heat is a problem once it holds the clock below this share of its maximum. */
        .throttled_clock_ratio = 0.9,
        /* Large matmuls keep a healthy GPU at its power cap, at about 0.7 of its highest clock. So
         * the cap is a problem only below this share of the maximum, or of the peers' clock. */
        .capped_clock_ratio = 0.5,
        .capped_peers_ratio = 0.8,
    },
    .start_up = {
        /* For the fleet's hours, start-up is over once the GPUs are this share as busy as in the
         * steady state, for this many windows in a row. */
        .busy_share_min = 0.5,
        .busy_windows = 3,
        /* That is looked for only this long after the first launch. */
        .length_ns_max = 2 * TL_HOUR,
    },

    /* Telling a hang from a pause (standstill.c). */
    .hangs = {
        /* Capture reports a process as stopped after ten seconds. This leaves room for ranks whose
         * last launches ended a little later. */
        .stopped_ns_min = 8 * TL_SECOND,
        /* A run hangs only once it has stood still for this many steps. */
        .step_ratio = 3,
        /* Checkpoints vary, so a pause may be this much longer than any before it. */
        .pause_ratio = 1.5,
        /* The wait where there is a sign of a long pause. It is half of PyTorch's NCCL timeout. */
        .in_doubt_ns = 5 * TL_MINUTE,
        /* With fewer steps, a run may still be loading or compiling. */
        .steps_min = 3,
        /* Start-up is over once the GPUs have been busy for this long without a pause. */
        .under_way_ns = TL_MINUTE,
        /* A checkpoint begins with copies to the host: this many times the usual bytes, and more
         * than logging would ever copy. */
        .saved_ratio = 3,
        .saved_bytes_min = 32 << 20,
    },
};
// clang-format on
