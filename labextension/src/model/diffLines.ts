/** A unified diff as lines, with the words that changed picked out. */

import { diffArrays } from "diff";

import { diffBody, edits } from "./diffs";
import { type Line, lineText } from "./lines";
import { stretches } from "./stack";

/** Comparing takes time quadratic in the edits, and lines that differ by more are better read whole. */
const MOST_WORD_EDITS = 300;
/** Lines that have less than this share in common were rewritten, and marking their words is noise. */
const LEAST_SHARED = 0.3;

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
  return withChangedWords(lines);
}

/** A fix's edits, each under its place. */
export function fixLines(diff: string): Line[] {
  const lines = edits(diff).flatMap(({ place, lines }): Line[] => [
    { numbers: [], kind: "gap", runs: [["", place]] },
    ...lines.map((text): Line => ({
      numbers: [],
      kind: text.startsWith("+") ? "added" : "removed",
      runs: [["", text.slice(1)]],
    })),
  ]);
  return withChangedWords(lines);
}

function withChangedWords(lines: Line[]): Line[] {
  stretches(lines, (line) => line.kind).forEach(([kind, added], index, all) => {
    const [previousKind, removed = []] = all[index - 1] ?? [];
    if (kind === "added" && previousKind === "removed") markChangedWords(removed, added);
  });
  return lines;
}

function words(lines: Line[]): string[] {
  return lines.flatMap((line) => [...(lineText(line).match(/[\w%@.]+|[^]/gu) ?? []), "\n"]);
}

/** Lines of equal number are compared pair by pair, and others as two blocks. */
function markChangedWords(removed: Line[], added: Line[]): void {
  if (removed.length === added.length && added.length > 1) {
    added.forEach((line, index) => markChangedWords(removed.slice(index, index + 1), [line]));
    return;
  }
  const changes = diffArrays(words(removed), words(added), { maxEditLength: MOST_WORD_EDITS });
  if (!changes) return;
  const size = (tokens: string[]) => tokens.join("").replace(/\s/g, "").length;
  const shared = size(changes.flatMap((change) => (change.added || change.removed ? [] : change.value)));
  if (shared < LEAST_SHARED * Math.min(size(words(removed)), size(words(added)))) return;
  const rewrite = (lines: Line[], otherSide: "added" | "removed") => {
    for (const line of lines) line.runs = [];
    let row = 0;
    for (const change of changes.filter((change) => !change[otherSide])) {
      for (const [index, part] of change.value.join("").split("\n").entries()) {
        if (index) row++;
        if (part) lines[row]?.runs.push([(change.added || change.removed) && part.trim() ? "changed" : "", part]);
      }
    }
    // A line that is new as a whole has its colour already.
    for (const line of lines) {
      if (line.runs.every(([style, part]) => style || !part.trim())) line.runs = [["", lineText(line)]];
    }
  };
  rewrite(removed, "added");
  rewrite(added, "removed");
}
