// All that a view shows is in the query of the page's URL.
import { useEffect, useState } from "preact/hooks";

export type Params = Readonly<Record<string, string | undefined>>;
export type Changes = Record<string, string | number | undefined>;

const current = (): Params => Object.fromEntries(new URLSearchParams(location.search));

export function href(params: Changes): string {
  const pairs = Object.entries(params).flatMap(([name, value]) =>
    value === undefined || value === "" ? [] : [[name, String(value)]],
  );
  return pairs.length ? `?${new URLSearchParams(pairs).toString().replaceAll("%2C", ",")}` : "./";
}

export const amended = (changes: Changes): Changes => ({ ...current(), ...changes });

export function visit(url: string): void {
  history.pushState(null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
}

export const go = (params: Changes): void => visit(href(params));

/** Changes the view without a step in the history. */
export function adjust(changes: Changes): void {
  history.replaceState(null, "", href(amended(changes)));
  dispatchEvent(new PopStateEvent("popstate"));
}

export function useParams(): Params {
  const [params, setParams] = useState(current);
  useEffect(() => {
    const read = () => setParams(current());
    read();
    addEventListener("popstate", read);
    return () => removeEventListener("popstate", read);
  }, []);
  return params;
}

/** 0 for anything but a count. */
export const count = (text: string | undefined): number =>
  /^\d{1,15}$/.test(text ?? "") ? Number(text) : 0;
