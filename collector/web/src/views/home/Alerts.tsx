// Home's list of alerts, where each can be muted or accepted.
import { useState } from "preact/hooks";
import { call, type LoadState, messageOf, type Request } from "../../api";
import { More, Select } from "../../components/controls";
import { Badge } from "../../components/layout";
import { Link } from "../../components/links";
import { Notes, Sentence } from "../../components/notes";
import { Await, Empty, ErrorMessage } from "../../components/states";
import { instant, plural, words } from "../../format";
import { hasToken } from "../../login";
import type { Alert, AlertDecision, AlertsResponse } from "../../messages";
import { useHistoryState } from "../../position";
import { DAY_NS, isJob } from "./filter";

const SHOWN_AT_FIRST = 10;
const NAME_KEY = "tlens-name";
const MUTE_HOURS: [string, string][] = [
  ["1", "for an hour"],
  ["24", "for a day"],
  ["168", "for a week"],
  ["720", "for 30 days"],
];

type Review = Request<"Alerts/Review">;

export const isMuted = (alert: Alert) => alert.muted_until_ns > Date.now() * 1e6;
export const isOfJob = (alert: Alert, job?: string) => alert.jobs.some((it) => isJob(it, job));
const urgency = (alert: Alert) => (alert.state !== "firing" ? 0 : isMuted(alert) ? 1 : 2);

/** With a token, the collector records the token's name, so the form asks for none. */
function DecisionForm(props: {
  action: "mute" | "accept";
  send: (request: Review) => void;
  cancel: () => void;
}) {
  const { action } = props;
  const [reason, setReason] = useState("");
  const [user, setUser] = useState(() => localStorage.getItem(NAME_KEY) ?? "");
  const [hours, setHours] = useState("24");
  const submit = (event: Event) => {
    event.preventDefault();
    localStorage.setItem(NAME_KEY, user);
    props.send({ action, reason, user, mute_ns: (Number(hours) * DAY_NS) / 24 });
  };
  return (
    <form class="decide" onSubmit={submit}>
      <input
        required
        aria-label="Reason"
        placeholder={action === "mute" ? "Why it need not be sent" : "Why this is the new normal"}
        value={reason}
        onInput={(event) => setReason(event.currentTarget.value)}
      />
      {!hasToken() && (
        <input
          required
          size={12}
          aria-label="Your name"
          placeholder="Your name"
          value={user}
          onInput={(event) => setUser(event.currentTarget.value)}
        />
      )}
      {action === "mute" && (
        <Select label="How long" chosen={hours} of={MUTE_HOURS} choose={setHours} />
      )}
      <button>{action === "mute" ? "Mute" : "Accept"}</button>
      <button type="button" class="quiet" onClick={props.cancel}>
        Cancel
      </button>
    </form>
  );
}

/** An alert that the first release muted or accepted has no record of who did. */
const describe = (what: string, by: AlertDecision | null) =>
  what + (by?.user ? ` by ${by.user}` : "") + (by?.reason ? `: ${by.reason}` : "");

function stateOf(alert: Alert): string {
  if (alert.state === "accepted")
    return describe(`Accepted on ${instant(alert.resolved_ns)}`, alert.acceptance);
  const resolved = alert.state === "resolved" ? `Resolved on ${instant(alert.resolved_ns)}. ` : "";
  const until = `Muted until ${instant(alert.muted_until_ns)}`;
  return resolved + (isMuted(alert) ? describe(until, alert.mute) : "");
}

function AlertItem({ alert, changed }: { alert: Alert; changed: () => void }) {
  const [action, setAction] = useState<"mute" | "accept">();
  const [error, setError] = useState("");
  const accepted = alert.state === "accepted";
  const send = (request: Review) =>
    void call("Alerts/Review", { ...request, id: alert.id }).then(
      () => {
        setAction(undefined);
        setError("");
        changed();
      },
      (error) => setError(messageOf(error)),
    );
  return (
    <li>
      <Badge tone={urgency(alert) === 2 ? "bad" : "plain"}>{words(alert.kind)}</Badge>
      <div>
        <a href={alert.view}>{alert.summary}</a>
        <p>
          <Sentence of={alert.causes.join(" ")} />
        </p>
        {stateOf(alert) && <div>{stateOf(alert)}</div>}
        {action ? (
          <DecisionForm action={action} send={send} cancel={() => setAction(undefined)} />
        ) : (
          <div class="decide">
            {accepted || isMuted(alert) ? (
              <button onClick={() => send({ action: "unmute" })}>
                {accepted ? "Take back" : "Unmute"}
              </button>
            ) : (
              <button title="Send it to no receiver for a while" onClick={() => setAction("mute")}>
                Mute…
              </button>
            )}
            {alert.state === "firing" && (
              <button title="End it: this is the new normal" onClick={() => setAction("accept")}>
                Accept…
              </button>
            )}
          </div>
        )}
        {error && <ErrorMessage text={error} />}
      </div>
      <time>{instant(alert.fired_ns)}</time>
    </li>
  );
}

/** `of` has the alerts of all jobs, so that a job's view can tell of trouble elsewhere. */
export function Alerts({ of, job }: { of: LoadState<AlertsResponse>; job?: string }) {
  const [shown, setShown] = useHistoryState("alerts", SHOWN_AT_FIRST);
  return (
    <Await of={of}>
      {({ alerts, troubles, outdated }) => {
        const own = alerts.filter((it) => isOfJob(it, job)).sort((a, b) => urgency(b) - urgency(a));
        const elsewhere = alerts.filter((it) => it.state === "firing" && !isOfJob(it, job)).length;
        return (
          <>
            <Notes of={troubles.map((it) => `Alerts wait to be delivered: ${it}`)} />
            <Notes of={outdated ? [`Alerts are not up to date: ${outdated}`] : []} />
            {!outdated && !own.some(urgency) && (
              <Empty>Nothing is firing{job && " for this job"}.</Empty>
            )}
            <ul class="feed">
              {own.slice(0, shown).map((alert) => (
                <AlertItem key={alert.id} alert={alert} changed={of.retry} />
              ))}
            </ul>
            <More shown={shown} all={own.length} what="alerts" show={setShown} />
            {elsewhere > 0 && (
              <p>
                <Link to={{}}>
                  {plural(elsewhere, "alert is", "alerts are")} firing for other jobs
                </Link>
              </p>
            )}
          </>
        );
      }}
    </Await>
  );
}
