// The ways in which the memory view can colour a tensor's cells, each with its legend.
import { number } from "../../format";
import { colour } from "../../theme";
import { blocksText, type Cell, type Picture } from "./pictures";
import { briefly, rangeOf } from "./values";

export const COLOUR_MODES = {
  access: "Colour by access",
  value: "Colour by value",
  blocks: "All blocks: which touch it",
  count: "All blocks: how many touch it",
};
export type ColourMode = keyof typeof COLOUR_MODES;

export interface Colouring {
  /** Undefined leaves the cell as the empty tensor is. */
  fill: (cell: Cell) => string | undefined;
  /** A scale's two ends and its colours from one to the other. */
  scale?: { low: string; high: string; colours: string[] };
  keys: [fill: string, text: string][];
}

/** Masked lanes and faults keep their colours in every mode. */
export const STANDING_OUT = ["masked", "outside", "raced"];

const SHADES = 32;
const KEYS_MAX = 8;
const LEGEND_LETTERS = 20;
const GOLDEN_ANGLE = 137.508; // Gives hues that stay apart, however many there are.

const mix = (from: string, to: string, part: number) =>
  `color-mix(in oklab, ${from}, ${to} ${Math.round(100 * part)}%)`;

function ramp(to: string): string[] {
  const [zero, end] = [colour("value-zero"), colour(to)];
  return Array.from({ length: SHADES + 1 }, (_, at) => mix(zero, end, at / SHADES));
}

function byAccess(): Colouring {
  const fills = new Map<string, [earlier: string, own: string]>();
  const fill = ({ state, isOwn }: Cell) => {
    if (!state) return undefined;
    const own = fills.get(state)?.[1] ?? colour(`cell-${state}`);
    if (!fills.has(state)) fills.set(state, [mix(colour("raised"), own, 0.35), own]);
    return isOwn ? own : fills.get(state)?.[0];
  };
  return { fill, keys: [] };
}

/** Values on both sides of zero get two hues, which meet there. */
function byValue(picture: Picture): Colouring {
  const range = rangeOf(picture.cells.map((it) => it.value));
  const [low, high] = [Number(range[0]), Number(range[1])];
  const [above, below, special] = [ramp("value-high"), ramp("value-low"), colour("value-special")];
  const shade = (value: number) => {
    const [zero, reach] =
      low < 0 && high > 0 ? [0, Math.max(-low, high)] : [high <= 0 ? high : low, high - low];
    const at = reach ? Math.round((SHADES * Math.abs(value - zero)) / reach) : 0;
    return (value < zero ? below : above)[at] ?? special;
  };
  const colours = above.map((_, at) => shade(low + ((high - low) * at) / SHADES));
  const isSpecial = ({ value }: Cell) => value !== undefined && !Number.isFinite(Number(value));
  return {
    fill: ({ value }) => (value === undefined ? undefined : shade(Number(value))),
    scale: picture.values.length
      ? { low: briefly(range[0], LEGEND_LETTERS), high: briefly(range[1], LEGEND_LETTERS), colours }
      : undefined,
    keys: picture.cells.some(isSpecial) ? [[special, "NaN or infinite"]] : [],
  };
}

function byBlocks(picture: Picture): Colouring {
  const [fills, tone] = [new Map<string[] | undefined, string>(), colour("hue-tone")];
  for (const { blocks } of picture.cells)
    if (blocks && !fills.has(blocks))
      fills.set(blocks, `hsl(${(215 + fills.size * GOLDEN_ANGLE) % 360} ${tone})`);
  const keys = [...fills]
    .slice(0, KEYS_MAX)
    .map(([blocks = [], fill]): [string, string] => [fill, blocksText(blocks)]);
  if (fills.size > KEYS_MAX)
    keys.push(["transparent", `and ${number(fills.size - KEYS_MAX)} more; point at a cell`]);
  return { fill: ({ blocks }) => fills.get(blocks), keys };
}

function byCount(picture: Picture): Colouring {
  const [low, high] = rangeOf(picture.cells.map((it) => it.blocks?.length)).map(Number);
  const colours = ramp("value-high");
  const shade = (count: number) => Math.ceil((SHADES * count) / (high || 1));
  return {
    fill: ({ blocks }) => blocks && colours[shade(blocks.length)],
    scale: { low: `${low}`, high: `${high} blocks`, colours: colours.slice(shade(low ?? 0)) },
    keys: [],
  };
}

/** Only a tensor is shared by blocks, so other pictures then keep the colours of access. */
export function colouringOf(picture: Picture, mode: ColourMode): Colouring {
  const access = byAccess();
  if (mode === "access" || (mode !== "value" && !picture.isTensor)) return access;
  const chosen = { value: byValue, blocks: byBlocks, count: byCount }[mode](picture);
  const standsOut = ({ isOwn, state }: Cell) => isOwn && STANDING_OUT.includes(state ?? "");
  return { ...chosen, fill: (cell) => (standsOut(cell) ? access.fill(cell) : chosen.fill(cell)) };
}
