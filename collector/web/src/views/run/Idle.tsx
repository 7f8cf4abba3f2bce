// A run's Idle time tab: what its GPUs wait for, as `tlens why --idle` shows it.
import { useCall } from "../../api";
import { Flame, type FlameLeaf } from "../../components/Flame";
import { Bar, Facts, Section } from "../../components/layout";
import { frameText, Notes } from "../../components/notes";
import { Await, Empty } from "../../components/states";
import { Table } from "../../components/Table";
import { duration, fileAndLine, share } from "../../format";
import type { HostReport, IdleCause, ProcessUsage } from "../../messages";
import type { RunTabProps } from "./tab";

const UNEXPLAINED = "something else";
const SHARE_MIN = 0.0005; // Of the wall time, for the unexplained part to be listed.

type Row = Omit<IdleCause, "cause">;

function rowsOf({ causes, unexplained_share: rest }: HostReport): Row[] {
  const [first] = causes;
  const step_ns = first?.share ? (first.step_ns * rest) / first.share : 0;
  const unexplained = { name: UNEXPLAINED, share: rest, step_ns, file: "", line: 0, function: "" };
  return rest >= SHARE_MIN ? [...causes, unexplained] : causes;
}

function Causes({ host }: { host: HostReport }) {
  const rows = rowsOf(host);
  const all = rows.reduce((sum, it) => sum + it.share, 0);
  return (
    <Table
      rows={rows}
      columns={[
        ["The GPU waits for", (it) => it.name],
        [host.at_most ? "At most" : "Of the time", (it) => share(it.share), "figure"],
        ["", (it) => <Bar part={it.share / all} />, "figure"],
        ["A step", (it) => (it.step_ns ? duration(it.step_ns) : ""), "figure"],
        ["Above all at", (it) => (it.file ? frameText(it) : ""), "name"],
      ]}
    />
  );
}

function leavesOf(host: HostReport): FlameLeaf[] {
  const leaves = host.stacks.map(({ cause, stack, idle_ns }): FlameLeaf => {
    const series = host.causes.findIndex((it) => it.cause === cause);
    const name = host.causes[series]?.name ?? cause;
    const frames = (stack?.frames ?? []).map((it) =>
      it.file ? `${it.function} (${fileAndLine(it.file, it.line)})` : it.function,
    );
    return { path: [name, ...frames], ns: idle_ns, series: 1 + series };
  });
  const rest = { path: [UNEXPLAINED], ns: host.unexplained_share * host.wall_ns, details: [] };
  return rest.ns > 0 ? [...leaves, rest] : leaves;
}

function Counters({ host, job }: { host: HostReport; job: ProcessUsage }) {
  const rows: [string, ProcessUsage][] = [["The job", job]];
  if (host.workers)
    rows.push([`Its data loader's workers (${host.worker_count.toFixed(0)})`, host.workers]);
  const retries = host.allocator_retries_per_s;
  return (
    <Section title="The host">
      <Table
        rows={rows}
        columns={[
          ["Processes", ([name]) => name, "name"],
          ["CPUs used", ([, it]) => it.cpu_share.toFixed(2), "figure"],
          ["Waiting for a CPU", ([, it]) => share(it.cpu_wait_share), "figure"],
          ["Waiting for I/O", ([, it]) => share(it.io_wait_share), "figure"],
          ["Major page faults a second", ([, it]) => it.major_faults_per_s.toFixed(1), "figure"],
        ]}
      />
      <Facts
        large
        of={[
          ["Throttled by its CPU limit", host.throttled_share && share(host.throttled_share)],
          ["In garbage collection", share(host.collecting_share)],
          [
            "Collections a second, generations 0 to 2",
            host.collections_per_s.map((it) => Number(it).toFixed(1)).join(", "),
          ],
          ["Allocator's retries a second", retries && retries.toPrecision(2)],
        ]}
      />
    </Section>
  );
}

function notesOf(host: HostReport): string[] {
  return [
    host.at_most && "It is not known when the GPU had work, so each time is only an upper bound.",
    host.unexplained_share >= SHARE_MIN &&
      !host.at_most &&
      `For “${UNEXPLAINED}”, the host had given the GPU work. Look for another process on the GPU, or a stream that waits for an event.`,
    host.samples === 0 &&
      "A profiler slows the host, so some of a trace's idle time may be its own. A trace gives the line at which a function begins.",
  ].filter((it) => it !== false);
}

export const Idle = ({ run, params, everyMs }: RunTabProps) => (
  <Await of={useCall("Judge/Why", { filter: { run } }, everyMs * 6)}>
    {({ host }) =>
      !host ? (
        <Empty>
          The causes of this run's idle time are not known. They need samples of a live job's host,
          or a trace with CPU events, and nearly every launch's time.
        </Empty>
      ) : (
        <>
          {rowsOf(host).length === 0 ? (
            <Empty>The GPU was never seen to wait.</Empty>
          ) : (
            <>
              <Section title="Idle time by cause">
                <Causes host={host} />
                <Notes of={notesOf(host)} />
              </Section>
              <Section title="Where the host was meanwhile">
                <Flame leaves={leavesOf(host)} zoomed={params.frame} />
              </Section>
            </>
          )}
          {host.job && <Counters host={host} job={host.job} />}
        </>
      )
    }
  </Await>
);
