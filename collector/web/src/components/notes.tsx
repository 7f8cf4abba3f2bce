// Warnings about missing data, and call stacks.
import { duration, instant, number, plural, share, words, fileAndLine } from "../format";
import type { Coverage, GapReason, Stack, StackFrame } from "../messages";

const REASONS: Partial<Record<GapReason, string>> = {
  not_captured: "launches could not be timed",
  capture_full: "the job's buffers overflowed",
  spool_full: "an agent's spool was full",
  unreadable: "some events could not be read",
  cut_off: "a file is cut off, or a process died",
  missing: "launches are on their way, or were lost with an agent",
  summed: "a file has only totals, so percentiles are means",
  past_limit: "a limit was passed, so this was left out",
  fault: "launches were counted and not timed",
};

/** A cluster's partitions that a response lacks, in whole or in part. */
export function partitionNotes(of: Coverage | null): string[] {
  const [missing, behind] = [of?.partitions_missing ?? [], of?.partitions_behind ?? []];
  return [
    missing.length
      ? `Some data is left out, as no collector serves these partitions: ${missing.join(", ")}`
      : "",
    behind.length ? `The latest data may be absent from partitions: ${behind.join(", ")}` : "",
  ].filter(Boolean);
}

/** One sentence for each way in which the data behind a response is incomplete. */
export function coverageNotes(of: Coverage | null): string[] {
  if (!of) return [];
  const gaps = of.gaps.map((gap) =>
    [
      `${gap.run}: ${REASONS[gap.reason] ?? words(gap.reason)}`,
      gap.detail,
      gap.launches && plural(gap.launches, "launch", "launches"),
      gap.end_ns > gap.start_ns &&
        `${duration(gap.end_ns - gap.start_ns)} from ${instant(gap.start_ns)}`,
    ]
      .filter(Boolean)
      .join("; "),
  );
  for (const { run, until_ns } of of.thinned)
    gaps.push(
      `${run}: ten-second windows before ${instant(until_ns)} were removed for --data-max; ` +
        "totals are exact, and time there comes in steps of three minutes",
    );
  if (of.ranks < of.ranks_expected)
    gaps.unshift(`${number(of.ranks)} of ${number(of.ranks_expected)} ranks were heard from`);
  if (of.share_timed > 0 && of.share_timed < 1)
    gaps.unshift(`${share(of.share_timed)} of the time was timed, so totals are estimates`);
  return [...partitionNotes(of), ...gaps];
}

/** A sentence if a list is cut short, which names the command that gives all of it. */
export const cutNotes = (shown: number, all: number, what: string, command: string): string[] =>
  shown < all
    ? [`These are ${number(shown)} of ${number(all)} ${what}; “${command}” lists all.`]
    : [];

/** The collector's sentences put commands in backticks. Any other backtick is the user's text. */
export const Sentence = ({ of }: { of: string }) => (
  <>
    {of.split(/`(tlens\b[^`]*)`/).map((part, at) => (at % 2 ? <code key={at}>{part}</code> : part))}
  </>
);

export const Notes = ({ of }: { of: string[] }) =>
  of.length ? (
    <ul class="notes">
      {of.map((note, at) => (
        <li key={at}>
          <Sentence of={note} />
        </li>
      ))}
    </ul>
  ) : null;

export const isLibraryFrame = ({ file }: StackFrame) => /\/(torch|triton)\/|^</.test(file);

export const frameText = (it: Pick<StackFrame, "file" | "line" | "function">) =>
  `${fileAndLine(it.file, it.line)} in ${it.function}`;

export const CallStack = ({ of }: { of: Stack | null }) => (
  <ol class="stack">
    {of?.frames.map((frame, at) => (
      <li key={at} class={isLibraryFrame(frame) ? "faint" : undefined}>
        {frame.file}:{frame.line} in {frame.function} <code>{frame.text}</code>
      </li>
    ))}
  </ol>
);
