// The fleet page's categories of GPU time, such as compute and idle, and how hours and money are
// written.
import { number } from "../../format";
import type { FleetRow } from "../../messages";

/** In the order in which they are stacked. `style` is the class that has the part's colour. */
export const PARTS: { name: string; style: string; of: (row: FleetRow) => number }[] = [
  { name: "Compute", style: "compute", of: (row) => row.compute_gpu_hours },
  { name: "Communication", style: "communication", of: (row) => row.communication_gpu_hours },
  { name: "Idle", style: "idle", of: (row) => row.idle_gpu_hours },
  { name: "Start-up", style: "start-up", of: (row) => row.start_up_gpu_hours },
  { name: "Hangs", style: "hangs", of: (row) => row.hang_gpu_hours },
  { name: "Not seen", style: "not-seen", of: (row) => row.not_seen_gpu_hours },
];

/** Three significant digits, or a whole number. A millionth of an hour is 3.6 ms. */
export function amount(value: number): string {
  if (value > 0 && value < 1e-6) return "<0.000001";
  return Math.abs(value) >= 99.95
    ? number(Math.round(value))
    : value.toLocaleString("en", { maximumSignificantDigits: 3 });
}

export function money(cost: number | null, currency: string): string {
  if (cost === null) return "";
  const size = Math.abs(cost);
  return `${size >= 0.01 && size < 99.95 ? cost.toFixed(2) : amount(cost)} ${currency}`;
}
