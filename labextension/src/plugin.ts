/** Wiring: registers the renderer and the palette's command. */

import { ILabShell, type JupyterFrontEnd, type JupyterFrontEndPlugin } from "@jupyterlab/application";
import { ICommandPalette, MainAreaWidget } from "@jupyterlab/apputils";
import { IEditorLanguageRegistry } from "@jupyterlab/codemirror";
import { INotebookTracker } from "@jupyterlab/notebook";
import { IRenderMimeRegistry } from "@jupyterlab/rendermime";

import { toggleHeader } from "./jupyter/cells";
import { ReportRenderer, type Services } from "./jupyter/renderer";
import { MIME_TYPE } from "./model/report";

const TOGGLE = "tvm-nbdebug:toggle-cell";
/** The lowest rank is shown, and the widget view in the same output has -10. */
const RANK = -20;

function activate(
  app: JupyterFrontEnd,
  rendermime: IRenderMimeRegistry,
  languages: IEditorLanguageRegistry,
  notebooks: INotebookTracker,
  palette: ICommandPalette | null,
  labShell: ILabShell | null,
): void {
  let aside: MainAreaWidget | undefined;
  const services: Services = {
    languages,
    activate: (widget) => labShell?.activateById(widget.id),
    showAside(content) {
      // Notebook's main area holds one document, and its side panel has no way to close a tab.
      if (!labShell) aside?.dispose();
      aside = new MainAreaWidget({ content });
      if (labShell) labShell.add(aside, "main", { mode: "split-right" });
      else app.shell.add(aside, "right");
      app.shell.activateById(aside.id);
    },
  };
  // Safe in untrusted notebooks: the explorer shows every string as text, and runs nothing from a report.
  rendermime.addFactory(
    { safe: true, mimeTypes: [MIME_TYPE], createRenderer: () => new ReportRenderer(services) },
    RANK,
  );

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
