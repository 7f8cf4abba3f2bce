/* analysis/thresholds.h: the numbers that decide what analysis/ reports. thresholds.c gives each
 * value and its reason.
 *
 * A name ends in its unit: `share` is a fraction of a whole, `ratio` is one quantity over another,
 * `log` is the natural logarithm of a ratio, and `sigma` and `spread` are relative standard
 * deviations. Threading: constant, so any thread may read them. */
#ifndef TL_ANALYSIS_THRESHOLDS_H
#define TL_ANALYSIS_THRESHOLDS_H
#include <stddef.h>
#include <stdint.h>

/* The two that users can set, as fractions. Smaller changes are not reported. */
struct tl_thresholds {
    double slowdown;  /* Of a kernel, or of a job's GPU time. */
    double straggler; /* Of a rank against its peers. */
};

#define TL_THRESHOLDS_DEFAULT ((struct tl_thresholds){.slowdown = 0.02, .straggler = 0.035})

struct tl_fixed_thresholds {
    struct {
        double votes_agree_log;
        double size_moved_log;
        double time_moved_log;
        double ends_weight;
        double whole_multiple_error;
        double uneven_share_min;
        double chance_deviations;
        double as_often_share;
        double sized_launches_min;
        double ragged_share_min;
        size_t fixed_sizes_max;
    } work;
    struct {
        double same_count_share;
        double multiple_error_share;
        double once_a_pass_share_min;
        double rare_share_max;
        double passes_min;
        double optimizer_steps_min;
        double regular_spread;
        size_t warm_up_steps;
        double start_up_share;
        double stall_ratio;
        double other_phase_ratio;
        double prefill_ratio;
        double same_size_log;
        double kind_share_min;
    } steps;
    struct {
        double active_share_min;
        double other_launches_share;
        double busy_share_min;
        double time_per_other_launch;
        size_t bursts_to_average;
        double hidden_phase_log;
    } phases;
    struct {
        double same_size_log;
        double recurring_share_min;
        double grid_spread_min;
        double tile_rounding_log;
        double counts_agree_log;
        double size_shift_sigma;
        double points_per_octave;
        double steady_spread;
        double drift_per_spread;
        double few_launches_sigma;
    } kernels;
    struct {
        double run_sigma;
        double process_sigma;
        double launch_ns;
        double kernel_outlier_sigma;
        double kernel_outlier_cost_sigma;
        double collective_sigma;
        double launch_mix_sigma;
        double timing_cost_sigma;
        double wall_sigma;
        double launch_gap_sigma;
        double launch_gap_max_ns;
        double idle_sigma;
        double idle_unknown_sigma;
        double copy_sigma;
        double host_warm_up_ns;
        double prior_weight;
    } noise;
    struct {
        double shared_kernels_min;
        double shared_time_min;
        double shared_across_jobs_min;
        double ragged_size_ratio_max;
        double fixed_size_ratio_max;
        double cost_share_min;
        double matmuls_share_min;
        double same_ratio_max;
        double outliers_share_min;
        double unchanged_ratio_max;
        double gpu_bound_max;
        double wall_bound_max;
        double host_bound_idle_share;
    } verdict;
    struct {
        double evidence_share_min;
        double base_share_min;
        double change_share_min;
        double idle_per_launch_ns;
    } causes;
    struct {
        double unseen_share_max;
        double attributed_share_min;
        double work_known_share_min;
        double cost_share_min;
        double ratio_min;
        double ragged_ratio_min;
        double inferred_share_max, size_ratio_max, located_share_min;
    } operators;
    struct {
        double samples_min, unseen_work_share, launch_latency_ns, errors_min;
    } host;
    struct {
        double share_min;
        double matmul_share_of_peak;
        double attention_share_of_peak;
        double norm_share_of_peak;
        double tf32_ratio;
        size_t fusable_operators_min;
        double large_copy_bytes;
        double queued_gap_ns;
        double host_per_launch_ns;
        double read_backs_min;
        double idle_per_read_back_ns;
    } waste;
    struct {
        size_t level_parts_min;
        size_t short_level_parts_max;
        double levels_apart_share_min, kept_share_min;
        size_t waiting_parts_min;
        double waiting_rise_min;
        double gradual_rise_min_log;
        double sudden_share_min;
        size_t creep_samples_min;
        double doubted_rise_log;
    } history;
    struct {
        double launches_min;
        double data_dependent_spread;
        double compared_share_min;
        double deviations_min;
        double sizes_margin;
        double few_passes_margin;
        double similar_sizes_log;
        double transfer_ratio_min;
        double transfer_cost_share_min;
        double late_share_min;
        double few_launches_ratio_max;
        double slow_ranks_share_max;
        double more_work_share_min;
        double work_deviations_min;
        double unknown_size_spread;
    } stragglers;
    struct {
        double calls_min;
        double transfer_ratio_min;
        double ragged_ratio_min;
        double bytes_ratio_min;
        double unhidden_share_min;
        double ends_apart_ns;
        double clock_drift_max;
        double matched_share_min;
        double unrecorded_matched_share_min;
        size_t pauses_min;
        double pause_min_ns;
        double one_rank_share_max;
    } collectives;
    struct {
        uint64_t silent_after_ns;
        double slow_clock_ratio;
        uint64_t throttle_recent_ns;
        uint64_t throttled_readings_min, ecc_corrected_min;
        double throttled_clock_ratio, capped_clock_ratio, capped_peers_ratio;
    } health;

    struct {
        uint64_t stopped_ns_min;
        double step_ratio;
        double pause_ratio;
        uint64_t in_doubt_ns;
        uint64_t steps_min;
        uint64_t under_way_ns;
        double saved_ratio;
        double saved_bytes_min;
    } hangs;

    struct {
        double busy_share_min;
        uint64_t busy_windows, length_ns_max;
    } start_up;
};

extern const struct tl_fixed_thresholds TL_THRESHOLD;

#endif
