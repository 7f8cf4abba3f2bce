// A run's Kernels tab: where GPU time went, as a table or as a treemap.
import { useCall } from "../../api";
import { useWidth } from "../../components/Canvas";
import { Spark } from "../../components/charts";
import { More, Select, Toggle } from "../../components/controls";
import { Bar, Section } from "../../components/layout";
import { KernelLink } from "../../components/links";
import { coverageNotes, Notes } from "../../components/notes";
import { Await, Empty } from "../../components/states";
import { type Column, Table } from "../../components/Table";
import { duration, kernelName, number, share } from "../../format";
import type { Row } from "../../messages";
import { href, parseCount, updateParams } from "../../route";
import type { RunTabProps } from "./tab";

const TILES_HEIGHT = 480;
const CLASSES = ["matmul", "elementwise", "attention", "reduction", "collective", "copy", "other"];

const fillOf = (name: string) => `var(--series-${CLASSES.indexOf(name)})`;

type Box = [x: number, y: number, width: number, height: number];

/** Lays out a treemap. Splits the rows into two groups of nearly equal time, divides the box across
 * its longer side in that proportion, and recurses. */
function tile(rows: Row[], [x, y, width, height]: Box): [Row, Box][] {
  if (rows.length < 2) return rows.map((row) => [row, [x, y, width, height]]);
  const total = rows.reduce((sum, row) => sum + row.total_ns, 0);
  let [cut, before] = [0, 0];
  for (const row of rows.slice(0, -1)) {
    if (cut > 0 && before + row.total_ns / 2 > total / 2) break;
    [cut, before] = [cut + 1, before + row.total_ns];
  }
  const [wide, high] =
    width > height ? [(width * before) / total, 0] : [0, (height * before) / total];
  return [
    ...tile(rows.slice(0, cut), [x, y, wide || width, high || height]),
    ...tile(rows.slice(cut), [x + wide, y + high, width - wide, height - high]),
  ];
}

function Tiles({ rows, run }: { rows: Row[]; run: string }) {
  const [frame, width] = useWidth<HTMLDivElement>();
  const timed = rows.filter((row) => row.total_ns > 0).sort((a, b) => b.total_ns - a.total_ns);
  return (
    <div class="tiles" ref={frame} style={{ height: `${TILES_HEIGHT}px` }}>
      {tile(timed, [0, 0, width, TILES_HEIGHT]).map(([row, [x, y, wide, high]]) => (
        <a
          key={row.name}
          href={href({ view: "kernel", run, kernel: row.name })}
          title={`${row.name}\n${row.class}, ${share(row.share)}`}
          style={{
            left: `${x}px`,
            top: `${y}px`,
            width: `${wide}px`,
            height: `${high}px`,
            background: fillOf(row.class),
          }}
        >
          {wide > 48 && high > 40 && (
            <>
              <span>{kernelName(row.name)}</span>
              <span>
                {share(row.share)} · {duration(row.total_ns)}
              </span>
            </>
          )}
        </a>
      ))}
    </div>
  );
}

const timed = (row: Row, ns: number) => (row.launches > row.untimed ? duration(ns) : "");

const figures = (rows: Row[]): Column<Row>[] => [
  [
    "Share",
    (row) => (
      <>
        <Bar part={row.total_ns / rows.reduce((most, it) => Math.max(most, it.total_ns), 1)} />{" "}
        <span class="share">{share(row.share)}</span>
      </>
    ),
    "figure",
  ],
  ["Total", (row) => (row.estimated ? "~" : "") + timed(row, row.total_ns), "figure", "total"],
  ["Launches", (row) => (row.estimated ? "~" : "") + number(row.launches), "figure", "launches"],
  ["p50", (row) => timed(row, row.p50_ns), "figure", "p50"],
  ["p99", (row) => timed(row, row.p99_ns), "figure", "p99"],
  [
    "Trend",
    (row) =>
      row.trend.length > 1 && <Spark what="The mean" of={row.trend.map((it) => it.mean_ns)} />,
  ],
];

/** Offers the classes that the run has, each with its share of GPU time. */
function ClassSelect({ run, chosen }: { run: string; chosen: string }) {
  const rows = useCall("Query/Kernels", { filter: { run }, by: ["class"] }).value?.kernels ?? [];
  const classes = rows.map((row): [string, string] => [
    row.class,
    row.total_ns ? `${row.class} (${share(row.share)})` : row.class,
  ]);
  return (
    <Select
      label="Class"
      chosen={chosen}
      of={[["", "All classes"], ...classes]}
      choose={(name) => updateParams({ class: name })}
    />
  );
}

export function Kernels({ run, params, everyMs }: RunTabProps) {
  const { match = "", sort = "total", class: chosen = "" } = params;
  const [limit, tiles] = [parseCount(params.limit) || 50, params.tiles === "1"];
  const response = useCall(
    "Query/Kernels",
    { filter: { run }, kernel: match.trim(), class: chosen, sort, limit },
    everyMs,
  );
  const show = (limit: number) => updateParams({ limit });
  return (
    <>
      <div class="controls">
        <input
          type="search"
          placeholder="Filter kernels"
          aria-label="Filter kernels"
          value={match}
          onInput={(event) => updateParams({ match: event.currentTarget.value })}
        />
        <ClassSelect run={run} chosen={chosen} />
        <Toggle name="tiles" on={tiles}>
          Tiles
        </Toggle>
      </div>
      <Await of={response} keep>
        {({ kernels, copies, coverage, kernels_matched, copies_matched }) => (
          <>
            <Notes of={coverageNotes(coverage)} />
            {!kernels.length ? (
              <Empty>
                {match
                  ? `No kernel${chosen && " of this class"} has that in its name.`
                  : chosen
                    ? "No kernel is of this class."
                    : "No launch of a kernel was recorded. Its compiles or findings may say more."}
              </Empty>
            ) : tiles ? (
              <>
                <Tiles rows={kernels} run={run} />
                <p class="legend controls">
                  {[...new Set(kernels.map((row) => row.class))].map((name) => (
                    <span key={name}>
                      <i style={{ background: fillOf(name) }} /> {name}
                    </span>
                  ))}
                </p>
              </>
            ) : (
              <Table
                whole
                rows={kernels}
                sorted={sort}
                columns={[
                  ["Kernel", (row) => <KernelLink kernel={row.name} run={run} />, "name"],
                  ["Class", (row) => <span class="faint">{row.class}</span>],
                  ...figures(kernels),
                ]}
              />
            )}
            <More shown={kernels.length} all={kernels_matched} what="kernels" show={show} />
            {copies.length > 0 && (
              <Section title="Copies and memsets">
                <Table
                  whole
                  rows={copies}
                  columns={[
                    ["Kind", (row) => <KernelLink kernel={row.name} run={run} />, "name"],
                    ...figures(copies),
                  ]}
                />
                <More shown={copies.length} all={copies_matched} what="kinds" show={show} />
              </Section>
            )}
          </>
        )}
      </Await>
    </>
  );
}
