/** Code and diffs as numbered lines of styled text. */

import type { Code } from "./report";
import { stretches } from "./stack";
import { digits } from "./wording";

export interface Line {
  /** One number for code; the old and the new one for a diff. */
  numbers: (number | null)[];
  kind: "plain" | "marked" | "added" | "removed" | "gap";
  /** [Pygments class or "changed", text] pairs. */
  runs: [string, string][];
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

export function lineText(line: Line): string {
  return line.runs.map(([, text]) => text).join("");
}

/** The start and end of at most `limit` lines round the first marked one. */
export function excerpt(lines: Line[], limit: number): [number, number] {
  const centre = lines.findIndex((line) => line.kind === "marked");
  const start = Math.max(0, Math.min(centre - Math.floor(limit / 2), lines.length - limit));
  return [start, Math.min(start + limit, lines.length)];
}

/** Such as "lines 40–60 of 900", or nothing when the lines are the whole. */
export function extent(code: Code, lines: Line[], [start, end] = [0, lines.length]): string {
  const total = code.total_lines ?? lines.length;
  const range = `${digits(code.first_line + start)}–${digits(code.first_line + end - 1)}`;
  return end - start < total ? `lines ${range} of ${digits(total)}` : "";
}

function diffBody(diff: string): string[] {
  return diff
    .replace(/\n$/, "")
    .split("\n")
    .slice(diff.startsWith("--- ") ? 2 : 0);
}

export function diffSize(diff: string): { added: number; removed: number } {
  const signs = diffBody(diff).map((line) => line[0]);
  return { added: signs.filter((s) => s === "+").length, removed: signs.filter((s) => s === "-").length };
}

export function diffLines(diff: string): Line[] {
  let [before, after] = [1, 1];
  const lines = diffBody(diff).map((text): Line => {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(text);
    if (hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[2])];
      return { numbers: [null, null], kind: "gap", runs: [["", text]] };
    }
    const kind = text.startsWith("+") ? "added" : text.startsWith("-") ? "removed" : "plain";
    const numbers = [kind === "added" ? null : before++, kind === "removed" ? null : after++];
    return { numbers, kind, runs: [["", text.slice(1)]] };
  });
  stretches(lines, (line) => line.kind).forEach(([kind, added], index, all) => {
    const [previousKind, removed = []] = all[index - 1] ?? [];
    if (kind === "added" && previousKind === "removed") markChangedWords(removed, added);
  });
  return lines;
}

/** Mark the words that only one side has. Lines of equal number are compared pair by pair. */
function markChangedWords(removed: Line[], added: Line[]): void {
  if (removed.length === added.length && added.length > 1) {
    added.forEach((line, index) => markChangedWords(removed.slice(index, index + 1), [line]));
    return;
  }
  const words = (line: Line) => lineText(line).split(/([\w%@.]+)/);
  const mark = (lines: Line[], others: Line[]) => {
    const known = new Set(others.flatMap(words));
    for (const line of lines) {
      const parts = words(line).map((word, index) => ({ word, changed: index % 2 === 1 && !known.has(word) }));
      line.runs = stretches(parts, (part) => part.changed).map(([changed, run]) => [
        changed ? "changed" : "",
        run.map((part) => part.word).join(""),
      ]);
    }
  };
  mark(removed, added);
  mark(added, removed);
}
