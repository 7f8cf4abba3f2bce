// A waterfall chart of how the base's time became the run's.
import { duration, kernelName, share, signed } from "../../format";
import type { Account, KernelDiff } from "../../messages";

const NAMED_MAX = 5;

function stepsOf(account: Account, kernels: KernelDiff[]): [string, number][] {
  const named = kernels
    .filter((it) => it.verdict === "slower" || it.verdict === "faster")
    .slice(0, NAMED_MAX);
  const others = account.kernels_ns - named.reduce((sum, it) => sum + it.cost_ns, 0);
  const steps: [string, number][] = [
    ...named.map((it): [string, number] => [kernelName(it.name), it.cost_ns]),
    [named.length ? "speed of other kernels" : "speed of kernels", others],
    ["new kernels", account.new_ns],
    ["gone kernels", account.gone_ns],
    ["launch counts, sizes or library kernels", account.launches_ns],
    ["exposed communication", account.communication_ns],
    ["copies", account.copies_ns],
    ["idle GPU", account.idle_ns],
    ["compile stalls", account.compile_ns],
    ["unexplained", account.rest_ns],
  ];
  return steps.filter(([, ns]) => ns !== 0);
}

/** Each bar starts where the one above it ended. The last bar is the total change. */
export function Waterfall({ account, kernels }: { account: Account; kernels: KernelDiff[] }) {
  let sum = 0;
  const bars = stepsOf(account, kernels).map(([name, ns]) => ({
    name,
    ns,
    from: (sum += ns) - ns,
  }));
  bars.push({
    name: `${duration(account.base_ns)} → ${duration(account.run_ns)}`,
    ns: account.change_ns,
    from: 0,
  });
  const ends = bars.flatMap(({ from, ns }) => [from, from + ns]);
  const low = Math.min(...ends);
  const span = Math.max(Math.max(...ends) - low, account.base_ns / 20, 1);
  return (
    <table class="waterfall">
      <tbody>
        {bars.map(({ name, ns, from }, at) => (
          <tr key={at}>
            <th>{name}</th>
            <td class="figure">{signed(ns)}</td>
            <td class="figure faint">
              {ns < 0 ? "−" : "+"}
              {share(Math.abs(ns) / (account.base_ns || 1))}
            </td>
            <td class="name">
              <span
                class={ns > 0 ? "rise" : "fall"}
                style={{
                  marginLeft: `${(100 * (Math.min(from, from + ns) - low)) / span}%`,
                  width: `${(100 * Math.abs(ns)) / span}%`,
                }}
              />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
