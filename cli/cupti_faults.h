/* cli/cupti_faults.h: a table of the known bugs in CUPTI releases that can affect a job under
 * tlens, with the text that `tlens doctor` prints for each.
 * Threading: there are only constants here. */
#ifndef TL_CLI_CUPTI_FAULTS_H
#define TL_CLI_CUPTI_FAULTS_H
#include "capture/policy/cupti_releases.h"

static const struct tl_cupti_fault {
    unsigned from, mended_in;
    const char *effect, *mended_name;
} TL_CUPTI_FAULTS[] = {
    {.from = TL_CUPTI_12_0,
     .mended_in = TL_CUPTI_12_6,
     .mended_name = "12.6",
     .effect = "detaching can crash, so it stays attached and slows launches between bursts"},
    {.from = TL_CUPTI_12_0,
     .mended_in = TL_CUPTI_12_9,
     .mended_name = "12.9",
     .effect = "it can crash if it is refused a buffer, so its buffers in the job have no limit"},
    {.from = TL_CUPTI_12_0,
     .mended_in = TL_CUPTI_13_0_UPDATE_1,
     .mended_name = "13.0 Update 1",
     .effect = "stopping it can deadlock, so a job without safe points, or with CUDA graphs on "
               "several threads, has every launch timed at any cost and cannot be paused"},
    {.from = TL_CUPTI_12_0,
     .mended_in = TL_CUPTI_13_0_UPDATE_1,
     .mended_name = "13.0 Update 1",
     .effect = "NVIDIA reports that a flush can crash the job, and tlens has to flush"},
    {.from = TL_CUPTI_12_0,
     .mended_in = TL_CUPTI_13_3,
     .mended_name = "13.3",
     .effect = "it leaks memory while it times a CUDA graph that has copies or memsets"},
    {.from = TL_CUPTI_13_2,
     .mended_in = TL_CUPTI_13_3,
     .mended_name = "13.3",
     .effect = "it slows the job more, the more often it has been called"},
    {.from = TL_CUPTI_12_0,
     .mended_in = TL_CUPTI_13_4_UPDATE_1,
     .mended_name = "13.4 Update 1",
     .effect = "its use of the CPU can grow the longer it stays attached"},
    {.from = TL_CUPTI_13_0,
     .mended_in = TL_CUPTI_13_4_UPDATE_1,
     .mended_name = "13.4 Update 1",
     .effect = "after a job unloads a kernel, a later one can get its name; tlens corrects that "
               "only for Triton's kernels outside graphs"},
    {.from = TL_CUPTI_13_0,
     .mended_in = TL_CUPTI_13_5,
     .mended_name = "13.5",
     .effect = "the job's host memory grows while it is attached, by up to 40 bytes a launch in "
               "a job that also replays CUDA graphs"},
};

#endif
