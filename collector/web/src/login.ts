// The token is kept for this origin alone. A cookie would also go to the host's other ports.
import { useLayoutEffect, useState } from "preact/hooks";

const KEY = "tlens-token";
const changes = new EventTarget();

export const hasToken = () => localStorage.getItem(KEY) !== null;

export const authorization = (): Record<string, string> =>
  hasToken() ? { Authorization: `Bearer ${localStorage.getItem(KEY)}` } : {};

/** Logs in or, with null, out. */
export function setToken(token: string | null) {
  if (token === null) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, token);
  location.reload();
}

export const askForLogin = () => changes.dispatchEvent(new Event("asked"));

export function useLoginAsked(): boolean {
  const [asked, setAsked] = useState(false);
  useLayoutEffect(() => {
    const listen = () => setAsked(true);
    changes.addEventListener("asked", listen);
    return () => changes.removeEventListener("asked", listen);
  }, []);
  return asked;
}
