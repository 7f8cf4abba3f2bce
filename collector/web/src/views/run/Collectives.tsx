// A run's Collectives tab: who waited for whom in each step, and each group's bandwidth.
import { useCall } from "../../api";
import { Canvas } from "../../components/Canvas";
import { Bar, Facts, Section } from "../../components/layout";
import { Notes } from "../../components/notes";
import { Await, Empty } from "../../components/states";
import { Table } from "../../components/Table";
import { bytes, duration, kernelName, number, rate, share, words } from "../../format";
import type { CollectiveRow, CollectivesResponse, RankWaits } from "../../messages";
import { colour } from "../../theme";
import type { RunTabProps } from "./tab";

const [ROW_MAX, HEIGHT_MAX, LABEL_WIDTH, LABEL_HEIGHT] = [20, 512, 44, 16];
/** A cell has its full colour at this share of its step. */
const FULLEST = 0.25;
const CAUSED_SHARE_MIN = 0.005;

function StepMap({ ranks, steps_ns: steps }: CollectivesResponse) {
  const row = Math.min(ROW_MAX, HEIGHT_MAX / ranks.length);
  const draw = (ctx: CanvasRenderingContext2D, width: number) => {
    const column = (width - LABEL_WIDTH) / steps.length;
    const gap = row > 8 && column > 8 ? 1 : 0;
    const paint = (fill: string, timesOf: (rank: RankWaits) => number[], heightMin: number) => {
      ctx.fillStyle = colour(fill);
      ranks.forEach((rank, y) =>
        timesOf(rank).forEach((ns, x) => {
          ctx.globalAlpha = Math.min(1, ns / (steps[x] ?? ns) / FULLEST);
          const height = Math.max(row - gap, heightMin);
          if (ns) ctx.fillRect(LABEL_WIDTH + x * column, y * row, column - gap, height);
        }),
      );
    };
    ctx.fillStyle = colour("raised");
    ctx.fillRect(LABEL_WIDTH, 0, width, row * ranks.length);
    paint("accent", (rank) => rank.step_waited_ns, 0);
    // The late ranks come last and at least three pixels high, so that one in a thousand shows.
    paint("bad", (rank) => rank.step_caused_ns, 3);
    ctx.globalAlpha = 1;
    ctx.fillStyle = colour("faint");
    const every = 2 ** Math.max(0, Math.ceil(Math.log2(LABEL_HEIGHT / row)));
    for (let y = 0; y < ranks.length; y += every)
      ctx.fillText(String(ranks[y]?.rank ?? ""), 0, y * row + Math.max(row, LABEL_HEIGHT) / 2);
    ctx.fillText("steps →", LABEL_WIDTH, row * ranks.length + LABEL_HEIGHT / 2 + 2);
  };
  const describe = (x: number, y: number, width: number) => {
    const at = Math.floor(((x - LABEL_WIDTH) / (width - LABEL_WIDTH)) * steps.length);
    const [rank, step] = [ranks[Math.floor(y / row)], steps[at]];
    if (!rank || !step) return undefined;
    return [
      `rank ${rank.rank} ${rank.host}`,
      `step ${at + 1} of these, ${duration(step)}`,
      `the others waited ${duration(rank.step_caused_ns[at] ?? 0)} for it`,
      `it waited ${duration(rank.step_waited_ns[at] ?? 0)}`,
    ].join("\n");
  };
  const height = row * ranks.length + LABEL_HEIGHT + 2;
  return <Canvas label="Ranks against steps" height={height} draw={draw} describe={describe} />;
}

function WaitedFor({ ranks, matched_ns }: CollectivesResponse) {
  const part = (ns: number) => share(ns / matched_ns);
  const rows = ranks
    .filter((it) => it.caused_ns >= CAUSED_SHARE_MIN * matched_ns)
    .sort((a, b) => b.caused_ns - a.caused_ns);
  return rows.length ? (
    <Table
      rows={rows}
      columns={[
        ["Rank", (it) => it.rank, "figure"],
        ["Host", (it) => it.host, "name"],
        ["The others wait", (it) => <b>{part(it.caused_ns)}</b>, "figure"],
        ["For its kernels", (it) => part(it.by_kernels_ns), "figure"],
        ["For its host", (it) => part(it.by_host_ns), "figure"],
        ["For its transfers", (it) => part(it.by_transfers_ns), "figure"],
        ["It waits", (it) => part(it.waited_ns), "figure"],
      ]}
    />
  ) : (
    <Empty>No rank holds up the others for {share(CAUSED_SHARE_MIN)} of the time.</Empty>
  );
}

/** `bound` goes before a figure that is only a bound. */
const marked = ({ split }: CollectiveRow, figure: string, bound: string) =>
  split === "unknown" || !figure
    ? ""
    : { matched: "", estimated: "~", at_most: bound }[split] + figure;

function Groups({ collectives }: CollectivesResponse) {
  const most = collectives.reduce((top, it) => Math.max(top, it.bus_bytes_per_s), 0);
  return (
    <Table
      rows={collectives}
      columns={[
        ["Collective", (it) => (it.kind === "unknown" ? kernelName(it.kernel) : words(it.kind))],
        ["Group", (it) => it.description || it.group],
        ["Ranks", (it) => it.ranks],
        ["Size", (it) => (it.bytes ? `${bytes(it.bytes)} ${it.dtype}` : ""), "figure"],
        ["Blocks", (it) => (it.blocks ? number(it.blocks) : ""), "figure"],
        ["Algorithm", (it) => [it.algorithm, it.protocol].filter(Boolean).join("/")],
        ["Launches", (it) => number(it.launches), "figure"],
        ["Transfer", (it) => marked(it, duration(it.transfer_ns), "<"), "figure"],
        ["Waiting", (it) => marked(it, duration(it.waiting_ns), ">"), "figure"],
        ["Bus bandwidth", (it) => marked(it, rate(it.bus_bytes_per_s, "B/s"), ">"), "figure"],
        ["", (it) => it.bus_bytes_per_s > 0 && <Bar part={it.bus_bytes_per_s / most} />],
        ["Hidden", (it) => (it.hidden_share === null ? "" : share(it.hidden_share)), "figure"],
      ]}
    />
  );
}

const Counts = ({ groups }: CollectivesResponse) => (
  <Table
    rows={groups}
    columns={[
      ["Group", (it) => it.description || it.group],
      ["Ranks", (it) => it.ranks],
      ["Collectives", (it) => number(it.collectives), "figure"],
      ["Sends and receives", (it) => (it.transfers ? number(it.transfers) : ""), "figure"],
      ["Bytes of all ranks", (it) => bytes(it.bytes), "figure"],
    ]}
  />
);

export const Collectives = ({ run, everyMs }: RunTabProps) => (
  <Await of={useCall("Judge/Collectives", { filter: { run } }, everyMs * 12)}>
    {(found) =>
      found.collectives.length ? (
        <>
          <Facts
            of={[
              [
                "Time in collectives that nothing overlaps",
                share(found.exposed_ns / found.wall_ns),
              ],
              ["Hidden by compute", share(1 - found.exposed_ns / found.total_ns)],
            ]}
          />
          <Notes of={found.notes.map((it) => `Note: ${it}.`)} />
          {found.ranks.length > 0 && (
            <Section
              title="Who is waited for"
              extra={
                <span class="legend">
                  <i class="faster" /> waits <i class="slower" /> makes the others wait
                </span>
              }
            >
              {found.steps_ns.length > 0 && <StepMap {...found} />}
              <WaitedFor {...found} />
            </Section>
          )}
          <Section title="Bandwidth by group and size">
            <Groups {...found} />
          </Section>
          {found.groups.length > 0 && (
            <Section title="Calls in the whole run, timed or not">
              <Counts {...found} />
            </Section>
          )}
        </>
      ) : (
        <Empty>This run has no timed collective.</Empty>
      )
    }
  </Await>
);
