// The button that has a live run timed and its operators traced now, as `tlens profile` does.
import { useState } from "preact/hooks";
import { call, messageOf, useCall } from "../../api";
import { plural } from "../../format";

const POLL_MS = 1000;

function Outcome({ run, id }: { run: string; id: string }) {
  const [settled, setSettled] = useState(false);
  const status = useCall("Judge/Status", { filter: { run } }, settled ? 0 : POLL_MS).value?.runs[0];
  if (!status) return null;
  const able = status.sources.filter(
    ({ end, progress }) =>
      end === "running" && progress && !["paused", "staying_out"].includes(progress.timing),
  );
  const done = able.filter(({ progress }) => progress && progress.burst_done >= id).length;
  if (done === able.length && !settled) setSettled(true);
  if (able.length === 0) return <>It is paused or cannot be timed.</>;
  return (
    <>
      Profiled {done} of {plural(able.length, "source")}
      {done < able.length && " so far"}.
    </>
  );
}

export function ProfileButton({ run }: { run: string }) {
  const [id, setId] = useState("");
  const [error, setError] = useState("");
  const ask = () =>
    void call("Ingest/Burst", { run }).then(
      (response) => {
        setId(response.ordered_ns);
        setError("");
      },
      (error) => setError(messageOf(error)),
    );
  return (
    <>
      <button class="quiet" onClick={ask}>
        Profile now
      </button>
      <span class="faint" role="status">
        {error || (id && <Outcome key={id} run={run} id={id} />)}
      </span>
    </>
  );
}
