/** What the explorer and the palette do to a notebook's cells. */

import { Cell, type ICellModel, isCodeCellModel } from "@jupyterlab/cells";
import { type Notebook, NotebookActions, NotebookPanel } from "@jupyterlab/notebook";
import type { Widget } from "@lumino/widgets";

import type { Frame } from "../model/report";

const HEADER = /^\s*%%tvmdebug\b.*\n?/;

export function toggleHeader({ sharedModel }: ICellModel): void {
  const header = HEADER.exec(sharedModel.getSource());
  sharedModel.updateSource(0, header?.[0].length ?? 0, header ? "" : "%%tvmdebug\n");
}

/** The notebook and the cell that hold an output. */
export interface Home {
  panel: NotebookPanel;
  cell: Cell;
}

export function homeOf(output: Widget): Home | null {
  let cell: Cell | null = null;
  for (let widget = output.parent; widget; widget = widget.parent) {
    if (widget instanceof Cell) cell = widget as Cell;
    if (widget instanceof NotebookPanel) return cell && { panel: widget, cell };
  }
  return null;
}

export function insertBelow({ panel, cell }: Home, source: string): Promise<void> {
  const notebook = panel.content;
  if (!notebook.model || notebook.model.readOnly) throw new Error("This notebook is read-only.");
  const index = notebook.widgets.indexOf(cell) + 1 || notebook.widgets.length;
  notebook.model.sharedModel.insertCell(index, { cell_type: "code", source, metadata: { trusted: true } });
  return activate(panel, index);
}

export async function runBelow(home: Home, source: string): Promise<void> {
  const { content, sessionContext } = home.panel;
  if (!sessionContext.session?.kernel) throw new Error("Start a kernel and run the cell again first.");
  // The cell is run in the same turn as it is made active, so a click in between cannot run another.
  const inserted = insertBelow(home, source);
  const cell = content.activeCell;
  await Promise.all([inserted, NotebookActions.run(content, sessionContext)]);
  // The result is below the fold. Show it, unless the user has moved on.
  if (content.activeCell === cell) await scrollTo(content, content.activeCellIndex, "start");
}

export async function revealLine({ panel }: Home, frame: Frame): Promise<void> {
  const index = panel.content.widgets.findIndex(({ model }) =>
    frame.cell_id ? model.id === frame.cell_id : isCodeCellModel(model) && model.executionCount === frame.cell,
  );
  const cell = panel.content.widgets[index];
  if (!cell) throw new Error("That cell is no longer in this notebook.");
  await activate(panel, index);
  await cell.ready;
  panel.content.mode = "edit";
  if (!cell.editor) return;
  const line = Math.max(0, Math.min(frame.line ?? 1, cell.editor.lineCount) - 1);
  const end = { line, column: cell.editor.getLine(line)?.length ?? 0 };
  cell.editor.setSelection({ start: { line, column: 0 }, end });
  cell.editor.focus();
  cell.editor.revealPosition(end);
}

async function activate({ content }: NotebookPanel, index: number): Promise<void> {
  content.activeCellIndex = index;
  content.deselectAll();
  await scrollTo(content, index, "auto");
  content.activate();
}

/** JupyterLab rejects a scroll that a later one overtakes, which is no failure of the action. */
async function scrollTo(notebook: Notebook, index: number, align: "auto" | "start"): Promise<void> {
  await Promise.allSettled([notebook.scrollToItem(index, align)]);
}
