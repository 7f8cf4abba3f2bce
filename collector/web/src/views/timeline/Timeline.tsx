// A run's Timeline tab: raw launches over time, in lanes for steps, scopes, streams and ranks.
import { useEffect, useRef, useState } from "preact/hooks";
import { call, type Request, useCall, useLoaded } from "../../api";
import { Canvas } from "../../components/Canvas";
import { Select } from "../../components/controls";
import { Section } from "../../components/layout";
import { KernelLink, Link } from "../../components/links";
import { Notes } from "../../components/notes";
import { Await, Empty } from "../../components/states";
import { Table } from "../../components/Table";
import { duration, number, plural } from "../../format";
import type { TimelineResponse } from "../../messages";
import { parseCount, updateParams, withParams } from "../../route";
import { seriesOf } from "../../theme";
import type { RunTabProps } from "../run/tab";
import { drawTimeline } from "./draw";
import { AXIS, describe, idleOf, type Range, type Row, rowsOf } from "./rows";

const SHORTEST_NS = 1000;
const DEBOUNCE_MS = 150;
const LONGEST_MAX = 16;
const HEIGHT_MIN = 80;

/** A rank's name leads to its own streams, at the same instants. Its times count from its own
 * first launch. */
function Label({ row, range, source }: { row: Row; range: Range; source: number }) {
  const { lane, label } = row;
  const [since, until] = range.map((ns) => Math.max(0, ns - lane.source_start_ns));
  const isOther = row.kind === "ranks" && lane.source !== source;
  return (
    <li style={{ top: `${row.top}px`, height: `${row.height - 2}px` }} title={label}>
      <span class={row.kind === "scopes" ? "faint" : undefined}>
        {isOther ? (
          <Link to={withParams({ source: lane.source, since, until })}>{label}</Link>
        ) : (
          label
        )}
      </span>{" "}
      <span class="faint">{idleOf(lane)}</span>
    </li>
  );
}

/** Panning and zooming redraw the current data at once. Finer data is requested when the movement
 * stops. */
function Chart({ of, rows, source }: { of: TimelineResponse; rows: Row[]; source: number }) {
  const [moved, setMoved] = useState<Range>();
  const timer = useRef(0);
  const range: Range = moved ?? [of.since_ns, of.until_ns];
  const [since, length] = [range[0], range[1] - range[0]];
  useEffect(() => (timer.current ? undefined : setMoved(undefined)), [of]);
  useEffect(() => () => clearTimeout(timer.current), []);
  const move = (factor: number, around: number, shift: number) => {
    const span = Math.min(of.length_ns, Math.max(SHORTEST_NS, Math.round(length * factor)));
    const from = Math.round(
      Math.max(0, Math.min(of.length_ns - span, since + (length - span) * around + length * shift)),
    );
    setMoved([from, from + span]);
    clearTimeout(timer.current);
    timer.current = window.setTimeout(() => {
      timer.current = 0;
      updateParams({ since: from, until: from + span });
    }, DEBOUNCE_MS);
  };
  const keys: Record<string, (() => void) | undefined> = {
    "+": () => move(0.5, 0.5, 0),
    "-": () => move(2, 0.5, 0),
    ArrowLeft: () => move(1, 0, -0.25),
    ArrowRight: () => move(1, 0, 0.25),
  };
  return (
    <>
      <div class="controls">
        <Select
          label="Source"
          chosen={String(source)}
          of={of.sources.map((name, at) => [String(at), name])}
          choose={(source) => updateParams({ source })}
        />
        <button onClick={keys["+"]}>Zoom in</button>
        <button onClick={keys["-"]}>Zoom out</button>
        <button onClick={() => move(Infinity, 0, 0)}>All</button>
        <span class="faint">
          {duration(length)} of {duration(of.length_ns)}. Scroll or press + and − to zoom; drag or
          press ← and → to move.
        </span>
      </div>
      <div class="timeline">
        <ul aria-label="Lanes">
          {rows.map((row) => (
            <Label key={row.top} row={row} range={range} source={source} />
          ))}
        </ul>
        <div
          class="draggable"
          tabIndex={0}
          onKeyDown={(event) => keys[event.key]?.()}
          onPointerMove={(event) => {
            if (event.buttons === 1) move(1, 0, -event.movementX / event.currentTarget.clientWidth);
          }}
          onWheel={(event) => {
            const width = event.currentTarget.clientWidth;
            event.preventDefault();
            move(Math.exp(event.deltaY / 300), event.offsetX / width, event.deltaX / width);
          }}
        >
          <Canvas
            label="Timeline"
            height={Math.max(AXIS + HEIGHT_MIN, ...rows.map((it) => it.top + it.height))}
            draw={(ctx, width) => drawTimeline(ctx, width, range, rows)}
            describe={(x, y, width) =>
              describe(rows, since + (length * x) / width, length / width, y)
            }
          />
        </div>
      </div>
    </>
  );
}

function Longest({ of, run }: { of: TimelineResponse; run: string }) {
  const rows = of.kernels
    .slice(0, LONGEST_MAX)
    .map((it) => ({ ...it, name: of.names[it.name] ?? "" }));
  const around = (start: number, length: number) =>
    withParams({ since: Math.max(0, start - length), until: start + 2 * length });
  return (
    <Section
      title="Longest launches in view"
      extra={
        of.kernels.length > rows.length && (
          <span class="faint">
            {rows.length} of {plural(of.kernels.length, "kernel")}
          </span>
        )
      }
    >
      <Table
        rows={rows}
        columns={[
          [
            "Kernel",
            ({ name }) => (
              <span class="legend">
                <i style={{ background: `var(--${seriesOf(name)})` }} />{" "}
                <KernelLink kernel={name} run={run} />
              </span>
            ),
            "name",
          ],
          [
            "Longest launch",
            (it) => (
              <Link to={around(it.longest_start_ns, it.longest_ns)} title="Zoom in on it">
                {duration(it.longest_ns)}
              </Link>
            ),
            "figure",
          ],
          ["At", (it) => duration(it.longest_start_ns), "figure"],
          ["Launches", (it) => number(it.launches), "figure"],
          ["Total", (it) => duration(it.total_ns), "figure"],
        ]}
      />
    </Section>
  );
}

type Asked = Request<"Views/Timeline"> & { run: string; source: number };

/** A long run has more steps than one answer holds. They are asked for again only when the view
 * leaves those at hand, and then from a little before it. */
function useSteps({ run, source }: Asked, view: TimelineResponse) {
  const [since_ns, setSince] = useState(0);
  const steps = useCall("Views/Timeline", { run, source, since_ns, content: "steps" });
  const known = steps.stale ? undefined : steps.value;
  useEffect(() => {
    if (!known) return;
    const length = known.until_ns - known.since_ns;
    const isPast = view.until_ns > known.until_ns && view.since_ns > known.since_ns + length / 2;
    if (view.since_ns < known.since_ns || (isPast && known.until_ns < known.length_ns))
      setSince(Math.max(0, Math.round(view.since_ns - length / 4)));
  }, [known, view]);
  const isCut = known && known.until_ns < Math.min(view.until_ns, known.length_ns);
  const notes = isCut
    ? [
        `There are too many steps to draw, so they end at ${duration(known.until_ns)}. Zoom in on a later time to see its steps.`,
      ]
    : [];
  return { value: steps.value, notes: notes.concat(steps.error ?? []) };
}

/** Steps and ranks take longer to read, so they are asked for apart and drawn when they come. */
function Lanes({ of, asked }: { of: TimelineResponse; asked: Asked }) {
  const { run, source } = asked;
  const steps = useSteps(asked, of);
  const { since_ns, until_ns } = of;
  const request = { run, source, since_ns, until_ns, content: "ranks" } as const;
  const ranks = useLoaded(JSON.stringify(request), async () =>
    of.sources.length > 1 ? call("Views/Timeline", request) : undefined,
  );
  const rows = rowsOf(of, steps.value, ranks.value);
  return (
    <>
      <Chart of={of} rows={rows} source={source} />
      <p class="faint">
        Where launches are too short to draw, a bar's height is the share of time that was busy. The
        idle shares are of the time in view, which may include start-up.
        {rows.some((it) => it.lane.unobserved_ns.length) && " Hatched time was not observed."}
        {steps.value?.lanes.length === 0 &&
          " No steps are drawn, because no kernel repeats regularly enough to mark them."}
      </p>
      <Notes of={of.notes.concat(steps.notes, ranks.value?.notes ?? [], ranks.error ?? [])} />
    </>
  );
}

function SourceTimeline({ asked }: { asked: Asked }) {
  return (
    <Await of={useCall("Views/Timeline", asked)} keep>
      {(answer) =>
        answer.length_ns ? (
          <>
            {answer.removed_until_ns > 0 && (
              <Notes
                of={[`Retention has removed the first ${duration(answer.removed_until_ns)}.`]}
              />
            )}
            <Lanes of={answer} asked={asked} />
            <Longest of={answer} run={asked.run} />
          </>
        ) : answer.launches_removed ? (
          <Empty>
            Retention has removed this run's{" "}
            {plural(answer.launches_removed, "raw launch", "raw launches")}. Its counts and times
            stay.
          </Empty>
        ) : (
          <Empty>
            This run kept no raw launches. It recorded none, its files had only totals, or the
            agent's --raw-budget was spent.
          </Empty>
        )
      }
    </Await>
  );
}

export function Timeline({ run, params }: RunTabProps) {
  const range = { since_ns: parseCount(params.since), until_ns: parseCount(params.until) };
  const source = parseCount(params.source);
  return <SourceTimeline key={source} asked={{ run, source, ...range }} />;
}
