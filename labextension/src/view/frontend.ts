import type { CellEdit, Frame, Report } from "../model/report";

export interface Progress {
  text: string;
  /** Null while the kernel is busy with something else. */
  stop: (() => void) | null;
}

/** What the explorer asks of the application round it. An action that cannot be done throws an error to show. */
export interface Frontend {
  /** Add a cell below the report's own, without running it. */
  insertCell(code: string): Promise<void>;
  /** Those of the notebook's code cells. */
  executionCounts(): (number | null)[];
  /** Edit the notebook's cells, run nothing, and tell the user `nextStep`. It gives a function that undoes that. */
  applyEdits(edits: CellEdit[], nextStep: string): Promise<() => void>;
  /** Run a magic in the kernel, with no cell. The report that it shows takes this one's place. */
  update(magic: string, onProgress: (progress: Progress) => void): Promise<void>;
  /** `ranHere`: the frame is of the cell that failed. */
  revealLine(frame: Frame, ranHere: boolean): Promise<void>;
  copy(text: string): Promise<void>;
  /** Fill `target` with the highlighted text. */
  highlightPython(text: string, target: HTMLElement): Promise<void>;
  /** Null when the explorer is in a side tab already. */
  openInSideTab: (() => Promise<void>) | null;
}

/** What every part of one explorer needs. */
export interface Context {
  report: Report;
  frontend: Frontend;
}
