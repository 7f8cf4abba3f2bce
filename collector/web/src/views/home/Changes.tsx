// Home's list of what got slower, and why.
import { useCall } from "../../api";
import { More } from "../../components/controls";
import { Badge, Labels } from "../../components/layout";
import { KernelLink, Link } from "../../components/links";
import { Notes } from "../../components/notes";
import { Await, Empty } from "../../components/states";
import { instant, plural, ratio } from "../../format";
import type { Alert, Regression, Run } from "../../messages";
import { useHistoryState } from "../../position";
import { CAUSES_SHOWN_MAX, isOfGpuTime, splitCauses } from "../diff/notable";
import { CauseText } from "../diff/Verdict";
import { DAY_NS, type HomeFilter, SLOW_REFRESH_MS } from "./filter";

const SHOWN_AT_FIRST = 10;
const WEEK_NS = 7 * DAY_NS;
// As many as the collector's search for alerts compares with.
const EARLIER_RUNS = 20;

function RegressionItem({ change }: { change: Regression }) {
  const [causes, setup] = splitCauses(change.causes);
  const slower = change.kernels.filter((it) => it.verdict === "slower");
  const since = { between_runs: "since", creep: "creeping since", within_run: "within" }[
    change.kind
  ];
  return (
    <li>
      <Badge tone="warn">{ratio(1 + change.cost_share)}</Badge>
      <div>
        <Link
          to={
            change.bases.length
              ? {
                  view: "diff",
                  base: change.bases.join(),
                  run: change.measured_run,
                }
              : { view: "run", run: change.run }
          }
        >
          {change.job} takes more {isOfGpuTime(change) ? "GPU time" : "time"} for the same work,{" "}
          {since} {change.run}
        </Link>{" "}
        <Labels of={change.labels} />
        {causes.slice(0, CAUSES_SHOWN_MAX).map((cause, at) => (
          <p key={at}>
            <CauseText text={cause} />
          </p>
        ))}
        {slower.slice(0, CAUSES_SHOWN_MAX).map((it) => (
          <p key={it.name}>
            <KernelLink kernel={it.name} run={change.run} /> is {ratio(it.ratio ?? 1)} slower
            {it.causes.length > 0 && `: ${it.causes.join("; ")}`}
          </p>
        ))}
        {Math.max(causes.length, slower.length) > CAUSES_SHOWN_MAX && (
          <p class="faint">Further causes are left out.</p>
        )}
        {setup.length > 0 && <p>Changed: {setup.join("; ")}</p>}
      </div>
      <time>{instant(change.start_ns)}</time>
    </li>
  );
}

/** An alert may rest on runs that this list did not search, so the list must not contradict it. */
function NoChange({ firing, when }: { firing: Alert[]; when: string }) {
  const slow = firing.filter((it) => ["regression", "slowdown", "straggler"].includes(it.kind));
  return slow.length ? (
    <Empty>
      <span class="bad">See the {plural(slow.length, "open alert")} about speed.</span> This list
      has nothing to add. It covers only runs that fit the filters {when}, and no slow ranks.
    </Empty>
  ) : (
    <Empty>No slowdown was found {when}. A job needs two runs to be compared.</Empty>
  );
}

export function Changes(props: { latest: Run; filter: HomeFilter; firing: Alert[] }) {
  const [shown, setShown] = useHistoryState("changes", SHOWN_AT_FIRST);
  // A run may be stamped in the future. Whole days keep the request the same between renders.
  const tomorrowNs = Math.ceil((Date.now() * 1e6) / DAY_NS) * DAY_NS;
  const since_ns =
    props.filter.since_ns ?? Math.max(0, Math.min(props.latest.start_ns, tomorrowNs) - WEEK_NS);
  const request = {
    filter: { ...props.filter, since_ns },
    without_stragglers: true,
    earlier_runs: EARLIER_RUNS,
  };
  const when = props.filter.since_ns ? "in that time" : "in the week up to the latest run";
  return (
    <Await of={useCall("Judge/Regressions", request, SLOW_REFRESH_MS)}>
      {({ regressions, notes }) => (
        <>
          <ul class="feed">
            {regressions.slice(0, shown).map((change, at) => (
              <RegressionItem key={at} change={change} />
            ))}
          </ul>
          {!regressions.length && <NoChange firing={props.firing} when={when} />}
          <More shown={shown} all={regressions.length} what="changes" show={setShown} />
          {/* The text for an empty list already says that a job needs two runs. */}
          <Notes of={notes.filter((note) => !note.startsWith("no two runs"))} />
        </>
      )}
    </Await>
  );
}
