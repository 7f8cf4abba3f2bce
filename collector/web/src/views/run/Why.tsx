// The top of a run's page: what the run loses, as `tlens why` lists it, and its rates.
import { useCall } from "../../api";
import { Facts } from "../../components/layout";
import { Link } from "../../components/links";
import { Notes, Sentence } from "../../components/notes";
import { number, plural, rate, share } from "../../format";
import { withParams } from "../../route";

const SHOWN_MAX = 3;

export function Why({ run, all, everyMs }: { run: string; all: boolean; everyMs: number }) {
  const { value, stale } = useCall("Judge/Why", { filter: { run } }, everyMs);
  if (stale || !value || (value.causes.length === 0 && !value.throughput)) return null;
  const { causes: wastes, throughput: rates } = value;
  const shown = all ? wastes : wastes.slice(0, SHOWN_MAX);
  return (
    <section class="verdict why" aria-label="What this run loses">
      <h2>
        {wastes.length ? "What this run loses" : "No known cause costs 1 % of this run's time"}
      </h2>
      <ul>
        {shown.map(({ text, remedy }, at) => {
          const saving = text.slice(0, text.indexOf(")") + 1);
          return (
            <li key={at}>
              <b>{saving}</b>
              {text.slice(saving.length)}{" "}
              <span class="faint">
                <Sentence of={remedy} />
              </span>
            </li>
          );
        })}
      </ul>
      {shown.length < wastes.length && (
        <p>
          <Link to={withParams({ losses: "all" })}>
            Show {plural(wastes.length - shown.length, "more cause")}
          </Link>
        </p>
      )}
      {wastes.length > 0 && <Notes of={value.notes} />}
      {rates && (
        <Facts
          large
          of={[
            [
              "Tokens a second, a GPU",
              rates.tokens_per_s && number(Math.round(rates.tokens_per_s)),
            ],
            ["Compute", rate(rates.flops_per_s, "FLOP/s")],
            ["MFU", rates.model_flops_utilization && share(rates.model_flops_utilization)],
            ["Memory", rate(rates.bytes_per_s, "B/s")],
          ]}
        />
      )}
    </section>
  );
}
