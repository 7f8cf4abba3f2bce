// The home view: filters, alerts, recent regressions, and the lists of jobs and runs.
import { call, useCall, useLoaded } from "../../api";
import { More, Select, Toggle } from "../../components/controls";
import { Labels, Section, Title } from "../../components/layout";
import { Link, RunLink } from "../../components/links";
import { coverageNotes, Notes } from "../../components/notes";
import { Await, Empty } from "../../components/states";
import { Table } from "../../components/Table";
import { duration, instant, number, share } from "../../format";
import type { Alert, JobsResponse, Run, RunStatus } from "../../messages";
import { type Params, parseCount, updateParams, withParams } from "../../route";
import { RunState } from "../run/Run";
import { Alerts, isOfJob } from "./Alerts";
import { Changes } from "./Changes";
import { filterOf, REFRESH_MS, SLOW_REFRESH_MS } from "./filter";
import { AlertBadge, Jobs } from "./Jobs";

const JOBS_AT_FIRST = 8;
const RUNS_AT_FIRST = 30;
const DAYS: [string, string][] = [
  ["", "Any time"],
  ["1", "The last day"],
  ["7", "The last week"],
  ["30", "The last 30 days"],
];

function Filters({ params, known }: { params: Params; known?: JobsResponse }) {
  const select = (name: string, label: string, of: [string, string][]) => (
    <Select
      label={label}
      chosen={params[name] ?? ""}
      of={of}
      choose={(value) => updateParams({ [name]: value })}
    />
  );
  const choices = (all: string, names: string[] = []): [string, string][] => [
    ["", all],
    ...names.map((name): [string, string] => [name, name]),
  ];
  return (
    <span class="actions filters">
      {select("job", "Job", choices("All jobs", known?.jobs))}
      {select("gpu", "GPU", choices("All GPUs", known?.gpus))}
      {select("days", "Time", DAYS)}
      <input
        type="search"
        aria-label="Labels"
        placeholder="Labels, as branch=main"
        value={params.label ?? ""}
        onChange={(event) => updateParams({ label: event.currentTarget.value })}
      />
    </span>
  );
}

function IdleCauseLink({ of: { name, idle_cause: cause } }: { of: RunStatus }) {
  return (
    cause && (
      <Link to={{ view: "run", run: name, tab: "idle" }}>
        {cause.name}, {share(cause.share)}
      </Link>
    )
  );
}

const Runs = ({ runs, firing, live }: { runs: Run[]; firing: Alert[]; live: RunStatus[] }) => (
  <Table
    whole
    rows={runs.toSorted((a, b) => Number(b.state === "running") - Number(a.state === "running"))}
    columns={[
      ["Run", (run) => <RunLink run={run.name} />],
      [
        "State",
        (run) => (
          <>
            <RunState run={run} />{" "}
            <AlertBadge of={firing.filter((it) => it.runs.includes(run.name))} />
          </>
        ),
      ],
      [
        "The GPU waits for",
        (run) => {
          const status = live.find(
            (it) => it.name === run.name && it.live && it.idle_cause && it.causes.length === 0,
          );
          return status && <IdleCauseLink of={status} />;
        },
      ],
      ["Job", (run) => <Link to={withParams({ job: run.job })}>{run.job}</Link>],
      ["Labels", (run) => <Labels of={run.labels} />, "name"],
      ["GPU", (run) => run.gpus.join(", ")],
      ["Ranks", (run) => run.coverage?.ranks || "", "figure"],
      ["Launches", (run) => (run.launches ? number(run.launches) : ""), "figure"],
      ["GPU time", (run) => (run.total_ns ? duration(run.total_ns) : ""), "figure"],
      ["Started", (run) => instant(run.start_ns), "figure"],
    ]}
  />
);

const NoRuns = ({ filtered }: { filtered: boolean }) =>
  filtered ? (
    <Empty>
      No run fits these filters. <Link to={{}}>Clear them</Link>
    </Empty>
  ) : (
    <Empty>
      No run is stored. Start one with <code>tlens run -- python train.py</code>, or drop a trace on
      this page.
    </Empty>
  );

export function Home(params: Params) {
  const { job, gpu, label, days } = params;
  const filter = filterOf(params, parseCount(days));
  const ended = params.ended === "1";
  const alerts = useCall("Alerts/Review", { all: ended }, REFRESH_MS);
  const runs = useCall(
    "Query/Runs",
    { filter, limit: parseCount(params.limit) || RUNS_AT_FIRST },
    REFRESH_MS,
  );
  const jobs = useCall(
    "Views/Jobs",
    { filter, limit: parseCount(params.jobs) || JOBS_AT_FIRST },
    SLOW_REFRESH_MS,
  );
  const hasLive = runs.value?.runs.some((it) => it.state === "running") ?? false;
  const status = useLoaded(
    JSON.stringify([hasLive, filter]),
    async () => (hasLive ? call("Judge/Status", { filter }) : undefined),
    SLOW_REFRESH_MS,
  );
  const firing =
    alerts.value?.alerts.filter((it) => it.state === "firing" && isOfJob(it, job)) ?? [];
  return (
    <>
      <Title text={job ?? "All jobs"}>
        <AlertBadge of={firing} />
        <Filters params={params} known={jobs.value} />
      </Title>
      <Notes of={coverageNotes(runs.value?.coverage ?? null)} />
      <div class="columns">
        <Section
          title={ended ? "Alerts" : "Open alerts"}
          extra={
            <Toggle name="ended" on={ended}>
              Also resolved and accepted
            </Toggle>
          }
        >
          <Alerts of={alerts} job={job} />
        </Section>
        <Section title="Costliest changes">
          <Await of={runs} keep>
            {({ runs: [latest] }) =>
              latest ? (
                <Changes latest={latest} filter={filter} firing={firing} />
              ) : (
                <Empty>There is no run to compare.</Empty>
              )
            }
          </Await>
        </Section>
      </div>
      {jobs.value?.histories_matched !== 0 && (
        <Section title="Jobs">
          <Await of={jobs} keep>
            {({ histories, histories_matched }) => (
              <>
                <Jobs histories={histories} firing={firing} />
                <More
                  shown={histories.length}
                  all={histories_matched}
                  what="rows, the latest first"
                  show={(jobs) => updateParams({ jobs })}
                />
              </>
            )}
          </Await>
        </Section>
      )}
      <Section title="Runs">
        <Await of={runs} keep>
          {({ runs, runs_matched }) =>
            runs.length ? (
              <>
                <Runs runs={runs} firing={firing} live={status.value?.runs ?? []} />
                <More
                  shown={runs.length}
                  all={runs_matched}
                  what="runs"
                  show={(limit) => updateParams({ limit })}
                />
              </>
            ) : (
              <NoRuns filtered={[job, gpu, label, days].some(Boolean)} />
            )
          }
        </Await>
      </Section>
    </>
  );
}
