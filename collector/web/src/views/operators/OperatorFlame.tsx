// The flame graph of GPU time by module, with operators as its leaves.
import { Flame } from "../../components/Flame";
import type { OperatorRow } from "../../messages";
import { lineOf } from "./columns";

/** The index of a layer stays with its list, as in `tlens tree --by module`. */
function pathOf(row: OperatorRow): string[] {
  const outside = row.phase === "optimizer" ? "optimizer" : row.function && `${row.function}()`;
  const modules = row.module ? row.module.split(/\.(?!\*)/) : outside ? [outside] : [];
  const plain = row.phase === "forward" || row.phase === "optimizer";
  return [...modules, plain ? row.name : `${row.name}, ${row.phase}`];
}

export const OperatorFlame = (props: {
  leaves: { row: OperatorRow; ns: number; addedNs?: number }[];
  zoomed?: string;
}) => (
  <Flame
    zoomed={props.zoomed}
    leaves={props.leaves.map(({ row, ...times }) => ({
      ...times,
      path: pathOf(row),
      details: [lineOf(row), row.shape],
    }))}
  />
);
