// A run's Ranks tab: stragglers, each process's state, and a heat map of each kernel's time on each rank.
import { useCall } from "../../api";
import { Canvas } from "../../components/Canvas";
import { Badge, Section } from "../../components/layout";
import { KernelLink } from "../../components/links";
import { Notes } from "../../components/notes";
import { peakMemory, PythonStack } from "../../components/progress";
import { Await, Empty } from "../../components/states";
import { Table } from "../../components/Table";
import { duration, kernelName, ratio, words } from "../../format";
import type { HeatResponse, SourceStatus } from "../../messages";
import { colour } from "../../theme";
import type { RunTabProps } from "./tab";

const ROW = 20;
const [FAINTEST, FULLEST] = [0.01, 0.1];
const LABEL_WIDTH = 44;

function medianOf(values: number[]): number {
  const sorted = values.filter(Boolean).sort((a, b) => a - b);
  return sorted[(sorted.length - 1) >> 1] ?? 0;
}

function HeatMap({ heat, run }: { heat: HeatResponse; run: string }) {
  const { ranks, hosts, lines } = heat;
  const medians = lines.map((line) => medianOf(line.mean_ns));
  const draw = (ctx: CanvasRenderingContext2D, width: number) => {
    const step = width / ranks.length;
    const [slower, faster, level] = [colour("bad"), colour("accent"), colour("raised")];
    lines.forEach((line, row) => {
      ctx.globalAlpha = 1;
      ctx.fillStyle = level;
      ctx.fillRect(0, row * ROW, width, ROW - 1);
      // Draw the slowest ranks last and at least three pixels wide, so that one in a thousand is
      // still visible.
      const cells = line.mean_ns.map((ns, at) => ({
        at,
        off: ns ? ns / (medians[row] ?? ns) - 1 : 0,
      }));
      for (const { at, off } of cells.sort((a, b) => a.off - b.off)) {
        ctx.globalAlpha = Math.max(
          0,
          Math.min(1, (Math.abs(off) - FAINTEST) / (FULLEST - FAINTEST)),
        );
        ctx.fillStyle = off > 0 ? slower : faster;
        ctx.fillRect(at * step, row * ROW, Math.max(step - 1, 3), ROW - 1);
      }
    });
    ctx.globalAlpha = 1;
    ctx.fillStyle = colour("faint");
    ctx.textAlign = step > LABEL_WIDTH ? "center" : "left";
    for (
      let at = 0;
      at < ranks.length;
      at += 2 ** Math.max(0, Math.ceil(Math.log2(LABEL_WIDTH / step)))
    )
      ctx.fillText(
        String(ranks[at]),
        (at + (step > LABEL_WIDTH ? 0.5 : 0)) * step,
        (lines.length + 0.5) * ROW,
      );
  };
  const describe = (x: number, y: number, width: number) => {
    const [at, row] = [Math.floor((x / width) * ranks.length), Math.floor(y / ROW)];
    const [line, ns] = [lines[row], lines[row]?.mean_ns[at]];
    const time = ns
      ? `${duration(ns)}, ${ratio(ns / (medians[row] ?? ns))} the median rank's`
      : "not timed";
    return line && `rank ${ranks[at]} ${hosts[at]}\n${kernelName(line.kernel)}\n${time}`;
  };
  return (
    <div class="lanes">
      <ul>
        {lines.map((line) => (
          <li key={line.kernel} style={{ height: `${ROW}px` }}>
            <KernelLink kernel={line.kernel} run={run} />
          </li>
        ))}
        <li class="faint">rank</li>
      </ul>
      <Canvas label="Heat map" height={(lines.length + 1) * ROW} draw={draw} describe={describe} />
    </div>
  );
}

const isHeldUp = ({ state }: SourceStatus) => state !== "working" && state !== "ended";

/** How a process ended, in the words of `tlens status`, if that was not well. */
function badEnd({ end, exit_status, progress }: SourceStatus): string {
  if (end === "failed") return `exit ${exit_status}`;
  if (end === "disconnected")
    return progress?.stopped_ns ? "stopped, then died" : "killed or crashed";
  return end === "running" || end === "finished" ? "" : words(end);
}

function State({ of }: { of: SourceStatus }) {
  const trouble = isHeldUp(of) ? of.state : badEnd(of);
  return trouble ? <Badge tone="bad">{trouble}</Badge> : <>{of.state}</>;
}

/** Those that wait in a collective are held up by the others, so they come after them. */
const urgency = (it: SourceStatus) => (it.state === "waiting" ? 1 : isHeldUp(it) ? 2 : 0);

/** An imported file has no heartbeat, and so no state. */
function Processes({ run, everyMs }: { run: string; everyMs: number }) {
  const sources = useCall("Judge/Status", { filter: { run } }, everyMs).value?.runs[0]?.sources;
  if (!sources?.some((it) => it.progress)) return null;
  return (
    <Section title="Processes">
      <Table
        rows={sources.toSorted((a, b) => urgency(b) - urgency(a))}
        columns={[
          ["Rank", (it) => it.source?.rank, "figure"],
          ["Host", (it) => it.source?.host],
          ["Process", (it) => it.source?.pid, "figure"],
          ["State", (it) => <State of={it} />],
          ["Peak memory", (it) => peakMemory(it.progress), "figure"],
          ["Held up at", (it) => <PythonStack of={it.progress} />, "text"],
        ]}
      />
    </Section>
  );
}

export const Ranks = ({ run, everyMs }: RunTabProps) => (
  <>
    <Section title="Stragglers">
      <Await of={useCall("Judge/Regressions", { filter: { run } })}>
        {({ stragglers, straggler_notes }) => (
          <>
            {stragglers.length ? (
              <Table
                rows={stragglers}
                columns={[
                  ["Rank", (it) => it.rank, "figure"],
                  ["Host", (it) => it.host],
                  ["Trouble", (it) => words(it.kind)],
                  ["Against its peers", (it) => <b class="bad">{ratio(it.ratio)}</b>, "figure"],
                  [
                    "Step without it",
                    (it) =>
                      it.step_ns
                        ? `${duration(it.step_without_ns)} of ${duration(it.step_ns)}`
                        : "",
                    "figure",
                  ],
                  ["Cause", (it) => it.cause, "text"],
                ]}
              />
            ) : (
              <Empty>No rank is known to lag behind its peers.</Empty>
            )}
            <Notes of={straggler_notes.map((it) => `Note: ${it}.`)} />
          </>
        )}
      </Await>
    </Section>
    <Section
      title="Mean launch against the median rank"
      extra={
        <span class="legend">
          <i class="faster" /> 10 % faster <i class="slower" /> 10 % slower
        </span>
      }
    >
      <Await of={useCall("Views/Heat", { run }, everyMs * 6)}>
        {(heat) =>
          heat.ranks.length > 1 ? (
            <>
              <HeatMap heat={heat} run={run} />
              <Notes of={heat.notes} />
            </>
          ) : (
            <Empty>
              This takes the timed launches of two ranks or more. Give all of a job's ranks one run
              name.
            </Empty>
          )
        }
      </Await>
    </Section>
    <Processes run={run} everyMs={everyMs} />
  </>
);
