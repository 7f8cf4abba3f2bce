#!/usr/bin/env bash
# gate.sh BASE.tlens COMMAND...: times a command, and fails if it is slower than an archived run.
#
# Exits as `tlens diff --check` does, or as the command does if that fails. Leaves the verdict in
# tlens-diff.md, and the new run in candidate.tlens: keep that from your main branch as the next base.
set -euo pipefail
if (($# < 2)); then
    echo "usage: gate.sh BASE.tlens COMMAND..." >&2
    exit 2
fi
base=$1
shift
unset TLENS_SERVER TLENS_AGENT
TLENS_DATA=$(mktemp -d)
export TLENS_DATA
trap 'tlens stop >/dev/null 2>&1; rm -rf "$TLENS_DATA"' EXIT

rm -f tlens-diff.md # Or a command that fails would leave an earlier verdict to be posted.
tlens run --run candidate -- "$@"
# The base is read before the export, as it may be the last candidate.tlens.
has_base=false
if [[ -f $base ]]; then
    has_base=true
    tlens import --run base "$base"
fi
tlens export --run candidate --archive --output candidate.tlens
if ! $has_base; then
    echo "gate: there is no base at $base; candidate.tlens can become the first" >&2
    exit 3
fi
tlens diff base candidate --check --markdown | tee tlens-diff.md
