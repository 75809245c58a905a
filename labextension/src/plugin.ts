/** Wiring: registers the renderer and the palette's command. */

import { ILabShell, type JupyterFrontEnd, type JupyterFrontEndPlugin } from "@jupyterlab/application";
import { ICommandPalette } from "@jupyterlab/apputils";
import { IEditorLanguageRegistry } from "@jupyterlab/codemirror";
import { INotebookTracker } from "@jupyterlab/notebook";
import { IRenderMimeRegistry } from "@jupyterlab/rendermime";

import { toggleHeader } from "./jupyter/cells";
import type { Services } from "./jupyter/frontend";
import { BlankRenderer, ReportRenderer } from "./jupyter/renderer";
import { SideTab } from "./jupyter/sideTab";
import { MIME_TYPE } from "./model/report";
import { keepsKey } from "./view/explorer";

/** Marks the output that holds a report's widget, which is for frontends without the explorer. */
const WIDGET_MARK = "application/vnd.tvm-nbdebug.widget+json";
const TOGGLE = "tvm-nbdebug:toggle-cell";
/** The lowest rank is shown, and a widget view has -10. */
const RANK = -20;

function activate(
  app: JupyterFrontEnd,
  rendermime: IRenderMimeRegistry,
  languages: IEditorLanguageRegistry,
  notebooks: INotebookTracker,
  palette: ICommandPalette | null,
  labShell: ILabShell | null,
): void {
  let aside: SideTab | undefined;
  const services: Services = {
    languages,
    activate: (widget) => labShell?.activateById(widget.id),
    showAside(home) {
      if (!aside || aside.isDisposed) {
        aside = new SideTab(services);
        if (labShell) labShell.add(aside, "main", { mode: "split-right" });
        else app.shell.add(aside, "right");
        aside.toggleClass("tvm-side-panel", !labShell);
      }
      aside.follow(home);
      app.shell.activateById(aside.id);
    },
  };
  // Safe in untrusted notebooks: the explorer shows every string as text, and runs nothing from a report.
  rendermime.addFactory(
    { safe: true, mimeTypes: [MIME_TYPE], createRenderer: () => new ReportRenderer(services) },
    RANK,
  );
  rendermime.addFactory({ safe: true, mimeTypes: [WIDGET_MARK], createRenderer: () => new BlankRenderer() }, RANK);
  // Notebook 7 takes its shortcuts before a key reaches the explorer, unless the focused element has this attribute.
  const suppressShortcuts = (event: KeyboardEvent) => {
    if (!(event.target instanceof Element && event.target.closest(".tvm-nbdebug-explorer"))) return;
    event.target.toggleAttribute("data-lm-suppress-shortcuts", keepsKey(event));
  };
  window.addEventListener("keydown", suppressShortcuts, { capture: true });

  app.commands.addCommand(TOGGLE, {
    label: "Toggle %%tvmdebug on the Current Cell",
    isEnabled: () => notebooks.activeCell?.model.type === "code",
    execute() {
      if (notebooks.activeCell?.model.type === "code") toggleHeader(notebooks.activeCell.model);
    },
  });
  palette?.addItem({ command: TOGGLE, category: "TVM" });
}

const plugin: JupyterFrontEndPlugin<void> = {
  id: "tvm-nbdebug:plugin",
  description: "Shows tvm_nbdebug reports as a frame explorer.",
  autoStart: true,
  requires: [IRenderMimeRegistry, IEditorLanguageRegistry, INotebookTracker],
  optional: [ICommandPalette, ILabShell],
  activate,
};

export default plugin;
