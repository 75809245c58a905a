/** The explorer of one output, with JupyterLab as its frontend. */

import { Clipboard, Notification } from "@jupyterlab/apputils";
import type { IEditorLanguageRegistry } from "@jupyterlab/codemirror";
import type { IRenderMime } from "@jupyterlab/rendermime";
import type { Widget } from "@lumino/widgets";

import { MIME_TYPE } from "../model/report";
import { withoutColours } from "../model/wording";
import { explorer } from "../view/explorer";
import type { Frontend } from "../view/frontend";
import { applyEdits, cellTexts, type Home, insertBelow, revealLine } from "./cells";
import { update } from "./update";

const NOTICE_MS = 8000;

export interface Services {
  languages: IEditorLanguageRegistry;
  showAside(home: Home): void;
  activate(widget: Widget): void;
}

/** Keeps an explorer in `node`, and draws it again only when the report has changed. */
export function viewer(node: HTMLElement, frontend: Frontend): (output: IRenderMime.IMimeModel) => void {
  let shown = "";
  return ({ data }) => {
    const { [MIME_TYPE]: report, "text/plain": text } = data;
    const json = JSON.stringify(report);
    if (json === shown) return;
    shown = json;
    const hadFocus = node.contains(document.activeElement);
    const view = explorer(report, typeof text === "string" ? withoutColours(text) : "", frontend);
    node.replaceChildren(view);
    if (hadFocus) view.focus({ preventScroll: true });
  };
}

export function frontendOf(
  services: Services,
  findHome: () => Home | null,
  { isAside }: { isAside: boolean },
): Frontend {
  const home = () => {
    const found = findHome();
    if (!found || found.panel.isDisposed) throw new Error("This needs the report's notebook.");
    return found;
  };
  const shownHome = () => {
    services.activate(home().panel);
    return home();
  };
  return {
    insertCell: async (code) => insertBelow(shownHome(), code),
    executionCounts: () => cellTexts(home().panel).map(({ count }) => count),
    async applyEdits(edits, nextStep) {
      const undo = await applyEdits(shownHome(), edits);
      // The edited cell may be a screen away from the report.
      Notification.info(nextStep, { autoClose: NOTICE_MS });
      return undo;
    },
    update: async (magic, onProgress) => update(home(), magic, onProgress),
    revealLine: async (frame, ranHere) => revealLine(shownHome(), frame, ranHere),
    // Unlike navigator.clipboard, this works on a server that is reached over plain HTTP.
    copy(text) {
      Clipboard.copyToSystem(text);
      return Promise.resolve();
    },
    highlightPython: (text, target) =>
      services.languages.highlight(text, services.languages.findBest("python"), target),
    openInSideTab: isAside ? null : () => Promise.resolve().then(() => services.showAside(home())),
  };
}
