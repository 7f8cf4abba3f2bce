#!/usr/bin/env bash
# demo.sh TLENS: imports real recordings into a fresh data folder, and shows some queries on them.
set -euo pipefail
program=$1
unset TLENS_SERVER TLENS_AGENT TLENS_JOB TLENS_RUN TLENS_LABELS
TLENS_DATA=$(dirname "$program")/../demo
export TLENS_DATA
"$program" stop >/dev/null
rm -rf "$TLENS_DATA"
trap '"$program" stop >/dev/null' EXIT

say() {
    printf '\n# %s\n' "$*"
}

tlens() {
    printf '$ tlens %s\n' "$*"
    "$program" "$@"
}

say "Recordings from an H200. First a fine-tune, whose batches differ in size from step to step."
for run in same-1 same-2 same-3 odd-vocabulary longer-texts; do
    tlens import --job finetune --run "$run" "recordings/field/finetune/$run.tlens"
done

say "Its vocabulary grew from 32000 to 32001. What did that cost, and why?"
tlens diff same-1,same-2,same-3 odd-vocabulary

say "With longer texts a step takes longer too, but it does more work. That is no regression."
tlens diff same-1,same-2,same-3 longer-texts

say "Two more jobs: a Llama, and four nights of a Triton job."
tlens import --job llama --run llama-eager --shift-to-now recordings/llama/eager-1
for night in 1 2 3; do
    tlens import --job block --run "night-$night" --shift-to-now "recordings/job/same-0$night"
done
tlens import --job block --run night-4 --label commit=3f2a9c1 --shift-to-now recordings/job/matmul-stages
echo
tlens runs

say "Where does the Llama's GPU time go?"
tlens query --job llama --by class

say "One cuBLAS kernel does several kinds of work. Sites tell them apart."
tlens query --job llama --kernel coopA_NNT --by site

say "The Triton job's matmul, which changed on the last night."
tlens query --job block --kernel matmul --since 1d
echo
tlens query --job block --kernel matmul --by run,build

say "What it is now, and what its loads became."
tlens show matmul
echo
tlens ir matmul --line 16 --stage python,ttir

say "Which run got slower, and why?"
tlens diff previous night-4
echo
tlens regressions --job block --since 7d

printf '\nTo look further: TLENS_DATA=%s %s ui\n' "$(realpath --relative-to=. "$TLENS_DATA")" "$program" >&2
