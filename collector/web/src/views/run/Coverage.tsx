// A run's Coverage tab: its gaps, its sources and their versions.
import { useCall } from "../../api";
import { Badge, Facts, Section } from "../../components/layout";
import { coverageNotes, Notes } from "../../components/notes";
import { peakMemory } from "../../components/progress";
import { Await, Empty } from "../../components/states";
import { Table } from "../../components/Table";
import { number, share, words } from "../../format";
import type { RunTabProps } from "./tab";

export function Coverage({ run, everyMs }: RunTabProps) {
  const status = useCall("Judge/Status", { filter: { run } }, everyMs).value?.runs[0];
  return (
    <Await of={useCall("Query/Runs", { filter: { run }, with_sources: true }, everyMs)}>
      {({ runs: [it] }) =>
        it && (
          <>
            <Section title="Gaps">
              <Notes of={[...(status?.causes ?? []), ...coverageNotes(it.coverage)]} />
              {it.launches > 0 ? (
                <Empty>
                  {share(it.coverage?.share_stored ?? 0)} of the launches that were seen are stored.
                </Empty>
              ) : (
                <Empty>No launch was stored.</Empty>
              )}
            </Section>
            <Section title="Sources">
              <Table
                rows={it.sources}
                columns={[
                  ["Rank", ({ source }) => source?.rank, "figure"],
                  ["Host", ({ source }) => source?.host],
                  ["From", ({ source }) => source?.file?.name ?? `process ${source?.pid}`, "name"],
                  [
                    "End",
                    (row) =>
                      row.end === "lost" ? (
                        <Badge tone="bad">lost after long silence</Badge>
                      ) : (
                        words(row.end) + (row.exit_status ? ` with ${row.exit_status}` : "")
                      ),
                  ],
                  ["Peak memory", (row) => peakMemory(row.progress), "figure"],
                  ["Seen", (row) => number(row.launches_seen), "figure"],
                  ["Stored", (row) => number(row.launches_stored), "figure"],
                  ["Kept raw", (row) => number(row.launches_raw), "figure"],
                  ["Raw removed", (row) => number(row.launches_raw_removed), "figure"],
                ]}
              />
            </Section>
            {Object.keys(it.versions).length > 0 && (
              <Section title="Versions and settings">
                <Facts of={Object.entries({ ...it.versions, ...it.settings })} />
              </Section>
            )}
          </>
        )
      }
    </Await>
  );
}
