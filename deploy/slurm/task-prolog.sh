#!/bin/sh
# A Slurm TaskProlog that traces every task with a GPU, unless the task has TLENS_OFF=1. A failing
# prolog would kill the job, so this one always exits 0, and sets all of its variables or none.
agent=${TLENS_AGENT:-/run/tlens/agent.sock}
if [ "${TLENS_OFF:-0}" != 0 ]; then
    # Undo the variables that a step inherits from its batch script.
    env | sed -n 's/^\(TLENS_CAPTURE\|NCCL_PROFILER_PLUGIN\|[A-Z]*_INJECTION64_PATH\)=.*libtlens_capture\.so$/unset \1/p'
elif [ -n "${SLURM_GPUS_ON_NODE:-}" ] && [ -S "$agent" ] &&
    variables=$(PATH=$PATH:/usr/bin:/opt/tlens/bin timeout 5 tlens env --format slurm --agent "$agent" 2>/dev/null); then
    printf '%s\n' "$variables"
fi
exit 0
