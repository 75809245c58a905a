/** Unified diffs: a fix's edits, and what passes changed. tvm_nbdebug/render/diffs.py is its twin. */

import type { Pass } from "./report";

const HUNK = /^@@ -(\d{1,9})(,0)?\S* \S+ @@ ?(.*)$/;

/** Neighbouring lines that start with + or -, and where they are, such as "Cell [3], line 5". */
export interface ChangedLines {
  place: string;
  lines: string[];
}

/** A unified diff's lines without the two that name files. */
export function diffBody(diff: string): string[] {
  return diff
    .replace(/\n$/, "")
    .split("\n")
    .slice(diff.startsWith("--- ") ? 2 : 0);
}

export function diffSize(diff: string): { added: number; removed: number } {
  const signs = diffBody(diff).map((line) => line[0]);
  return { added: signs.filter((s) => s === "+").length, removed: signs.filter((s) => s === "-").length };
}

/** The changed lines alone. Those around them are the user's, and no part of a fix. */
export function edits(diff: string | null): ChangedLines[] {
  const found: ChangedLines[] = [];
  let [source, number, continues] = ["", 1, false];
  for (const line of diffBody(diff ?? "")) {
    const [changed, hunk] = [/^[+-]/.test(line), HUNK.exec(line)];
    if (hunk) {
      [source, number] = [hunk[3] ?? "", Number(hunk[1]) + (hunk[2] ? 1 : 0)]; // an empty range names the line before it
    } else if (changed && continues) {
      found.at(-1)?.lines.push(line);
    } else if (changed) {
      const where = `${line.startsWith("+") ? "before " : ""}line ${number}`;
      found.push({ place: source ? `${source}, ${where}` : where, lines: [line] });
    }
    if (/^[- ]|^$/.test(line)) number++;
    continues = changed || (continues && !line.trim()); // a blank line does not part two edits
  }
  return found;
}

export function editLines(diff: string | null): string[] {
  return edits(diff).flatMap(({ place, lines }) => [`@@ ${place}`, ...lines]);
}

/** Those that changed the IR themselves, and not only through the passes that they ran. */
export function changingPasses(passes: Pass[]): Set<Pass> {
  const own = new Set<Pass>();
  /** Passes that ran later and whose caller is yet to come. */
  const later: { depth: number; lines: Set<string> }[] = [];
  for (const pass of passes.toReversed()) {
    const inside = new Set<string>();
    while ((later.at(-1)?.depth ?? -Infinity) > pass.depth) later.pop()?.lines.forEach((line) => inside.add(line));
    // The empty line stands for any change, also one whose diff was left out.
    const lines = pass.changed ? ["", ...edits(pass.diff).flatMap((edit) => edit.lines)] : [];
    if (lines.some((line) => !inside.has(line))) own.add(pass);
    lines.forEach((line) => inside.add(line));
    later.push({ depth: pass.depth, lines: inside });
  }
  return own;
}
