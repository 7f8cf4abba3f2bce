// The top of a diff: its verdict, causes and main figures.
import { Badge, Facts, Labels, type Tone } from "../../components/layout";
import { Link, RunLink } from "../../components/links";
import { Sentence } from "../../components/notes";
import { Table } from "../../components/Table";
import { duration, interval, plural, ratio, share, words } from "../../format";
import type { DiffResponse, Pace } from "../../messages";
import { withParams } from "../../route";
import { CAUSES_SHOWN_MAX, splitCauses } from "./notable";

export const TONES: Record<string, Tone | undefined> = {
  regressed: "bad",
  slower: "bad",
  improved: "good",
  faster: "good",
  new: "warn",
};

const measured = (value: number | null, low: number, high: number) =>
  value !== null && `${ratio(value)} (${interval(low, high)})`;

const steps = (was: Pace | null, now: Pace | null) =>
  was?.step_ns && now?.step_ns ? `${duration(was.step_ns)} → ${duration(now.step_ns)}` : "";

function work(diff: DiffResponse): string {
  const size = measured(diff.work_ratio, diff.work_ratio_low, diff.work_ratio_high);
  if (!size) return "";
  return {
    assumed: "nothing tells how much a step does; tlens.step(work=N) would",
    grids: `${size}, from the grids of kernels that both sides share`,
    shapes: `${size}, from recorded shapes`,
    stated: `${size}, ${diff.work_unit && `in ${diff.work_unit}, `}as the job states`,
  }[diff.work_source];
}

function idle({ pace, base_pace: before, kinds }: DiffResponse): string {
  if (pace?.idle_share == null || before?.idle_share == null) return "";
  return `${share(before.idle_share)} → ${share(pace.idle_share)}${kinds[0] ? ` in ${kinds[0].name}` : ""}`;
}

/** Sets a cause's leading time, such as "+1.2 ms a step", in bold. */
export function CauseText({ text }: { text: string }) {
  const time = /^[+-]\S+ \S+( a step)?/.exec(text)?.[0] ?? "";
  return (
    <>
      <b>{time}</b>
      <Sentence of={text.slice(time.length)} />
    </>
  );
}

const Kinds = ({ diff }: { diff: DiffResponse }) => (
  <div class="kinds">
    <Table
      rows={diff.kinds}
      columns={[
        ["Kind of step", (it) => it.name],
        ["Verdict", (it) => <Badge tone={TONES[it.verdict]}>{words(it.verdict)}</Badge>],
        ["Wall time", (it) => ratio(it.ratio), "figure"],
        ["GPU time", (it) => ratio(it.gpu_ratio), "figure"],
        ["A step", (it) => steps(it.base_pace, it.pace), "figure"],
        ["Work", (it) => ratio(it.work_ratio), "figure"],
        ["Of the run", (it) => share(it.share), "figure"],
      ]}
    />
  </div>
);

export function Verdict({ diff, all }: { diff: DiffResponse; all: boolean }) {
  const [causes, setup] = splitCauses(diff.causes);
  const shown = all ? causes : causes.slice(0, CAUSES_SHOWN_MAX);
  const run = (
    <>
      <RunLink run={diff.run} /> <Labels of={diff.labels} />
      {diff.bases.length > 0 && ` against ${diff.bases.join(", ")}`}
    </>
  );
  return (
    <section class="verdict" aria-label="Verdict">
      <h2>
        <span class={TONES[diff.verdict]}>{diff.checked ? "checked" : words(diff.verdict)}</span>
        {diff.summary && `: ${diff.summary}`}
      </h2>
      <ul>
        {shown.map((cause, at) => (
          <li key={at}>
            <CauseText text={cause} />
          </li>
        ))}
      </ul>
      {shown.length < causes.length && (
        <p>
          <Link to={withParams({ all: 1 })}>
            Show {plural(causes.length - shown.length, "more cause")}
          </Link>
        </p>
      )}
      <Facts
        of={[
          ["Run", run],
          ["Changed", setup.join("; ")],
          ["Wall time", measured(diff.ratio, diff.ratio_low, diff.ratio_high)],
          ["GPU time", measured(diff.gpu_ratio, diff.gpu_ratio_low, diff.gpu_ratio_high)],
          ["GPU idle", idle(diff)],
          ["Work a step", work(diff)],
          ["Compared", all && diff.account && `${share(diff.share_compared)} of kernel time`],
        ]}
      />
      {diff.kinds.length > 0 && <Kinds diff={diff} />}
    </section>
  );
}
