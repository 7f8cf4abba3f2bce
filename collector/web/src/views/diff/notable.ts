// Chooses what to show when two runs are compared: which causes of the change in time, and which
// kernels. cli/view/kernel_changes.c and model/causes.c make the same choices for the command line,
// and explain the thresholds.
import { number } from "../../format";
import type { Cause, DiffResponse, KernelDiff, Regression } from "../../messages";

export const CAUSES_SHOWN_MAX = 3;
const ROWS_SHOWN_MAX = 8;
const [GPU_SHARE_MIN, REBUILT_SHARE_MIN] = [0.005, 0.02];
const [ADDED_SHARE_MIN, ADDED_SHARE_MIN_BY_SIZE] = [0.05, 0.1];
const WAITING: Cause["kind"][] = [
  "pageable",
  "copies",
  "synchronization",
  "data_loader",
  "compiles",
  "communication",
  "algorithm",
  "slower_transfer",
  "more_bytes",
  "lost_overlap",
  "idle",
  "garbage_collection",
  "io",
  "allocator",
  "cpu",
  "python",
  "launch_overhead",
];

export const costOf = (row: KernelDiff) => row.cost_ns + row.launches_cost_ns;
export const hasBuilds = (row: KernelDiff) =>
  ![row.build, row.base_build].some((id) => /^0+$/.test(id));
const isNewOrGone = (row: KernelDiff) => row.verdict === "new" || row.verdict === "gone";

/** Splits off the end of the list: the versions and settings that differ, each as "KEY WAS →
 * NOW". */
export function splitCauses(causes: string[]): [leading: string[], setup: string[]] {
  const last = causes.findLastIndex(
    (it) => !it.includes(" → ") || /^([+-]|other hardware: )/.test(it),
  );
  return [causes.slice(0, last + 1), causes.slice(last + 1)];
}

export const isOfGpuTime = ({ costs, kernels }: Regression) =>
  costs.length + kernels.length > 0 &&
  costs.every(({ kind }) => kind !== "unknown" && !WAITING.includes(kind));

/** All rows' shares have the same denominator, so any row with a cost gives the factor. */
export function shareOfOneNs(kernels: KernelDiff[]): number {
  const row = kernels.find((it) => it.cost_ns);
  return row ? row.cost_share / row.cost_ns : 0;
}

function notableIn(of: DiffResponse): (row: KernelDiff) => boolean {
  const addedNs = of.costs
    .filter(({ kind }) => kind !== "kernel" && kind !== "all_kernels" && !WAITING.includes(kind))
    .reduce((sum, it) => sum + it.cost_ns, 0);
  const onlyRows = !of.account;
  const shareOfNs = shareOfOneNs(of.kernels);
  return (row) => {
    if (row.verdict === "slower" || row.verdict === "faster" || row.unjudged) return true;
    const part = addedNs && (isNewOrGone(row) ? row.cost_ns : row.launches_cost_ns) / addedNs;
    if (row.chosen_by_size) return part >= ADDED_SHARE_MIN_BY_SIZE;
    const large = Math.abs(row.cost_share) >= GPU_SHARE_MIN;
    if (isNewOrGone(row)) return addedNs ? Math.abs(part) >= ADDED_SHARE_MIN : large;
    return (
      part >= ADDED_SHARE_MIN ||
      (row.changed && hasBuilds(row) && row.total_ns * shareOfNs >= REBUILT_SHARE_MIN) ||
      (row.verdict === "not_comparable" && row.ratio !== null && (large || onlyRows))
    );
  };
}

/** Returns the rows to show, largest first, and a phrase that counts the others by reason. */
export function chooseRows(of: DiffResponse, all: boolean) {
  const isNotable = notableIn(of);
  const rows: KernelDiff[] = [];
  const counts = {
    "the same": 0,
    "chosen by size": 0,
    "with smaller changes": 0,
    "not comparable": 0,
  };
  for (const row of of.kernels.toSorted((a, b) => Math.abs(costOf(b)) - Math.abs(costOf(a)))) {
    const failsCheck = row.verdict === "slower" || row.unjudged;
    if (all || failsCheck || (rows.length < ROWS_SHOWN_MAX && isNotable(row))) rows.push(row);
    else if (isNotable(row)) counts["with smaller changes"]++;
    else if (row.chosen_by_size) counts["chosen by size"]++;
    else if (row.verdict === "same") counts["the same"]++;
    else counts[isNewOrGone(row) ? "with smaller changes" : "not comparable"]++;
  }
  const leftOut = Object.entries(counts).flatMap(([why, n]) => (n ? `${number(n)} ${why}` : []));
  return { rows, leftOut: leftOut.join(", ") };
}
