/** Code as numbered lines of styled text. */

import type { Code } from "./report";
import { digits } from "./wording";

export interface Line {
  /** One number for code; the old and the new one for a diff. */
  numbers: (number | null)[];
  kind: "plain" | "marked" | "added" | "removed" | "gap";
  /** [Pygments class or "changed", text] pairs. */
  runs: [string, string][];
  /** It holds what the reader searched for. */
  found?: boolean;
}

export function codeLines(code: Code): Line[] {
  // Token lengths count code points, as Python does.
  const characters = Array.from(code.text.replace(/\n$/, ""));
  const tokens = [...`${code.tokens} ${characters.length}`.matchAll(/(\d{1,9})([a-z]\w*)?/g)];
  const rows: Line["runs"][] = [[]];
  let start = 0;
  for (const [, length, style = ""] of tokens) {
    const token = characters.slice(start, (start += Number(length))).join("");
    token.split("\n").forEach((part, index) => {
      if (index) rows.push([]);
      if (part) rows.at(-1)?.push([style, part]);
    });
  }
  const marked = new Set(code.marked);
  return rows.map((runs, index) => {
    const number = code.first_line + index;
    return { numbers: [number], kind: marked.has(number) ? "marked" : "plain", runs };
  });
}

export function lineText(line: Pick<Line, "runs">): string {
  return line.runs.map(([, text]) => text).join("");
}

export function sliceRuns(runs: Line["runs"], start: number, end: number): Line["runs"] {
  let offset = 0;
  return runs.flatMap(([style, text]) => {
    const part = text.slice(Math.max(0, start - offset), Math.max(0, end - offset));
    offset += text.length;
    return part ? [[style, part]] : [];
  });
}

/** The start and end of at most `limit` lines round the first marked one. */
export function excerpt(lines: Line[], limit: number): [number, number] {
  const centre = lines.findIndex((line) => line.kind === "marked" || line.found);
  const start = Math.max(0, Math.min(centre - Math.floor(limit / 2), lines.length - limit));
  return [start, Math.min(start + limit, lines.length)];
}

/** Such as "lines 40–60 of 900", or nothing when the lines are the whole. */
export function extent(code: Code, lines: Line[], [start, end] = [0, lines.length]): string {
  const total = code.total_lines ?? lines.length;
  const range = `${digits(code.first_line + start)}–${digits(code.first_line + end - 1)}`;
  return end - start < total ? `lines ${range} of ${digits(total)}` : "";
}
