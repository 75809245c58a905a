/** What the explorer and the palette do to a notebook's cells. */

import { Cell, type ICellModel, type ICodeCellModel, isCodeCellModel } from "@jupyterlab/cells";
import { NotebookPanel } from "@jupyterlab/notebook";
import type { IOutputModel, IRenderMime } from "@jupyterlab/rendermime";
import type { Widget } from "@lumino/widgets";

import { type Splice, splicesFor } from "../model/cellEdits";
import { isObject } from "../model/decode";
import { type CellText, locate } from "../model/locate";
import { type CellEdit, type Frame, MIME_TYPE } from "../model/report";

const HEADER = /^\s*%%tvmdebug\b.*\n?/;
const removedHeaders = new WeakMap<ICellModel, string>();

/** A header comes back with the options that it had. */
export function toggleHeader(model: ICellModel): void {
  const [header] = HEADER.exec(model.sharedModel.getSource()) ?? [];
  if (header) removedHeaders.set(model, header.trim());
  model.sharedModel.updateSource(
    0,
    header?.length ?? 0,
    header ? "" : `${removedHeaders.get(model) ?? "%%tvmdebug"}\n`,
  );
}

/** Where a report is. Moving a cell remakes its widget and its model, so this holds only ids. */
export interface Home {
  panel: NotebookPanel;
  cellId: string;
  reportId: unknown;
}

export function reportIdOf({ data }: IRenderMime.IMimeModel): unknown {
  const report = data[MIME_TYPE];
  return isObject(report) ? report.id : undefined;
}

export function homeOf(output: Widget, reportId: unknown): Home | null {
  let cell: Cell | null = null;
  for (let widget = output.parent; widget; widget = widget.parent) {
    if (widget instanceof Cell) cell = widget as Cell;
    if (widget instanceof NotebookPanel) return cell && { panel: widget, cellId: cell.model.id, reportId };
  }
  return null;
}

function codeCells(panel: NotebookPanel): ICodeCellModel[] {
  return panel.isDisposed ? [] : [...(panel.model?.cells ?? [])].filter(isCodeCellModel);
}

export function cellOf({ panel, cellId }: Home): ICodeCellModel | undefined {
  return codeCells(panel).find((cell) => cell.id === cellId);
}

/** The outputs of the report's cell that hold a report. */
export function reportsIn(home: Home): IOutputModel[] {
  const outputs = cellOf(home)?.outputs;
  const everything = outputs ? Array.from({ length: outputs.length }, (_, index) => outputs.get(index)) : [];
  return everything.filter((output) => MIME_TYPE in output.data);
}

export async function insertBelow({ panel, cellId }: Home, source: string): Promise<void> {
  const notebook = panel.content;
  if (!notebook.model || notebook.model.readOnly) throw new Error("This notebook is read-only.");
  const index = notebook.widgets.findIndex(({ model }) => model.id === cellId) + 1 || notebook.widgets.length;
  notebook.model.sharedModel.insertCell(index, { cell_type: "code", source, metadata: { trusted: true } });
  await activate(panel, index);
}

export function cellTexts(panel: NotebookPanel): CellText[] {
  return codeCells(panel).map(({ id, executionCount, sharedModel }) => {
    return { id, count: executionCount, source: sharedModel.getSource() };
  });
}

export async function revealLine({ panel, cellId }: Home, frame: Frame, ranHere: boolean): Promise<void> {
  const cells = cellTexts(panel);
  const { cell, line } = locate(frame, cells, ranHere ? cells.find(({ id }) => id === cellId) : undefined);
  const editor = await focusEditor(panel, cell.id);
  if (!editor) return;
  const text = editor.getLine(line);
  if (text === undefined) throw new Error("That line is no longer in its cell.");
  const end = { line, column: text.length };
  editor.setSelection({ start: { line, column: 0 }, end });
  editor.revealPosition(end);
}

/** Makes all of the edits or none, and puts the cursor after the last. It gives a function that takes them back. */
export async function applyEdits({ panel, cellId }: Home, edits: CellEdit[]): Promise<() => void> {
  const before = cellTexts(panel);
  const own = before.find(({ id }) => id === cellId);
  const splices = splicesFor(edits, before, own);
  const edited = before.filter(({ id }) => splices.some((splice) => splice.cellId === id));
  splice(panel, splices);
  const after = new Map(cellTexts(panel).map(({ id, source }) => [id, source]));

  const [last] = splices;
  const editor = last && (await focusEditor(panel, last.cellId));
  if (editor) {
    const growth =
      (after.get(last.cellId)?.length ?? 0) - (edited.find((c) => c.id === last.cellId)?.source.length ?? 0);
    const cursor = editor.getPositionAt(last.end + growth) ?? { line: 0, column: 0 };
    editor.setCursorPosition(cursor);
    editor.revealPosition(cursor);
  }
  return () => {
    const now = new Map(cellTexts(panel).map(({ id, source }) => [id, source]));
    if (edited.every(({ id, source }) => now.get(id) === source)) return; // the editor's own undo has done it
    if (edited.some(({ id }) => now.get(id) !== after.get(id)))
      throw new Error("Nothing was undone: the cell has changed since the edit.");
    splice(
      panel,
      edited.map(({ id, source }) => ({ cellId: id, start: 0, end: after.get(id)?.length ?? 0, text: source })),
    );
  };
}

/** Each cell's splices are one step in its editor's history, apart from what is typed before and after. */
function splice(panel: NotebookPanel, splices: Splice[]): void {
  const cells = codeCells(panel).filter(({ id }) => splices.some(({ cellId }) => cellId === id));
  if (panel.model?.readOnly || cells.some((cell) => cell.getMetadata("editable") === false))
    throw new Error("Nothing was changed: the cell is read-only.");
  for (const { id, sharedModel } of cells) {
    const { undoManager } = sharedModel as { undoManager?: { stopCapturing(): void } | null };
    undoManager?.stopCapturing();
    sharedModel.transact(() => {
      for (const { cellId, start, end, text } of splices) if (cellId === id) sharedModel.updateSource(start, end, text);
    });
    undoManager?.stopCapturing();
  }
}

async function focusEditor(panel: NotebookPanel, cellId: string): Promise<Cell["editor"]> {
  const index = panel.content.widgets.findIndex(({ model }) => model.id === cellId);
  const cell = panel.content.widgets[index];
  await activate(panel, index);
  await cell?.ready;
  if (!cell?.editor) return null;
  cell.inputHidden = false;
  panel.content.mode = "edit";
  cell.editor.focus();
  return cell.editor;
}

async function activate({ content }: NotebookPanel, index: number): Promise<void> {
  content.activeCellIndex = index;
  content.deselectAll();
  // JupyterLab rejects a scroll that a later one overtakes, which is no failure of the action.
  await Promise.allSettled([content.scrollToItem(index, "auto")]);
  content.activate();
}
