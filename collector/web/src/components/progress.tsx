// What a source's latest heartbeat says of its host: where it is held up, and its peak memory.
import { bytes } from "../format";
import type { Progress } from "../messages";
import { CallStack, frameText } from "./notes";

export const peakMemory = (of: Progress | null) =>
  of?.peak_memory_bytes ? bytes(of.peak_memory_bytes) : "";

/** The user's own line, which opens to the whole Python stack. Nothing unless it is held up. */
export function PythonStack({ of }: { of: Progress | null }) {
  const frames = of?.stack?.frames ?? [];
  const own = frames[(of?.own_frame ?? 0) - 1] ?? frames.at(-1);
  if (!of || !own) return null;
  return (
    <details class="python-stack">
      <summary>{frameText(own)}</summary>
      <CallStack of={of.stack} />
    </details>
  );
}
