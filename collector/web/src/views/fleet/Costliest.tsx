// The fleet's largest wastes, and its costliest kernels and operators.
import type { ComponentChildren } from "preact";
import { Badge, Bar, Section } from "../../components/layout";
import { KernelLink, Link, RunLink } from "../../components/links";
import { Sentence } from "../../components/notes";
import { Empty } from "../../components/states";
import { Table } from "../../components/Table";
import { fileAndLine, number, share } from "../../format";
import type { FleetKernel, FleetResponse, FleetWaste } from "../../messages";
import { amount, money } from "./amounts";
import { Legend } from "./Legend";

/** Each gives its share of a kernel's time. */
const PEAK_PARTS: { name: string; style: string; of: (row: FleetKernel) => number }[] = [
  {
    name: "Needed at the peak",
    style: "compute",
    of: (row) => row.share_known * row.share_of_peak,
  },
  { name: "To gain", style: "idle", of: (row) => row.share_known * (1 - row.share_of_peak) },
  { name: "Unknown", style: "not-seen", of: (row) => 1 - row.share_known },
];

const boundOf = ({ waste }: FleetWaste) => (waste?.at_most ? "≤ " : waste?.at_least ? "≥ " : "");

export function Wastes({ fleet: { wastes, currency } }: { fleet: FleetResponse }) {
  const most = wastes[0]?.weekly_gpu_hours;
  if (most === undefined) return <Empty>No known cause costs any run 1 % of its time.</Empty>;
  return (
    <Table
      rows={wastes}
      columns={[
        ["GPU-hours a week", (row) => boundOf(row) + amount(row.weekly_gpu_hours), "figure"],
        ["", (row) => <Bar part={row.weekly_gpu_hours / most} />, "figure"],
        ["Cost a week", (row) => money(row.weekly_cost, currency), "figure"],
        ["Job", ({ job }) => <Link to={{ job }}>{job}</Link>],
        ["User", (row) => row.user],
        ["Line", (row) => row.file && fileAndLine(row.file, row.line)],
        [
          "Cause",
          (row) => (
            <>
              In <RunLink run={row.run} />: {row.waste?.text}{" "}
              {!row.in_latest_run && <Badge tone="good">not in the latest run</Badge>}
              <p>
                <Sentence of={row.waste?.remedy ?? ""} />
              </p>
            </>
          ),
          "text",
        ],
      ]}
    />
  );
}

function CostTable(props: {
  rows: FleetKernel[];
  currency: string;
  name: (row: FleetKernel) => ComponentChildren;
}) {
  const most = props.rows[0]?.gpu_hours ?? 1;
  const ifKnown = (text: (row: FleetKernel) => string) => (row: FleetKernel) =>
    row.share_known > 0 && text(row);
  return (
    <Table
      rows={props.rows}
      columns={[
        ["Name", props.name, "name"],
        ["Class", (row) => row.class],
        ["GPU-hours", (row) => amount(row.gpu_hours), "figure"],
        [
          "",
          (row) => (
            <span class="track">
              <span class="parts" style={{ width: `${(100 * row.gpu_hours) / most}%` }}>
                {PEAK_PARTS.map(({ style, of }) => (
                  <i key={style} class={style} style={{ flexGrow: of(row) }} />
                ))}
              </span>
            </span>
          ),
          "figure",
        ],
        ["Of peak", ifKnown((row) => share(row.share_of_peak)), "figure"],
        ["Known for", ifKnown((row) => share(row.share_known)), "figure"],
        ["Hours to gain", ifKnown((row) => amount(row.below_peak_gpu_hours)), "figure"],
        ["Cost", (row) => money(row.cost, props.currency), "figure"],
        ["Jobs", (row) => number(row.jobs), "figure"],
      ]}
    />
  );
}

export const Kernels = ({ fleet: { kernels, operators, currency } }: { fleet: FleetResponse }) => (
  <>
    <Section title="The costliest kernels" extra={<Legend of={PEAK_PARTS} />}>
      <CostTable
        rows={kernels}
        currency={currency}
        name={(row) => <KernelLink kernel={row.name} run={row.run} />}
      />
    </Section>
    <Section title="The costliest operators">
      {operators.length ? (
        <CostTable
          rows={operators}
          currency={currency}
          name={({ name, run }) => <Link to={{ view: "run", run, tab: "operators" }}>{name}</Link>}
        />
      ) : (
        <Empty>No run has operators. PyTorch and JAX jobs get them after a few steps.</Empty>
      )}
    </Section>
  </>
);
