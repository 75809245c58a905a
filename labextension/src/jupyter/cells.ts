/** What the explorer and the palette do to a notebook's cells. */

import { Cell, type ICellModel, type ICodeCellModel, isCodeCellModel } from "@jupyterlab/cells";
import { NotebookPanel } from "@jupyterlab/notebook";
import type { IOutputModel, IRenderMime } from "@jupyterlab/rendermime";
import type { Widget } from "@lumino/widgets";

import { isObject } from "../model/decode";
import { locate } from "../model/locate";
import { type Frame, MIME_TYPE } from "../model/report";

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

export async function revealLine({ panel, cellId }: Home, frame: Frame, ranHere: boolean): Promise<void> {
  const cells = codeCells(panel).map(({ id, executionCount, sharedModel }) => {
    return { id, count: executionCount, source: sharedModel.getSource() };
  });
  const { cell: found, line } = locate(frame, cells, ranHere ? cells.find(({ id }) => id === cellId) : undefined);
  const index = panel.content.widgets.findIndex(({ model }) => model.id === found.id);
  const cell = panel.content.widgets[index];
  await activate(panel, index);
  await cell?.ready;
  if (!cell?.editor) return;
  cell.inputHidden = false;
  panel.content.mode = "edit";
  const text = cell.editor.getLine(line);
  if (text === undefined) throw new Error("That line is no longer in its cell.");
  const end = { line, column: text.length };
  cell.editor.setSelection({ start: { line, column: 0 }, end });
  cell.editor.focus();
  cell.editor.revealPosition(end);
}

async function activate({ content }: NotebookPanel, index: number): Promise<void> {
  content.activeCellIndex = index;
  content.deselectAll();
  // JupyterLab rejects a scroll that a later one overtakes, which is no failure of the action.
  await Promise.allSettled([content.scrollToItem(index, "auto")]);
  content.activate();
}
