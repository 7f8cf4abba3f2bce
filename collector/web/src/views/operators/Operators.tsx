// A run's Operators tab: its GPU time as a flame graph by module, and as a table.
import { useCall } from "../../api";
import { Select } from "../../components/controls";
import { Section } from "../../components/layout";
import { Notes } from "../../components/notes";
import { Await, Empty } from "../../components/states";
import { share } from "../../format";
import { updateParams } from "../../route";
import type { RunTabProps } from "../run/tab";
import { OperatorTable } from "./columns";
import { OperatorFlame } from "./OperatorFlame";

const EACH = "operator,module,line,phase";
const GROUPS: [string, string][] = [
  [EACH, "Each operator at each place"],
  ["operator", "By operator"],
  ["module", "By module"],
  ["line", "By line"],
  ["phase", "By phase"],
  ["operator,shape", "By operator and shape"],
];

function Grouped({ run, by, everyMs }: { run: string; by: string; everyMs: number }) {
  const response = useCall("Query/Kernels", { filter: { run }, by: by.split(",") }, everyMs);
  return (
    <Await of={response} keep>
      {({ operators }) => <OperatorTable rows={operators?.rows ?? []} />}
    </Await>
  );
}

export function Operators({ run, params, everyMs }: RunTabProps) {
  const { group = EACH, frame } = params;
  const choose = (group: string) => updateParams({ group });
  return (
    <Await of={useCall("Query/Kernels", { filter: { run }, by: EACH.split(",") }, everyMs)}>
      {({ operators }) =>
        operators?.rows.length ? (
          <>
            <OperatorFlame
              leaves={operators.rows.map((row) => ({ row, ns: row.total_ns }))}
              zoomed={frame}
            />
            <Notes
              of={[
                `Operators are estimated from a few traced steps, and explain ${share(operators.share_attributed)} of the kernel time.`,
              ]}
            />
            <Section
              title="Operators"
              extra={<Select label="Group" chosen={group} of={GROUPS} choose={choose} />}
            >
              {group === EACH ? (
                <OperatorTable rows={operators.rows} />
              ) : (
                <Grouped run={run} by={group} everyMs={everyMs} />
              )}
            </Section>
          </>
        ) : (
          <Empty>
            This run has no operators. They come from a PyTorch or JAX job once it has run for a few
            steps, and from a torch.profiler trace with CPU events.
          </Empty>
        )
      }
    </Await>
  );
}
