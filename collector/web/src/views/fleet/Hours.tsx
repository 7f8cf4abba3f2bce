// How the GPU-hours were spent: over time, by group, and the idle ones by cause.
import { Select } from "../../components/controls";
import { Bar, Facts, Section } from "../../components/layout";
import { Link } from "../../components/links";
import { type Column, Table } from "../../components/Table";
import { instant, number, plural, share } from "../../format";
import type { FleetResponse, FleetRow, IdleHours } from "../../messages";
import { type ParamChanges, updateParams, withParams } from "../../route";
import { DAY_NS } from "../home/filter";
import { amount, money, PARTS } from "./amounts";
import { Legend } from "./Legend";

const TICKS_MAX = 7;
const CAUSES: [keyof IdleHours, string][] = [
  ["data_loader", "Waiting for the data loader"],
  ["compiles", "Compiling or planning in mid-run"],
  ["synchronization", "Reading results back"],
  ["short_launches", "Launch overhead"],
  ["garbage_collection", "Garbage collection"],
  ["io", "Checkpoints and other I/O"],
  ["allocator", "The allocator"],
  ["cpu", "Waiting for a CPU"],
  ["python", "Other Python"],
  ["pauses", "Pauses outside the steady loop"],
  ["unknown", "A reason that is not known"],
];

const stepText = (ns: number) =>
  ns >= DAY_NS ? plural(ns / DAY_NS, "day") : plural((24 * ns) / DAY_NS, "hour");

const describe = (row: FleetRow) =>
  PARTS.filter(({ of }) => of(row) > 0)
    .map(({ name, of }) => `${name}: ${amount(of(row))} (${share(of(row) / row.gpu_hours)})`)
    .join("\n");

const Parts = ({ row }: { row: FleetRow }) => (
  <>
    {PARTS.map(({ style, of }) => (
      <i key={style} class={style} style={{ flexGrow: of(row) / row.gpu_hours || 0 }} />
    ))}
  </>
);

/** A round number a little above `value`, whose half is round too. */
function roundUp(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 1.2, 1.6, 2, 3, 4, 5, 6, 8].find((it) => it * power >= value) ?? 10);
}

function OverTime({ steps }: { steps: FleetRow[] }) {
  const top = roundUp(Math.max(...steps.map((step) => step.gpu_hours)));
  const every = Math.ceil(steps.length / TICKS_MAX);
  return (
    <div class="over-time" role="img" aria-label="GPU-hours over time">
      <div class="scale">
        {[top, top / 2, 0].map((value) => (
          <span key={value}>{amount(value)}</span>
        ))}
      </div>
      <div class="steps">
        {steps.map((step, at) => (
          <div key={step.start_ns} title={`${instant(step.start_ns)}\n${describe(step)}`}>
            <span class="parts" style={{ height: `${(100 * step.gpu_hours) / top}%` }}>
              <Parts row={step} />
            </span>
            {at % every === 0 && at + every / 2 < steps.length + 0.5 && (
              <time>{instant(step.start_ns).slice(5)}</time>
            )}
          </div>
        ))}
      </div>
    </div>
  );
}

/** Where a row's name leads: to the same view for that row alone, if the filter can say that. */
function targetOf(by: string, name: string): ParamChanges | undefined {
  if (by === "run") return { view: "run", run: name };
  if (by === "job") return withParams({ job: name, by: "run" });
  if (by === "host" || by === "gpu" || by === "team") return withParams({ [by]: name, by: "job" });
  return undefined;
}

function Groups({ fleet: { rows, by, currency } }: { fleet: FleetResponse }) {
  const most = rows[0]?.gpu_hours ?? 1;
  const nameOf = ({ name }: FleetRow) => {
    const to = targetOf(by, name);
    if (!name) return <span class="faint">unknown</span>;
    return to ? <Link to={to}>{name}</Link> : name;
  };
  return (
    <Table
      rows={rows}
      columns={[
        ["Name", nameOf, "name"],
        ["GPU-hours", (row) => amount(row.gpu_hours), "figure"],
        [
          "",
          (row) => (
            <span class="track" title={describe(row)}>
              <span class="parts" style={{ width: `${(100 * row.gpu_hours) / most}%` }}>
                <Parts row={row} />
              </span>
            </span>
          ),
          "figure",
        ],
        ...PARTS.map(({ name, of }): Column<FleetRow> => [
          name,
          (row) => (of(row) > 0 ? share(of(row) / row.gpu_hours) : ""),
          "figure",
        ]),
        ["Cost", (row) => money(row.cost, currency), "figure"],
        ["Runs", (row) => number(row.runs), "figure"],
      ]}
    />
  );
}

function IdleCauses({ idle, all }: { idle: IdleHours; all: number }) {
  return (
    <Table
      rows={CAUSES.filter(([cause]) => idle[cause] > 0)}
      columns={[
        ["Cause", ([, text]) => text, "text"],
        ["GPU-hours", ([cause]) => amount(idle[cause]), "figure"],
        ["Of idle", ([cause]) => share(idle[cause] / all), "figure"],
        ["", ([cause]) => <Bar part={idle[cause] / all} />, "figure"],
      ]}
    />
  );
}

export function Hours({ fleet, total }: { fleet: FleetResponse; total: FleetRow }) {
  return (
    <>
      <Facts
        large
        of={[
          ["GPU-hours", amount(total.gpu_hours)],
          ["In compute", share(total.compute_gpu_hours / total.gpu_hours)],
          ["Cost", money(total.cost, fleet.currency)],
          ["Of it idle, starting or hung", total.cost && money(total.lost_cost, fleet.currency)],
          ["Runs", number(total.runs)],
        ]}
      />
      <div class="fleet-charts">
        <Section
          title={`GPU-hours, in steps of ${stepText(fleet.step_ns)}`}
          extra={<Legend of={PARTS} />}
        >
          <OverTime steps={fleet.steps} />
        </Section>
        {total.idle && total.idle_gpu_hours > 0 && (
          <Section title="Idle time by cause">
            <IdleCauses idle={total.idle} all={total.idle_gpu_hours} />
          </Section>
        )}
      </div>
      <Section
        title="Who spent them"
        extra={
          <Select
            label="Group by"
            chosen={fleet.by}
            of={fleet.groups.map((group) => [group, `By ${group.replace(":", " ")}`])}
            choose={(by) => updateParams({ by })}
          />
        }
      >
        <Groups fleet={fleet} />
      </Section>
    </>
  );
}
