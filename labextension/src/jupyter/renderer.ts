/** Shows the explorer as a cell's output or in a side tab, and carries out its actions. */

import { Clipboard } from "@jupyterlab/apputils";
import type { IEditorLanguageRegistry } from "@jupyterlab/codemirror";
import type { IRenderMime } from "@jupyterlab/rendermime";
import { Widget } from "@lumino/widgets";

import { MIME_TYPE } from "../model/report";
import { uniqueId } from "../view/dom";
import { explorer } from "../view/explorer";
import type { Host } from "../view/host";
import { type Home, homeOf, insertBelow, revealLine, runBelow } from "./cells";

const WIDGET_VIEW = "application/vnd.jupyter.widget-view+json";
// eslint-disable-next-line no-control-regex
const ANSI_COLOUR = /\x1b\[[\d;]*m/g;

export interface Services {
  languages: IEditorLanguageRegistry;
  showAside(tab: Widget): void;
  activate(widget: Widget): void;
}

export class ReportRenderer extends Widget implements IRenderMime.IRenderer {
  private shown = "";

  constructor(private readonly services: Services) {
    super();
    this.node.addEventListener("keydown", (event) => {
      if (event.key === "Escape") homeOf(this)?.cell.node.focus({ preventScroll: true });
    });
  }

  renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    const { [WIDGET_VIEW]: widgetView, ...data } = model.data;
    // Saved with its widget view, the output would be a dead widget to readers who lack this extension.
    if (widgetView) queueMicrotask(() => model.setData({ data }));

    const report = data[MIME_TYPE];
    const json = JSON.stringify(report);
    if (json !== this.shown) {
      this.shown = json;
      const text = data["text/plain"];
      const plainText = typeof text === "string" ? text.replace(ANSI_COLOUR, "") : "";
      const view = (host: Host) => explorer(report, plainText, host);
      const openInSideTab = () => this.openInSideTab(view);
      this.node.replaceChildren(view({ ...this.host(() => homeOf(this)), openInSideTab }));
    }
    return Promise.resolve();
  }

  /** The tab outlives this output, so it remembers the notebook now. */
  private openInSideTab(view: (host: Host) => HTMLElement): void {
    const home = homeOf(this);
    const tab = new Widget();
    tab.id = uniqueId();
    tab.title.label = "TVM report";
    tab.title.closable = true;
    tab.addClass("tvm-side-tab");
    tab.node.append(view(this.host(() => home)));
    this.services.showAside(tab);
  }

  private host(findHome: () => Home | null): Host {
    const { services } = this;
    const home = () => {
      const found = findHome();
      if (!found || found.panel.isDisposed) throw new Error("This needs the report's notebook.");
      services.activate(found.panel);
      return found;
    };
    return {
      insertCell: async (code) => insertBelow(home(), code),
      runInNewCell: async (code) => runBelow(home(), code),
      revealLine: async (frame) => revealLine(home(), frame),
      // Unlike navigator.clipboard, this works on a server that is reached over plain HTTP.
      copy(text) {
        Clipboard.copyToSystem(text);
        return Promise.resolve();
      },
      highlightPython: (text, target) =>
        services.languages.highlight(text, services.languages.findBest("python"), target),
      openInSideTab: null,
    };
  }
}
