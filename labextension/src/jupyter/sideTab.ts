/** The one side tab. It follows a cell: it shows that cell's latest report, or says that the report is gone. */

import { Signal } from "@lumino/signaling";
import { Widget } from "@lumino/widgets";

import { element, icon, uniqueId } from "../view/dom";
import { cellOf, type Home, reportIdOf, reportsIn } from "./cells";
import { frontendOf, type Services, viewer } from "./frontend";

export class SideTab extends Widget {
  private home: Home | null = null;
  private readonly stale = element("div.stale", { role: "status" });
  private readonly view: ReturnType<typeof viewer>;

  constructor(services: Services) {
    super();
    this.id = uniqueId();
    this.title.label = "TVM report";
    this.title.closable = true;
    this.addClass("tvm-side-tab");
    const content = element("div");
    this.node.append(this.stale, content);
    this.view = viewer(
      content,
      frontendOf(services, () => this.home, { isAside: true }),
    );
  }

  follow(home: Home): void {
    const { panel } = home;
    const reports = reportsIn(home);
    const output = reports.findLast((one) => reportIdOf(one) === home.reportId) ?? reports.at(-1);
    this.home = output ? { ...home, reportId: reportIdOf(output) } : home;
    if (output) this.view(output);
    const reason = panel.isDisposed
      ? "its notebook is closed"
      : cellOf(home)
        ? "its cell no longer shows it"
        : "its cell is gone";
    this.stale.replaceChildren(...(output ? [] : [icon("note"), `This report is out of date: ${reason}.`]));

    // Signals come in the middle of a change, such as a move, so look once it is over.
    const refresh = () => window.setTimeout(() => this.home && !this.isDisposed && this.follow(this.home));
    Signal.disconnectReceiver(this);
    if (panel.isDisposed) return;
    panel.disposed.connect(refresh, this);
    panel.model?.cells.changed.connect(refresh, this);
    cellOf(home)?.outputs.changed.connect(refresh, this);
  }

  protected override onCloseRequest(): void {
    this.dispose();
  }
}
