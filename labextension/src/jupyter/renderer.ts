/** Shows the explorer as a cell's output. */

import type { IRenderMime } from "@jupyterlab/rendermime";
import { Widget } from "@lumino/widgets";

import { homeOf, reportIdOf } from "./cells";
import { frontendOf, type Services, viewer } from "./frontend";

export class ReportRenderer extends Widget implements IRenderMime.IRenderer {
  private reportId: unknown;
  private readonly view: ReturnType<typeof viewer>;

  constructor(services: Services) {
    super();
    const findHome = () => homeOf(this, this.reportId);
    this.view = viewer(this.node, frontendOf(services, findHome, { isAside: false }));
    this.node.addEventListener("keydown", (event) => {
      if (event.key === "Escape") this.node.closest<HTMLElement>(".jp-Cell")?.focus({ preventScroll: true });
    });
  }

  renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    this.reportId = reportIdOf(model);
    this.view(model);
    return Promise.resolve();
  }
}

/** The explorer stands in for the widget. Emptying its output, unlike removing it, leaves the others their indices. */
export class BlankRenderer extends Widget implements IRenderMime.IRenderer {
  renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    queueMicrotask(() => model.setData({ data: { "text/html": "" } }));
    return Promise.resolve();
  }
}
