// A flame graph of time. Given what each leaf added since a base, it is coloured by that.
import { duration, share, signed } from "../format";
import { updateParams } from "../route";

const SERIES = 8;
const WIDTH_MIN = 0.002; // Of the graph. A narrower frame could not be seen.
const FULL_COLOUR_FROM = 0.5; // The share of a frame's time that was added or saved.

export interface FlameLeaf {
  path: string[];
  ns: number;
  addedNs?: number;
  /** Lines for the tooltip of its last frame. */
  details?: string[];
  /** A colour of the theme's series for its frames. Otherwise they are coloured by depth. */
  series?: number;
}

interface Frame {
  name: string;
  path: string[];
  ns: number;
  addedNs: number;
  children: Map<string, Frame>;
  details?: string[];
  series?: number;
}

function treeOf(leaves: FlameLeaf[]): Frame {
  const newFrame = (name: string, path: string[]): Frame => ({
    name,
    path,
    ns: 0,
    addedNs: 0,
    children: new Map(),
  });
  const root = newFrame("all", []);
  for (const { path, ns, addedNs = 0, details, series } of leaves) {
    const frames = [root];
    let at = root;
    for (const name of path) {
      const child = at.children.get(name) ?? newFrame(name, [...at.path, name]);
      child.series ??= series;
      at.children.set(name, child);
      frames.push((at = child));
    }
    at.details ??= details;
    for (const frame of frames) {
      frame.ns += ns;
      frame.addedNs += addedNs;
    }
  }
  return root;
}

function colourOf(frame: Frame, compared: boolean): string {
  const series = (frame.series ?? frame.path.length) % SERIES;
  if (!compared) return frame.details ? "var(--raised)" : `var(--series-${series})`;
  const strength = Math.min(Math.abs(frame.addedNs) / frame.ns / FULL_COLOUR_FROM, 1);
  const tone = frame.addedNs > 0 ? "bad" : "good";
  return `color-mix(in srgb, var(--${tone}) ${Math.round(60 * strength)}%, var(--raised))`;
}

function Frames(props: { frame: Frame; width: number; all: Frame; of: number; compared: boolean }) {
  const { frame, width, all, compared } = props;
  const title = [
    frame.path.join(" > ") || frame.name,
    `${duration(frame.ns)}, ${share(frame.ns / all.ns)}`,
    compared && `${signed(frame.addedNs)} for the same work`,
    ...(frame.details ?? []),
  ];
  const children = [...frame.children.values()]
    .filter((child) => child.ns >= WIDTH_MIN * props.of)
    .sort((a, b) => b.ns - a.ns);
  return (
    <div style={{ width: `${100 * width}%` }}>
      <button
        style={{ background: colourOf(frame, compared) }}
        title={title.filter(Boolean).join("\n")}
        onClick={() => updateParams({ frame: frame.path.join("\n") })}
      >
        {frame.name}
      </button>
      <div class="below">
        {children.map((child) => (
          <Frames key={child.name} {...props} frame={child} width={child.ns / frame.ns} />
        ))}
      </div>
    </div>
  );
}

/** `zoomed` is the path of the frame that fills the graph, a name on each line. */
export function Flame({ leaves, zoomed = "" }: { leaves: FlameLeaf[]; zoomed?: string }) {
  const all = treeOf(leaves);
  const above: Frame[] = [];
  let frame = all;
  for (const name of zoomed.split("\n")) {
    const child = frame.children.get(name);
    if (!child?.ns) break;
    above.push(frame);
    frame = child;
  }
  const compared = leaves.some((leaf) => leaf.addedNs !== undefined);
  return (
    <figure class="flame" aria-label="Flame graph">
      {above.map((it) => (
        <button key={it.path.length} onClick={() => updateParams({ frame: it.path.join("\n") })}>
          {it.name}
        </button>
      ))}
      <Frames frame={frame} width={1} all={all} of={frame.ns} compared={compared} />
    </figure>
  );
}
