#!/usr/bin/env bash
# gate.sh BASE.tlens COMMAND...: times a command, and fails if it is slower than an archived run.
#
# Exits as `tlens diff --check` does, or as the command does if that fails. Leaves the verdict in
# tlens-diff.md, and the new run in candidate.tlens: keep that from your main branch, under
# another name, as the next base.
set -euo pipefail
base=${1:?usage: gate.sh BASE.tlens COMMAND...}
shift
if [[ $base -ef candidate.tlens ]]; then
    echo "gate: the new run would overwrite its own base; rename candidate.tlens first" >&2
    exit 2
fi
rm -f tlens-diff.md # Or a command that fails would leave an earlier verdict to be posted.
unset TLENS_SERVER TLENS_AGENT
TLENS_DATA=$(mktemp -d)
export TLENS_DATA
trap 'tlens stop >/dev/null 2>&1; rm -rf "$TLENS_DATA"' EXIT

tlens run --run candidate -- "$@"
tlens export --run candidate --archive --output candidate.tlens
if [[ ! -f $base ]]; then
    echo "gate: there is no base at $base; candidate.tlens can become the first" >&2
    exit 3
fi
tlens import --run base "$base"
tlens diff base candidate --check --markdown | tee tlens-diff.md
