// Places the memory view's cells (see pictures.ts) in space, and has the camera that looks at them.
//
// The camera has no perspective, so each plane of cells appears as a sheared and scaled copy of a
// flat drawing. A tensor with no axis in depth is one plane, seen from the front.
import { isInside } from "./lanes";
import { type Interval, Layout, type Point, type Role } from "./layout";
import type { Cell, Picture } from "./pictures";

/** Pixels, for the rulers at the left and the top. */
export const MARGIN = { left: 44, top: 30, rest: 6 };
export const SCALE_MAX = 180;
const [FIT_MAX, READABLE, VISIBLE] = [44, 14, 2.5];
// A picture that fills less than an eighth of one direction is stretched, to so many pixels a cell.
const [STRETCH_FROM, STRETCHED_MAX] = [8, 12];
const PLANES_MAX = 64;

export interface Placed {
  x: number;
  y: number;
  cell: Cell;
}

export interface Scene {
  picture: Picture;
  layout: Layout;
  /** By depth, the farthest first. */
  planes: [z: number, cells: Placed[]][];
}

export interface Camera {
  /** Pixels for each cell. */
  scale: number;
  /** A cell is never narrower or lower than this, so that a few long rows do not become a line. */
  least: [x: number, y: number];
  /** It turns around `centre`, which appears at `at` in the canvas. */
  centre: Point;
  at: [x: number, y: number];
  yaw: number;
  pitch: number;
}

type Box = [Interval, Interval, Interval];

export function sceneOf(picture: Picture, roles: Role[]): Scene {
  const [lows, highs] = [picture.shape.map(() => 0), picture.shape.map((size) => size - 1)];
  for (const { index, isOwn } of picture.cells)
    if (isOwn)
      index.forEach((part, axis) => {
        lows[axis] = Math.min(lows[axis] ?? 0, part);
        highs[axis] = Math.max(highs[axis] ?? 0, part);
      });
  const layout = new Layout(picture.shape, roles, lows, highs);
  // A deep tensor has only some of its empty planes drawn.
  const depths = layout.tiles(2, layout.drawn[2], layout.lengths[2] / PLANES_MAX / 4, 0).flat();
  const planes = new Map(depths.map((z) => [z, [] as Placed[]]));
  for (const cell of picture.cells) {
    const point = layout.place(cell.index);
    if (!point) continue;
    const [x, y, z] = point;
    if (!planes.has(z)) planes.set(z, []);
    planes.get(z)?.push({ x, y, cell });
  }
  return { picture, layout, planes: [...planes].sort((a, b) => b[0] - a[0]) };
}

/** A cell's width and height in pixels. */
export const cellSize = ({ scale, least }: Camera): [number, number] => [
  Math.max(scale, least[0]),
  Math.max(scale, least[1]),
];

/** Maps a plane's cells to the canvas's pixels. */
export function planeMatrix(camera: Camera, z: number): DOMMatrix {
  const { scale, centre, at, yaw, pitch } = camera;
  const depth = (z - centre[2]) * scale;
  const shear = [Math.cos(yaw), Math.sin(yaw) * Math.sin(pitch), 0, Math.cos(pitch)];
  const origin = [at[0] + depth * Math.sin(yaw), at[1] - depth * Math.cos(yaw) * Math.sin(pitch)];
  return new DOMMatrix([...shear, ...origin])
    .scale(...cellSize(camera))
    .translate(-centre[0], -centre[1]);
}

function boxOf(scene: Scene, counts: (cell: Cell) => boolean, withTensor: boolean): Box {
  const box = scene.layout.lengths.map((length) =>
    withTensor ? [0, length] : [Infinity, -Infinity],
  ) as Box;
  const include = (side: Interval, from: number, to: number) => {
    side[0] = Math.min(side[0], from);
    side[1] = Math.max(side[1], to);
  };
  for (const [z, cells] of scene.planes)
    for (const { x, y, cell } of cells)
      if (counts(cell)) {
        include(box[0], x, x + 1);
        include(box[1], y, y + 1);
        include(box[2], z, z);
      }
  return box[0][0] < Infinity ? box : scene.layout.drawn;
}

/** The camera that shows the box at the top left of a canvas, and the height that it then takes. */
function frame(box: Box, width: number, heightMax: number, yaw: number, pitch: number) {
  const centre = box.map(([from, to]) => (from + to) / 2) as Point;
  const unit: Camera = { scale: 1, least: [0, 0], centre, at: [0, 0], yaw, pitch };
  const corners = box[2].flatMap((z) =>
    box[0].flatMap((x) => box[1].map((y) => planeMatrix(unit, z).transformPoint({ x, y }))),
  );
  const wide = 2 * Math.max(...corners.map((it) => it.x));
  const high = 2 * Math.max(...corners.map((it) => it.y));
  const across = Math.max(1, width - MARGIN.left - MARGIN.rest) / wide;
  const down = (heightMax - MARGIN.top - MARGIN.rest) / high;
  const scale = Math.min(FIT_MAX, across, down);
  const stretched = (room: number) =>
    !yaw && room > STRETCH_FROM * scale ? Math.min(STRETCHED_MAX, room) : 0;
  const camera: Camera = { ...unit, scale, least: [stretched(across), stretched(down)] };
  const [x, y] = cellSize(camera);
  camera.at = [MARGIN.left + (wide * x) / 2, MARGIN.top + (high * y) / 2];
  return { camera, height: MARGIN.top + high * y + MARGIN.rest };
}

/** At first, the camera shows the whole tensor, with the masked lanes around it unless they would
 * make it small. It closes in on the operation only if that could hardly be seen otherwise. */
export function framings(scene: Scene, width: number, heightMax: number) {
  const [yaw, pitch] = scene.layout.parts[2].length ? [0.75, 0.35] : [0, 0];
  const framed = (box: Box) => frame(box, width, heightMax, yaw, pitch);
  const isActive = (cell: Cell) => Boolean(cell.isOwn) && cell.state !== "masked";
  const [all, tensor] = [framed(scene.layout.drawn), framed(boxOf(scene, isActive, true))];
  const own = boxOf(scene, isActive, false);
  const whole = all.camera.scale >= Math.min(READABLE, tensor.camera.scale / 1.5) ? all : tensor;
  const [x, y] = cellSize(whole.camera);
  const isVisible = Math.min((own[0][1] - own[0][0]) * x, (own[1][1] - own[1][0]) * y) >= VISIBLE;
  return { all, operation: framed(own), first: isVisible ? whole : framed(own) };
}

export function zoomed(camera: Camera, scale: number, around: [number, number]): Camera {
  const [before, after] = [cellSize(camera), cellSize({ ...camera, scale })];
  const moved = (side: 0 | 1) =>
    around[side] + ((camera.at[side] - around[side]) * after[side]) / before[side];
  return { ...camera, scale, at: [moved(0), moved(1)] };
}

/** What is at a pixel. The operation's own cells are found through the planes in front of them. */
export function cellAt(scene: Scene, camera: Camera, px: number, py: number): Cell | undefined {
  let nearest: Cell | undefined;
  for (const [z, cells] of scene.planes.toReversed()) {
    const { x, y } = planeMatrix(camera, z).inverse().transformPoint({ x: px, y: py });
    const index = scene.layout.indexAt([x, y, z]);
    const place = index && scene.layout.place(index);
    if (!place) continue;
    const cell = cells.findLast((it) => it.x === place[0] && it.y === place[1])?.cell;
    if (cell?.isOwn) return cell;
    nearest ??= cell ?? (isInside(index, scene.picture.shape) ? { index } : undefined);
  }
  return nearest;
}
