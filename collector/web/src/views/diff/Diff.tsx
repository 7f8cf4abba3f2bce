import { useCall } from "../../api";
import { counted, duration, kernelName, ratio, share, signed, words } from "../../format";
import type { DiffResponse, KernelDiff } from "../../messages";
import {
  Answer,
  Badge,
  Choice,
  Empty,
  Facts,
  KernelLink,
  Labels,
  Link,
  Section,
  Title,
  Toggle,
  type Tone,
} from "../../parts/basics";
import { Distribution } from "../../parts/charts";
import { lacks, Notes } from "../../parts/notes";
import { Table } from "../../parts/Table";
import { adjust, type Params } from "../../route";
import { FindingsTable } from "../Findings";
import { Waterfall } from "./Waterfall";

const [RUNS_MAX, DRAWN_MAX] = [200, 20];
const TONES: Record<string, Tone | undefined> = {
  regressed: "bad",
  slower: "bad",
  improved: "good",
  faster: "good",
  new: "warn",
};

export function RunChoice(props: {
  label: string;
  chosen: string;
  choose: (run: string) => void;
  first?: [string, string];
}) {
  const runs = useCall("Query/Runs", { limit: RUNS_MAX }).value?.runs ?? [];
  const choices = runs.map((run): [string, string] => [run.name, `${run.name} (${run.job})`]);
  return <Choice {...props} of={props.first ? [props.first, ...choices] : choices} />;
}

function Both({ row, base, run }: { row: KernelDiff; base: string; run: string }) {
  const usePercentiles = (run: string, kernel: string) =>
    useCall("Query/Kernels", {
      filter: { run },
      kernel: kernel || row.name,
      whole_name: true,
      with_percentiles: true,
    }).value?.kernels[0]?.percentiles_ns;
  return (
    <Distribution base={usePercentiles(base, row.base_name)} of={usePercentiles(run, row.name)} />
  );
}

function IrLink({ row, base, run }: { row: KernelDiff; base: string; run: string }) {
  if (/^0+$/.test(row.build) || /^0+$/.test(row.base_build)) return null;
  const ir = /first differs in (\w+)/.exec(row.causes.join())?.[1]?.toLowerCase();
  const before = { run_a: base, kernel_a: row.base_name, build_a: row.base_build };
  return (
    <Link
      to={{ view: "file_diff", ...before, run_b: run, kernel_b: row.name, build_b: row.build, ir }}
    >
      IR diff
    </Link>
  );
}

function Kernels({ diff, all }: { diff: DiffResponse; all: boolean }) {
  const rows = diff.kernels.filter(
    (row) => all || row.verdict !== "same" || row.changed || row.launches_cost_ns,
  );
  const runs = { base: diff.bases.at(-1) ?? "", run: diff.run };
  if (!rows.length)
    return <Empty>None of {counted(diff.kernels.length, "kernel")} changed beyond noise.</Empty>;
  return (
    <Table
      rows={rows}
      columns={[
        [
          "Kernel and cause",
          (row) => (
            <>
              <KernelLink kernel={row.name} run={row.verdict === "gone" ? runs.base : runs.run} />
              <p>{row.causes.join("; ")}</p>
            </>
          ),
          "text",
        ],
        [
          "Verdict",
          (row) => (
            <Badge tone={TONES[row.verdict]}>
              {row.unjudged ? "not judged" : words(row.verdict)}
            </Badge>
          ),
        ],
        [
          "Ratio",
          (row) =>
            row.ratio !== null && (
              <>
                {ratio(row.ratio)}
                {row.ratio_high > 0 && (
                  <p>
                    {row.ratio_low.toFixed(2)} to {row.ratio_high.toFixed(2)}
                  </p>
                )}
              </>
            ),
          "figure",
        ],
        ["Cost", (row) => signed(row.cost_ns + row.launches_cost_ns), "figure"],
        [
          `${runs.base} in grey, and ${runs.run}`,
          (row) => rows.indexOf(row) < DRAWN_MAX && <Both row={row} {...runs} />,
        ],
        ["", (row) => <IrLink row={row} {...runs} />],
      ]}
    />
  );
}

function Result({ diff, all }: { diff: DiffResponse; all: boolean }) {
  const { pace, base_pace: before, account } = diff;
  const names = (list: string[]) => list.map(kernelName).join(", ");
  return (
    <>
      <Facts
        large
        of={[
          [
            "Verdict",
            <span key="verdict" class={TONES[diff.verdict]}>
              {diff.checked ? "checked" : words(diff.verdict)}
            </span>,
          ],
          [
            "Step time",
            pace?.step_ns &&
              before?.step_ns &&
              `${duration(before.step_ns)} → ${duration(pace.step_ns)}`,
          ],
          [
            "GPU idle",
            pace?.idle_share != null &&
              before?.idle_share != null &&
              `${share(before.idle_share)} → ${share(pace.idle_share)}`,
          ],
          ["Time compared", diff.share_compared && share(diff.share_compared)],
          ["Against", diff.bases.join(", ")],
        ]}
      />
      {diff.causes.map((cause, at) => (
        <p key={at}>{cause}</p>
      ))}
      <Notes of={[...diff.notes, ...lacks(diff.coverage)]} />
      {account && (
        <Section title="Where the time went, for the same work">
          <Waterfall account={account} kernels={diff.kernels} />
        </Section>
      )}
      {diff.kernels.length > 0 && (
        <Section
          title="Kernels"
          aside={
            <Toggle name="all" on={all}>
              Also those that are the same
            </Toggle>
          }
        >
          <Kernels diff={diff} all={all} />
          {diff.replacements.map((it, at) => (
            <p key={at} class="whole-name">
              {names(it.gone)} became {names(it.new)}: {signed(it.cost_ns)}
            </p>
          ))}
        </Section>
      )}
      {diff.findings.length > 0 && (
        <Section title="Findings">
          <FindingsTable rows={diff.findings} />
        </Section>
      )}
    </>
  );
}

function Asking({ run, base, all }: { run: string; base: string; all: boolean }) {
  const asked = useCall(
    "Judge/Diff",
    base ? { run, bases: base.split(",") } : { run, like: {}, earlier: true },
  );
  return (
    <Answer of={asked}>
      {(diff) => (
        <>
          <Labels of={diff.labels} />
          <Result diff={diff} all={all} />
        </>
      )}
    </Answer>
  );
}

export const DiffView = ({ run = "", base = "", all }: Params) => (
  <>
    <Title text={run ? `${run} against ${base || "earlier runs"}` : "Compare runs"}>
      <span class="actions">
        <RunChoice
          label="Base"
          chosen={base}
          first={["", "the job's earlier runs"]}
          choose={(base) => adjust({ base })}
        />
        →
        <RunChoice label="Run" chosen={run} choose={(run) => adjust({ run })} />
        <Link to={{ view: "file_diff", run_a: base.split(",").at(-1), run_b: run }}>
          Pair builds by hand
        </Link>
      </span>
    </Title>
    {run ? (
      <Asking run={run} base={base} all={all === "1"} />
    ) : (
      <Empty>Choose a run, and what to compare it with.</Empty>
    )}
  </>
);
