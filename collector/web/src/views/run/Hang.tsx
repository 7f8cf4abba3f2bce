// The top of the page of a run that hung or failed: the diagnosis, and who waits for whom.
import { useCall } from "../../api";
import { CallStack } from "../../components/notes";
import { number, plural } from "../../format";
import type { Hang as Diagnosis, HangWait, Stack } from "../../messages";

const BOX = { width: 270, height: 58 };
const GAP = { x: 44, y: 10 };
const ROWS_MAX = 6;
const RANGES_MAX = 4;

/** As in "ranks 0-2, 7", and cut short if the list is long. */
function rankList(ranks: number[]): string {
  const ranges: [number, number][] = [];
  for (const rank of ranks) {
    const last = ranges.at(-1);
    if (last?.[1] === rank - 1) last[1] = rank;
    else ranges.push([rank, rank]);
  }
  const named = ranges.slice(0, RANGES_MAX);
  const more = ranks.length - named.reduce((sum, [first, last]) => sum + last - first + 1, 0);
  const text = named
    .map(([first, last]) =>
      last > first ? `${first}${last > first + 1 ? "-" : ", "}${last}` : first,
    )
    .join(", ");
  return `${ranks.length === 1 ? "rank" : "ranks"} ${text}${more ? ` and ${number(more)} more` : ""}`;
}

interface Box {
  lines: string[];
  column: number;
  row: number;
  wait?: HangWait;
}

const WHAT = {
  failed: "failed",
  absent: "never came",
  stuck: "GPU held by other work",
  silent: "not heard from",
} as Partial<Record<Diagnosis["kind"], string>>;

/** Culprits that are in no collective come first, and then each depth has a column. */
function boxesOf(hang: Diagnosis): Box[] {
  const what = hang.culprits.length > 0 ? WHAT[hang.kind] : undefined;
  const boxes: Box[] = what ? [{ lines: [rankList(hang.culprits), what], column: 0, row: 0 }] : [];
  for (const wait of hang.waits) {
    const column = wait.depth + (what ? 1 : 0);
    const row = boxes.filter((box) => box.column === column).length;
    const missing = [...wait.absent, ...wait.unheard].sort((a, b) => a - b);
    const state = missing.length
      ? `waits for ${rankList(missing)}`
      : wait.calls.length > 1 && hang.kind === "mismatch"
        ? "its ranks disagree"
        : "no rank is known to be missing";
    if (row < ROWS_MAX)
      boxes.push({
        lines: [wait.text, `inside: ${rankList(wait.inside)}`, state],
        column,
        row,
        wait,
      });
  }
  return boxes;
}

const left = (box: Box) => box.column * (BOX.width + GAP.x);
const top = (box: Box) => box.row * (BOX.height + GAP.y);

/** An arrow within one column, as in a deadlock, bends out to the right. */
function arrow(from: Box, to: Box): string {
  const [y1, y2] = [top(from) + BOX.height / 2, top(to) + BOX.height / 2];
  const isBack = to.column < from.column;
  const x1 = left(from) + (isBack ? 0 : BOX.width);
  const x2 = left(to) + (to.column > from.column ? 0 : BOX.width);
  const bend = GAP.x * (isBack || to.row > from.row ? 0.5 : 0.9);
  const [c1, c2] = [x1 + (isBack ? -bend : bend), x2 + (to.column > from.column ? -bend : bend)];
  return `M${x1},${y1} C${c1},${y1} ${c2},${y2} ${x2},${y2}`;
}

function Graph({ hang }: { hang: Diagnosis }) {
  const boxes = boxesOf(hang);
  const culprits = new Set(hang.culprits);
  const waitsFor = ({ wait }: Box, to: Box) =>
    to.wait
      ? wait?.waits_for.some((index) => hang.waits[index] === to.wait)
      : wait && [...wait.absent, ...wait.unheard].some((rank) => culprits.has(rank));
  const width = Math.max(...boxes.map(left)) + BOX.width + GAP.x;
  const height = Math.max(...boxes.map(top)) + BOX.height;
  const hidden = hang.waits.length + hang.waits_left_out - boxes.filter((it) => it.wait).length;
  return (
    <>
      <div class="waits" role="figure" aria-label="Who waits for whom" tabIndex={0}>
        <svg width={width} height={height} aria-hidden="true">
          <marker
            id="tip"
            viewBox="0 0 8 8"
            refX="8"
            refY="4"
            markerWidth="6"
            markerHeight="6"
            orient="auto"
          >
            <polygon points="0,0 8,4 0,8" />
          </marker>
          {boxes.flatMap((from, i) =>
            boxes.map(
              (to, j) =>
                waitsFor(from, to) && (
                  <path key={`${i} ${j}`} d={arrow(from, to)} marker-end="url(#tip)" />
                ),
            ),
          )}
        </svg>
        {boxes.map((box, at) => (
          <div
            key={at}
            class={box.column === 0 ? "origin" : undefined}
            style={{
              left: `${left(box)}px`,
              top: `${top(box)}px`,
              width: `${BOX.width}px`,
              height: `${BOX.height}px`,
            }}
            title={[...box.lines, box.wait?.calls[0]?.place].filter(Boolean).join("\n")}
          >
            {box.lines.map((line, nth) => (
              <div key={nth} class="one-line">
                {line}
              </div>
            ))}
          </div>
        ))}
      </div>
      <p class="faint">
        An arrow points to what is waited for.
        {hidden > 0 && ` ${plural(hidden, "more wait is", "more waits are")} not drawn.`}
      </p>
    </>
  );
}

export function Hang({ run, everyMs }: { run: string; everyMs: number }) {
  const { value, stale } = useCall("Judge/Status", { filter: { run } }, everyMs);
  const status = stale ? undefined : value?.runs[0];
  if (!status || !(status.hang ?? (!status.live && status.first_failure))) return null;
  const { hang, first_failure: failure } = status;
  const stacks: [string, Stack | null | undefined][] = [
    ...(hang?.waits[0]?.calls ?? []).map((it): [string, Stack | null] => [
      `The call of ${rankList(it.ranks)}, ${it.text}`,
      it.stack,
    ]),
    ...(hang?.last_calls ?? []).map((it): [string, Stack | null] => [
      `The last call of ${rankList(it.ranks)}, ${it.text}`,
      it.stack,
    ]),
    ...(hang?.host_stacks ?? []).map((it): [string, Stack | null] => [
      `The stack of ${rankList(it.ranks)}`,
      it.stack,
    ]),
    [`The failure of rank ${failure?.rank}`, failure?.stack],
  ];
  return (
    <section class="verdict hang" aria-label="Why this run stopped">
      <h2>{hang ? (status.live ? "This run hangs" : "This run hung") : "This run failed"}</h2>
      <ul>
        {status.causes.map((cause, at) => (
          <li key={at}>{cause}</li>
        ))}
      </ul>
      {hang && hang.waits.length > 0 && <Graph hang={hang} />}
      {stacks.map(
        ([title, stack]) =>
          stack && (
            <details key={title}>
              <summary>{title}</summary>
              <CallStack of={stack} />
            </details>
          ),
      )}
    </section>
  );
}
