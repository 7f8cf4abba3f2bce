// Shared by the sections of the home page: the filter that the URL describes, and how often they
// refresh their data.
import type { Params } from "../../route";

export const REFRESH_MS = 10_000;
export const SLOW_REFRESH_MS = 60_000;
export const DAY_NS = 86400e9;
const HOUR_NS = 3600e9;

export interface HomeFilter {
  job?: string;
  gpu?: string;
  labels: Record<string, string>;
  since_ns?: number;
}

/** `label` is a list such as "branch=main, commit". A key alone matches any value. */
function parseLabels(text: string): Record<string, string> {
  const pairs = text.split(",").flatMap((item): [string, string][] => {
    const [key = "", ...value] = item.trim().split("=");
    return key ? [[key, value.join("=")]] : [];
  });
  return Object.fromEntries(pairs);
}

export function filterOf({ job, gpu, label = "" }: Params, days: number): HomeFilter {
  // Whole hours keep the request the same between renders.
  const hourNs = Math.floor((Date.now() * 1e6) / HOUR_NS) * HOUR_NS;
  const since_ns = days ? Math.max(1, hourNs - days * DAY_NS) : undefined;
  return { job, gpu, labels: parseLabels(label), since_ns };
}

/** As the collector's filter has it: "train" also means "ada/train". */
export const isJob = (job: string, wanted: string | undefined): boolean =>
  !wanted || job === wanted || job.slice(job.indexOf("/") + 1) === wanted;
