// The run view: a run's main figures, and the tabs below them.
import { useCall } from "../../api";
import { CopyButton } from "../../components/CopyButton";
import { Tabs } from "../../components/controls";
import { Badge, Facts, Labels, Title } from "../../components/layout";
import { Link } from "../../components/links";
import { Notes, partitionNotes } from "../../components/notes";
import { Await, Empty } from "../../components/states";
import { duration, instant, number, plural, share } from "../../format";
import type { Run } from "../../messages";
import type { Params } from "../../route";
import { Operators } from "../operators/Operators";
import { Timeline } from "../timeline/Timeline";
import { Collectives } from "./Collectives";
import { Compiles } from "./Compiles";
import { Coverage } from "./Coverage";
import { Hang } from "./Hang";
import { Idle } from "./Idle";
import { Kernels } from "./Kernels";
import { ProfileButton } from "./ProfileButton";
import { Ranks } from "./Ranks";
import { Scopes } from "./Scopes";
import { Why } from "./Why";

const LIVE_MS = 5000;
const WHY_MS = 30000;
const TABS = {
  kernels: "Kernels",
  operators: "Operators",
  idle: "Idle time",
  ranks: "Ranks",
  collectives: "Collectives",
  scopes: "Scopes",
  compiles: "Compiles",
  timeline: "Timeline",
  coverage: "Coverage",
};
const VIEWS = new Map(
  Object.entries({
    operators: Operators,
    idle: Idle,
    ranks: Ranks,
    collectives: Collectives,
    scopes: Scopes,
    compiles: Compiles,
    timeline: Timeline,
    coverage: Coverage,
  }),
);

export function RunState({ run }: { run: Run }) {
  if (run.stopped_for_ns > 0) {
    const stopped = `stopped for ${duration(run.stopped_for_ns)}`;
    return run.state === "running" ? (
      <Badge tone="warn">live, {stopped}</Badge>
    ) : (
      <Badge tone="bad">
        {stopped}, then {run.failed ? "failed" : "cut off"}
      </Badge>
    );
  }
  if (run.state === "running") return <Badge tone="good">live</Badge>;
  if (run.failed) return <Badge tone="bad">failed</Badge>;
  return run.state === "partial" ? (
    <Badge tone="warn">partial</Badge>
  ) : (
    <span class="faint">complete</span>
  );
}

function Figures({ run, everyMs }: { run: Run; everyMs: number }) {
  const filter = { run: run.name };
  const pace = useCall("Query/Runs", { filter, with_pace: true }, everyMs).value?.runs[0]?.pace;
  const about = run.estimated ? "~" : "";
  return (
    <Facts
      large
      of={[
        ["GPU time", run.total_ns && about + duration(run.total_ns)],
        ["Launches", run.launches && about + number(run.launches)],
        ["Ranks", run.coverage?.ranks && number(run.coverage.ranks)],
        ["GPU", run.gpus.join(", ")],
        ["Started", instant(run.start_ns)],
        [
          "Step time",
          pace?.step_ns &&
            `${duration(pace.step_ns)}, over ${plural(pace.steps, pace.found ? "found step" : "step")}`,
        ],
        ["GPU idle", typeof pace?.idle_share === "number" && share(pace.idle_share)],
      ]}
    />
  );
}

/** A run's name holds nothing that a shell would expand. */
function exportCommand(run: Run): string {
  const [name] = run.name.split("@");
  const team = run.team !== "default" || name !== run.name ? ` --team=${run.team}` : "";
  return `tlens export --parquet --run=${name}${team}`;
}

export function RunView(params: Params) {
  const { run = "", tab = "kernels" } = params;
  const response = useCall("Query/Runs", { filter: { run }, limit: 1 }, LIVE_MS);
  const known = response.stale ? undefined : response.value?.runs[0];
  const everyMs = known?.state === "running" ? LIVE_MS : 0;
  const Tab = VIEWS.get(tab) ?? Kernels;
  return (
    <>
      <Title text={run}>
        {known && (
          <>
            <RunState run={known} />
            <Link to={{ job: known.job }}>{known.job}</Link>
            <Labels of={known.labels} />
            <span class="actions">
              <Link to={{ view: "diff", run }}>Compare with earlier runs</Link>
              <Link to={{ view: "findings", run }}>Findings</Link>
              {known.reports > 0 && <Link to={{ view: "memory", run }}>Memory</Link>}
              {known.state === "running" && <ProfileButton key={run} run={run} />}
              <CopyButton text={exportCommand(known)} label="Copy Parquet export command" />
            </span>
          </>
        )}
      </Title>
      <Await of={response}>
        {() =>
          known ? (
            <>
              <Notes of={partitionNotes(response.value?.coverage ?? null)} />
              <Hang run={run} everyMs={everyMs} />
              <Why run={run} all={params.losses === "all"} everyMs={everyMs && WHY_MS} />
              <Figures run={known} everyMs={everyMs} />
            </>
          ) : (
            <Empty>
              There is no such run. <Link to={{}}>Home</Link> lists them.
            </Empty>
          )
        }
      </Await>
      {(known ?? response.stale) && (
        <>
          <Tabs name="tab" chosen={tab} of={TABS} />
          <Tab key={run} run={run} params={params} everyMs={everyMs} />
        </>
      )}
    </>
  );
}
