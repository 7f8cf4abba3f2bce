import { useEffect, useState } from "preact/hooks";
import { askForLogin, authorization } from "./login";
import type { Calls } from "./messages";

type Loose<T> = T extends unknown[] | string | number | boolean | null
  ? T
  : { [Field in keyof T]?: Loose<T[Field]> };

export type Request<Name extends keyof Calls> = Loose<Calls[Name][0]>;

export const UNREACHABLE = "The collector does not answer. Run `tlens ui` to start it, then retry.";

export function readAnswer<T>(status: number, text: string): T {
  if (status === 401) askForLogin();
  let body: T & { error?: string };
  try {
    body = JSON.parse(text) as typeof body;
  } catch {
    throw new Error(UNREACHABLE);
  }
  if (status !== 200) throw new Error(body.error ?? UNREACHABLE);
  return body;
}

async function post<T>(path: string, body?: string): Promise<T> {
  const response = await fetch(`api/v1/${path}`, {
    method: "POST",
    headers: authorization(),
    body,
  }).catch(() => {
    throw new Error(UNREACHABLE);
  });
  return readAnswer(response.status, await response.text());
}

export const call = <Name extends keyof Calls>(name: Name, request: Request<Name>) =>
  post<Calls[Name][1]>(name, JSON.stringify(request));

/** What the tlens command prints for a build. */
export const errand = <T>(name: "repro" | "sass", of: Record<"run" | "kernel" | "build", string>) =>
  post<{ result: T; notes: string }>(`${name}?${new URLSearchParams(of).toString()}`);

export const messageOf = (error: unknown): string =>
  error instanceof Error ? error.message : String(error);

export interface Asked<T> {
  value?: T;
  error?: string;
  /** The value is of an earlier question. */
  stale?: boolean;
  retry: () => void;
}

/** Asks again when `key` changes, and while the page is in sight every `everyMs`. */
export function useLoaded<T>(key: string, load: () => Promise<T>, everyMs = 0): Asked<T> {
  const [state, setState] = useState<{ key?: string; value?: T; error?: string }>({});
  const [round, setRound] = useState(0);
  const retry = () => setRound((before) => before + 1);
  useEffect(() => {
    let wanted = true;
    let timer = 0;
    const again = () => {
      timer = window.setTimeout(() => (document.hidden ? again() : retry()), everyMs);
    };
    void load()
      .then(
        (value) => ({ key, value }),
        (error) => ({ key, error: messageOf(error) }),
      )
      .then((result) => {
        if (wanted) setState(result);
        if (wanted && everyMs) again();
      });
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [key, round, everyMs]);
  const stale = state.key !== key;
  return { value: state.value, error: stale ? undefined : state.error, stale, retry };
}

export const useCall = <Name extends keyof Calls>(
  name: Name,
  request: Request<Name>,
  everyMs = 0,
) => useLoaded(name + JSON.stringify(request), () => call(name, request), everyMs);
