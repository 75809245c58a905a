/** Works out a fix's edit on the notebook as it is now. It refuses rather than change a line that it was not made for. */

import type { CellText } from "./locate";
import type { CellEdit } from "./report";

/** New text for a range of characters in a cell. */
export interface Splice {
  cellId: string;
  start: number;
  end: number;
  text: string;
}

/** The splices, last first so that none moves another. `own` holds the report. */
export function splicesFor(edits: CellEdit[], cells: CellText[], own?: CellText): Splice[] {
  const found = edits.map((edit) => spliceFor(edit, cellFor(edit, cells, own)));
  return found.sort((a, b) => b.start - a.start);
}

/** A copy of the cell that failed has its report and its count, but another id. */
function cellFor({ cell, cell_id }: CellEdit, cells: CellText[], own?: CellText): CellText {
  const byCount = cells.filter(({ count }) => count === cell);
  const byId = cells.find(({ id }) => id === cell_id);
  const found = own?.count === cell ? own : (byId ?? (byCount.length === 1 ? byCount[0] : undefined));
  if (!found) throw new Error(`Nothing was changed: Cell [${cell}] is no longer in this notebook.`);
  return found;
}

function spliceFor(edit: CellEdit, { id, source }: CellText): Splice {
  const lines = source.split("\n");
  const holds = (block: string[], at: number) => block.every((text, index) => lines[at + index] === text);
  const trimmed = lines.map((line) => line.trim());
  const places = lines.flatMap((_, at) => (edit.old.every((text, i) => trimmed[at + i] === text.trim()) ? [at] : []));
  const at = places.length === edit.copies ? places[edit.nth - 1] : undefined;
  // An edit that only adds lines leaves the old ones in place.
  const isMade =
    at === undefined
      ? edit.new.length > 0 && lines.some((_, start) => holds(edit.new, start))
      : edit.new.length > edit.old.length &&
        edit.new.some((_, kept) => edit.new[kept] === edit.old[0] && holds(edit.new, at - kept));
  if (isMade) throw new Error(`Nothing was changed: Cell [${edit.cell}] has this edit already.`);
  if (at === undefined || !holds(edit.old, at))
    throw new Error(`Nothing was changed: these lines of Cell [${edit.cell}] are no longer as they were when it ran.`);
  const start = lines.slice(0, at).reduce((sum, line) => sum + line.length + 1, 0);
  const end = start + edit.old.join("\n").length + Number(!edit.new.length);
  return { cellId: id, start, end: Math.min(end, source.length), text: edit.new.join("\n") };
}
