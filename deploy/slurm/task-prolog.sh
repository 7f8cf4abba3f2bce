#!/bin/sh
# Slurm's TaskProlog: every task that has a GPU is traced, unless it has TLENS_OFF=1. A prolog that
# fails would end the job, so this one never does, and sets all of its variables or none.
agent=${TLENS_AGENT:-/run/tlens/agent.sock}
if [ "${TLENS_OFF:-0}" != 0 ]; then
    # A step inherits what its batch script was given.
    env | sed -n 's/^\(TLENS_CAPTURE\|[A-Z]*_INJECTION64_PATH\)=.*libtlens_capture\.so$/unset \1/p'
elif [ -n "${SLURM_GPUS_ON_NODE:-}" ] && [ -S "$agent" ] &&
    variables=$(PATH=$PATH:/usr/bin:/opt/tlens/bin timeout 5 tlens env --format slurm --agent "$agent" 2>/dev/null); then
    printf '%s\n' "$variables"
fi
exit 0
