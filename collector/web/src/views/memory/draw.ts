// Draws the memory view's tensor cells (a scene, see scene.ts), one plane at a time from the back.
// Only what is in view costs time.
import { colour } from "../../theme";
import type { Colouring } from "./colouring";
import type { Index } from "./lanes";
import type { Interval, Layout } from "./layout";
import type { Cell } from "./pictures";
import { type Camera, cellSize, MARGIN, type Placed, planeMatrix, type Scene } from "./scene";
import { briefly } from "./values";

// Pixels for each cell or tile, from which it gets lines around it, or text.
const [LINES_MIN, TEXT_MIN, TILES_MIN, CAPTION_MIN] = [6, 20, 8, 48];
const RULER = 16;
const FAULTS = 4; // The top layer.
const [CELL_MIN, FAULT_MIN] = [1.5, 4]; // Pixels, however far one zooms out.
const SEE_THROUGH = 0.3;

export interface Drawing {
  scene: Scene;
  camera: Camera;
  colouring: Colouring;
  /** Outline the operation's cells, because their colour does not set them apart. */
  outlined: boolean;
  /** The first and last index of a range of cells to point out. */
  marked?: [Index, Index];
}

/** The part of a plane that is in view, and the pixel of each of its coordinates. */
interface View {
  ctx: CanvasRenderingContext2D;
  xs: Interval;
  ys: Interval;
  /** A cell's width and height in pixels, and the smaller of the two. */
  cell: [number, number];
  scale: number;
  x: (cells: number) => number;
  y: (cells: number) => number;
}

/** A canvas computes in single precision, so pixels count from the view's corner, and not from the
 * first cell of what may be a huge tensor. */
function enterPlane(
  ctx: CanvasRenderingContext2D,
  camera: Camera,
  z: number,
  size: number[],
): View {
  const [matrix, cell] = [planeMatrix(camera, z), cellSize(camera)];
  const corners = [0, size[0]].flatMap((x) =>
    [0, size[1]].map((y) => matrix.inverse().transformPoint({ x, y })),
  );
  const [xs, ys] = (["x", "y"] as const).map((side) => {
    const all = corners.map((it) => it[side]);
    return [Math.min(...all), Math.max(...all)];
  }) as [Interval, Interval];
  const { a, b, c, d, e, f } = matrix.translate(xs[0], ys[0]).scale(1 / cell[0], 1 / cell[1]);
  ctx.transform(a, b, c, d, e, f);
  const x = (cells: number) => (cells - xs[0]) * cell[0];
  const y = (cells: number) => (cells - ys[0]) * cell[1];
  return { ctx, xs, ys, cell, scale: camera.scale, x, y };
}

function rectangle({ xs, ys, x, y }: View, across: Interval, down: Interval) {
  const [left, right] = [x(Math.max(across[0], xs[0] - 1)), x(Math.min(across[1], xs[1] + 1))];
  const [top, bottom] = [y(Math.max(down[0], ys[0] - 1)), y(Math.min(down[1], ys[1] + 1))];
  return [left, top, Math.max(0, right - left), Math.max(0, bottom - top)] as const;
}

/** The tensor's tiles that are in view, without the empty end of a wrapped axis's last row. */
function tilesIn(view: View, layout: Layout): [Interval, Interval][] {
  const [endX, endY] = layout.lastRowEnd ?? [Infinity, Infinity];
  return layout.tiles(1, view.ys, TILES_MIN / view.cell[1]).flatMap(([top, bottom]) =>
    layout.tiles(0, view.xs, TILES_MIN / view.cell[0]).flatMap(([left, right]) => {
      const pieces: [Interval, Interval][] = [
        [
          [left, right],
          [top, Math.min(bottom, endY)],
        ],
        [
          [left, Math.min(right, endX)],
          [Math.max(top, endY), bottom],
        ],
      ];
      return pieces.filter(([across, down]) => across[1] > across[0] && down[1] > down[0]);
    }),
  );
}

function drawTiles(view: View, tiles: [Interval, Interval][], withLines: boolean) {
  const { ctx, xs, ys } = view;
  ctx.fillStyle = colour("raised");
  for (const tile of tiles) ctx.fillRect(...rectangle(view, ...tile));
  ctx.fillStyle = colour("surface");
  for (const [across, down] of withLines ? tiles : []) {
    const [left, top, wide, high] = rectangle(view, across, down);
    const lines = ([from, to]: Interval, within: Interval) => {
      const first = from + Math.max(1, Math.floor(within[0] - from));
      const length = Math.min(to, within[1]) - first + 1;
      return Array.from({ length }, (_, nth) => first + nth);
    };
    for (const x of lines(across, xs)) ctx.fillRect(view.x(x) - 1, top, 1, high);
    for (const y of lines(down, ys)) ctx.fillRect(left, view.y(y) - 1, wide, 1);
  }
}

/** From the bottom: the tensor's contents, earlier accesses, masked lanes, other lanes and faults. */
function layerOf({ isOwn, state }: Cell): number {
  if (!isOwn) return state ? 1 : 0;
  return state === "masked" ? 2 : state === "outside" || state === "raced" ? FAULTS : 3;
}

function drawCells(view: View, cells: Placed[], colouring: Colouring, withText: boolean) {
  const { ctx, xs, ys, scale } = view;
  const sideOf = (pixels: number, least: number) =>
    pixels >= LINES_MIN ? pixels - 1 : Math.max(pixels + 0.5, least);
  const size = Math.min(12, Math.max(8, scale / 3.5));
  const letters = Math.floor((scale - 4) / (0.58 * size));
  const [ink, faint, empty] = [colour("text"), colour("faint"), colour("raised")];
  [ctx.textAlign, ctx.font] = ["center", `${size}px system-ui, sans-serif`];
  // Setting a style is slow, so small cells are gathered by colour, in layers that keep their order.
  const small = Array.from({ length: FAULTS + 1 }, () => new Map<string, Placed[]>());
  for (const placed of cells) {
    const { x, y, cell } = placed;
    if (x + 1 < xs[0] || x > xs[1] || y + 1 < ys[0] || y > ys[1]) continue;
    const fill = colouring.fill(cell);
    if (!withText) {
      const groups = small[layerOf(cell)];
      if (fill && !groups?.get(fill)?.push(placed)) groups?.set(fill, [placed]);
      continue;
    }
    ctx.fillStyle = fill ?? empty;
    ctx.fillRect(view.x(x), view.y(y), scale - 1, scale - 1);
    if (cell.value === undefined) continue;
    ctx.fillStyle = fill ? ink : faint;
    ctx.fillText(briefly(cell.value, letters), view.x(x + 0.5), view.y(y + 0.5), scale - 2);
  }
  small.forEach((groups, layer) => {
    const least = layer === FAULTS ? FAULT_MIN : CELL_MIN;
    const [wide, high] = [sideOf(view.cell[0], least), sideOf(view.cell[1], least)];
    for (const [fill, group] of groups) {
      ctx.fillStyle = fill;
      for (const { x, y } of group) ctx.fillRect(view.x(x), view.y(y), wide, high);
    }
  });
}

/** Keeps the planes behind from showing through the lines between cells. */
function drawBacking({ ctx, x, y, cell: [wide, high] }: View, cells: Placed[]) {
  ctx.fillStyle = colour("surface");
  for (const it of cells) ctx.fillRect(x(it.x) - 1, y(it.y) - 1, wide + 1, high + 1);
}

function drawOutline(view: View, cells: Placed[]) {
  const [{ ctx }, [wide, high]] = [view, view.cell];
  const thick = Math.max(1, Math.min(1.5, view.scale / 6));
  const own = cells.filter(({ cell }) => cell.isOwn && cell.state !== "masked");
  const keyOf = (x: number, y: number) => `${Math.round(8 * x)},${Math.round(8 * y)}`;
  const taken = new Set(own.map(({ x, y }) => keyOf(x, y)));
  ctx.fillStyle = colour("text");
  for (const { x, y } of own)
    for (const side of [0, 1]) {
      const [left, top] = [view.x(x) - thick / 2, view.y(y) - thick / 2];
      if (!taken.has(keyOf(x + 2 * side - 1, y)))
        ctx.fillRect(left + side * wide, top, thick, high);
      if (!taken.has(keyOf(x, y + 2 * side - 1)))
        ctx.fillRect(left, top + side * high, wide, thick);
    }
}

/** Names each tile by the indexes that choose it, as in [3, :, :]. */
function drawCaptions(view: View, layout: Layout, tiles: [Interval, Interval][]) {
  const { ctx, scale } = view;
  const inner = [layout.parts[0][0]?.axis, layout.parts[1][0]?.axis];
  const nests = layout.parts.flatMap((parts) => parts.slice(1, 2));
  if (!nests.length || nests.some((it) => it.pitch * scale < CAPTION_MIN)) return;
  [ctx.fillStyle, ctx.textAlign, ctx.font] = [
    colour("faint"),
    "left",
    "10px system-ui, sans-serif",
  ];
  const [above = 0] = layout.parts[1][1]?.inner ?? layout.drawn[1];
  for (const [[left], [top]] of tiles) {
    const index = layout.indexAt([left + 0.5, top + 0.5, 0]);
    const parts = index?.map((part, axis) => (inner.includes(axis) ? ":" : part));
    if (parts) ctx.fillText(`[${parts.join(", ")}]`, view.x(left), view.y(top + above) - 6);
  }
}

/** Numbers the innermost axis of a direction. A label that would touch the last is left out. */
function drawRuler(view: View, layout: Layout, direction: 0 | 1, size: number[]) {
  const [{ ctx }, scale] = [view, view.cell[direction]];
  const [within, pixel] = direction ? [view.ys, view.y] : [view.xs, view.x];
  const [part, outer] = layout.parts[direction];
  ctx.fillStyle = colour("surface");
  ctx.fillRect(
    0,
    0,
    direction ? MARGIN.left - 2 : (size[0] ?? 0),
    direction ? (size[1] ?? 0) : RULER,
  );
  if (!part || (outer && outer.pitch * scale < CAPTION_MIN / 2)) return;
  const room = direction ? 13 : 7 * String(part.high).length + 6;
  const step = 2 ** Math.max(0, Math.ceil(Math.log2(room / scale)));
  [ctx.fillStyle, ctx.font] = [colour("faint"), "10px system-ui, sans-serif"];
  ctx.textAlign = direction ? "right" : "center";
  let free = direction ? RULER : MARGIN.left - 2;
  for (const [from] of layout.tiles(direction, within, 0)) {
    const first = Math.ceil(Math.max(part.low, within[0] - from - 1) / step) * step;
    for (let at = first; at <= Math.min(part.high, within[1] - from); at += step) {
      const [text, where] = [String(at * part.unit), pixel(from + at + 0.5)];
      if (where < free) continue;
      if (direction) ctx.fillText(text, MARGIN.left - 6, where, MARGIN.left - 6);
      else ctx.fillText(text, where, RULER / 2);
      free = where + room - 1;
    }
  }
}

function drawMark(view: View, layout: Layout, z: number, marked: Drawing["marked"]) {
  const [from, to] = marked?.map((index) => layout.place(index)) ?? [];
  if (!from || !to || from[2] !== z) return;
  [view.ctx.strokeStyle, view.ctx.lineWidth] = [colour("accent"), 2];
  view.ctx.strokeRect(...rectangle(view, [from[0], to[0] + 1], [from[1], to[1] + 1]));
}

export function drawScene(ctx: CanvasRenderingContext2D, size: number[], drawing: Drawing) {
  const { scene, camera, colouring } = drawing;
  const { layout } = scene;
  const isDeep = layout.parts[2].length > 0;
  const eachPlane = (draw: (view: View, z: number, cells: Placed[]) => void) => {
    for (const [z, cells] of scene.planes) {
      ctx.save();
      draw(enterPlane(ctx, camera, z, size), z, cells);
      ctx.restore();
    }
  };
  // In depth, the operation's own cells come after all planes, so that none hides them.
  const isBehind = ({ cell }: Placed) => isDeep && !cell.isOwn;
  eachPlane((view, z, cells) => {
    const tiles = z >= 0 && z <= layout.lengths[2] + 0.5 ? tilesIn(view, layout) : [];
    ctx.globalAlpha = isDeep ? SEE_THROUGH : 1;
    drawTiles(view, tiles, !isDeep && camera.scale >= LINES_MIN);
    if (!isDeep) return;
    drawCells(view, cells.filter(isBehind), colouring, false);
    [ctx.strokeStyle, ctx.globalAlpha] = [colour("map"), 1];
    for (const tile of tiles) ctx.strokeRect(...rectangle(view, ...tile));
  });
  eachPlane((view, z, cells) => {
    const front = isDeep ? cells.filter((it) => !isBehind(it)) : cells;
    const isSolid = isDeep && camera.scale >= LINES_MIN;
    if (isSolid) drawBacking(view, front);
    drawCells(view, front, colouring, camera.scale >= TEXT_MIN);
    if (drawing.outlined || isSolid) drawOutline(view, cells);
    drawMark(view, layout, z, drawing.marked);
    if (isDeep) return;
    drawCaptions(view, layout, tilesIn(view, layout));
    drawRuler(view, layout, 0, size);
    drawRuler(view, layout, 1, size);
  });
}
