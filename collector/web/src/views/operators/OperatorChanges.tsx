// The operators of a diff: a flame graph of the run that is coloured by what changed, and a table.
import { Badge, Section } from "../../components/layout";
import { Table } from "../../components/Table";
import { ratio, signed } from "../../format";
import type { DiffResponse, OperatorDiff, OperatorRow } from "../../messages";
import { nameColumns, peakOf } from "./columns";
import { OperatorFlame } from "./OperatorFlame";

const ROWS_SHOWN_MAX = 8;

type Change = OperatorDiff & { row: OperatorRow };

/** As in cli/view/operators.c. On other hardware, only the shares of peak can be compared. */
function isNotable(diff: DiffResponse, { verdict, row, in_run, in_base }: Change) {
  if (verdict === "not_comparable") return row.share_of_peak > 0 && row.share >= 0.02;
  if (diff.verdict === "unchanged" || verdict === "same") return false;
  return Boolean(in_run && in_base) || row.share >= 0.005;
}

function badge(it: Change) {
  const [text, tone] = (
    {
      slower: [`${ratio(it.ratio)} slower`, "bad"],
      faster: [`${ratio(1 / it.ratio)} faster`, "good"],
      more: [`${ratio(it.work_ratio)} as much`, "warn"],
      less: [`${ratio(it.work_ratio)} as much`, "good"],
      new: ["new", "warn"],
      gone: ["gone", "plain"],
      same: ["same", "plain"],
      not_comparable: ["", "plain"],
    } as const
  )[it.verdict];
  return text && <Badge tone={tone}>{text}</Badge>;
}

export function OperatorChanges(props: { diff: DiffResponse; all: boolean; zoomed?: string }) {
  const { diff, all } = props;
  const changes = diff.operators
    .flatMap((it) => {
      const row = it.in_run ?? it.in_base;
      return row ? [{ ...it, row }] : [];
    })
    .sort((a, b) => Math.abs(b.cost_ns) - Math.abs(a.cost_ns));
  const rows = all ? changes : changes.filter((it) => isNotable(diff, it)).slice(0, ROWS_SHOWN_MAX);
  const leaves = changes.map((it) => ({
    row: it.row,
    ns: it.in_run?.total_ns ?? 0,
    addedNs: it.cost_ns,
  }));
  return (
    rows.length > 0 && (
      <Section
        title="Operators"
        extra={<span class="faint">Red is longer than in the base, and green shorter</span>}
      >
        <OperatorFlame leaves={leaves} zoomed={props.zoomed} />
        <Table
          rows={rows}
          columns={[
            ...nameColumns((it: Change) => it.row),
            ["Shape", (it) => it.row.shape, "name"],
            ["Change", badge],
            diff.steps
              ? ["A step", (it) => signed(it.step_ns), "figure"]
              : ["Cost", (it) => signed(it.cost_ns), "figure"],
            [
              "Of peak",
              (it) => [it.in_base, it.in_run].map(peakOf).filter(Boolean).join(" → "),
              "figure",
            ],
          ]}
        />
      </Section>
    )
  );
}
