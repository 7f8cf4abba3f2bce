import { useEffect, useState } from "preact/hooks";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const chosen = () => localStorage.getItem("theme") ?? (prefersDark.matches ? "dark" : "light");

export function useTheme(): [string, () => void] {
  const [theme, setTheme] = useState(chosen);
  document.documentElement.dataset.theme = theme;
  useEffect(() => prefersDark.addEventListener("change", () => setTheme(chosen())), []);
  const toggle = () => {
    localStorage.setItem("theme", theme === "dark" ? "light" : "dark");
    setTheme(chosen());
  };
  return [theme, toggle];
}

/** One of theme.css, for a canvas. */
export const colour = (name: string): string =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

const SERIES = 8;

/** The same for a name wherever it is shown. */
export function seriesOf(name: string): string {
  let hash = 0;
  for (const letter of name) hash = (hash * 31 + letter.charCodeAt(0)) >>> 0;
  return `series-${hash % SERIES}`;
}
