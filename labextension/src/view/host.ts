import type { Frame } from "../model/report";

/** What the explorer asks of the application round it. An action that cannot be done throws an error to show. */
export interface Host {
  /** Add a cell below the report's own, without running it. */
  insertCell(code: string): Promise<void>;
  runInNewCell(code: string): Promise<void>;
  revealLine(frame: Frame): Promise<void>;
  copy(text: string): Promise<void>;
  /** Fill `target` with the highlighted text. */
  highlightPython(text: string, target: HTMLElement): Promise<void>;
  /** Null when the explorer is in a side tab already. */
  openInSideTab: (() => void) | null;
}
