/** Finds a frame's line in a notebook that may have been edited since. It gives no line rather than another one. */

import { sourceLine } from "./places";
import type { Frame } from "./report";

/** What stands for the middle of a very long line. */
const CUT = " […] ";

export interface CellText {
  id: string;
  count: number | null;
  source: string;
}

interface Match {
  cell: CellText;
  /** Counted from 0. */
  line: number;
  /** How well the lines round it agree with the frame's. */
  score: number;
  /** No line round it disagrees, as in one piece of a split cell. */
  intact: boolean;
}

/** `own` holds the report, where the frame is of the cell that failed: a copy of that cell has another id. */
export function locate(frame: Frame, cells: CellText[], own?: CellText): Pick<Match, "cell" | "line"> {
  const byId = cells.filter((cell) => cell.id === frame.cell_id);
  const known = byId.length ? byId : cells.filter((cell) => cell.count === frame.cell);
  const inCells = (some: CellText[]) => some.flatMap((cell) => matches(frame, cell));
  const groups = sourceLine(frame)
    ? [
        inCells(own ? [own] : []),
        inCells(known),
        inCells(cells.filter((c) => c.count === null)).filter((m) => m.intact),
      ]
    : [known.filter((cell) => cell.count === frame.cell).map((cell) => ({ cell, line: asRun(frame, cell), score: 0 }))];
  const [best, second] = groups.find((group) => group.length)?.sort((a, b) => b.score - a.score) ?? [];
  if (!best && !known.length) throw new Error("That cell is no longer in this notebook.");
  if (!best && known.some(({ source }) => source.includes(sourceLine(frame) || CUT)))
    throw new Error("The cell had several lines like that one, and at least one of them has changed.");
  if (!best) throw new Error("That line is no longer in its cell.");
  if (best.score === second?.score) throw new Error("The cell has changed, and several lines could be that one.");
  return best;
}

/** Where the line is if the cell is as it ran. IPython does not count blank lines at the start. */
function asRun(frame: Frame, { source }: CellText): number {
  return (
    Math.max(
      0,
      source.split("\n").findIndex((line) => line.trim()),
    ) +
    (frame.line ?? 1) -
    1
  );
}

function matches(frame: Frame, cell: CellText): Match[] {
  const trimmed = (text: string) => text.split("\n").map((line) => line.trim());
  const [lines, excerpt] = [trimmed(cell.source), trimmed(frame.source?.text ?? "")];
  const [wanted, centre] = [sourceLine(frame), (frame.line ?? 1) - (frame.source?.first_line ?? 1)];
  const doubles = excerpt.flatMap((text, index) => (text === wanted && index !== centre ? [index] : []));
  const candidates = lines.flatMap((candidate, line) => (same(wanted, candidate) ? [line] : []));
  // An old report does not count the copies of its line, but may show some.
  const copies = Math.max(frame.copies, doubles.length + 1);
  const counted = candidates.length === copies && copies === frame.copies ? candidates[frame.nth - 1] : undefined;
  // A copy is gone. If the frame does not show them all, nothing tells whether that was this one.
  if (candidates.length < copies && copies > doubles.length + 1) return [];
  return candidates.flatMap((line) => {
    const { score, intact } = agreement(excerpt, centre, lines, line);
    if (counted !== undefined) return line === counted ? [{ cell, line, score, intact }] : [];
    const isDouble = doubles.some((double) => agreement(excerpt, double, lines, line).score >= score);
    if (candidates.length < copies && !intact) return [];
    const unmoved = line === asRun(frame, cell);
    return !isDouble && (score || intact || unmoved) ? [{ cell, line, score: score + Number(unmoved), intact }] : [];
  });
}

/** How well `excerpt[centre]` fits as `lines[line]`, by its neighbours: in their places, or at least on their sides. */
function agreement(excerpt: string[], centre: number, lines: string[], line: number): Pick<Match, "score" | "intact"> {
  const around = excerpt.map((text, index) => ({ text, offset: index - centre })).filter((n) => n.text && n.offset);
  const inPlace = around.filter(({ text, offset }) => same(text, lines[line + offset]));
  const onItsSide = around.filter(({ text, offset }) =>
    (offset < 0 ? lines.slice(0, line) : lines.slice(line + 1)).some((other) => same(text, other)),
  );
  const inCell = around.filter(({ offset }) => lines[line + offset] !== undefined);
  return { score: 4 * inPlace.length + 2 * onItsSide.length, intact: inPlace.length === inCell.length };
}

function same(reported: string, line: string | undefined): boolean {
  if (line === undefined || line === reported) return line === reported;
  // A report has a magic or a shell command as the call that IPython made of it.
  if (reported.includes("get_ipython().")) return /(?:^|=\s*)[%!]/.test(line);
  const [start = "", end] = reported.split(CUT);
  return end !== undefined && line.startsWith(start) && line.endsWith(end);
}
