/** The explorer: one view of a report's JSON. It knows nothing of Jupyter, and needs no kernel. */

import { isObject } from "../model/decode";
import { codeLines, extent } from "../model/lines";
import { type Cause, type Code, parseReport, type Report, tvmVersion } from "../model/report";
import { callsOf } from "../model/stack";
import { environment, errorName, headline, joined } from "../model/wording";
import { codeView, textView } from "./code";
import { disclosure, type Tab, tabs } from "./controls";
import { all, element, labelled, prose, titled } from "./dom";
import type { Host } from "./host";
import { operatorView } from "./operator";
import { passesView } from "./passes";
import { stackView } from "./stack";
import { adviceView, failureView, messageView } from "./summary";

/** `plainText` stands in for the traceback when `data` is too broken to give one. */
export function explorer(data: unknown, plainText: string, host: Host): HTMLElement {
  const root = element("div.nbdebug-explorer", { role: "region", "aria-label": "TVM report" });
  // Plain keys are notebook commands: `b` adds a cell. Escape, and chords such as Ctrl+S, still reach the application.
  root.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" && !event.ctrlKey && !event.metaKey) event.stopPropagation();
  });
  try {
    root.append(reportView(parseReport(data), host));
  } catch (error) {
    const traceback = isObject(data) && typeof data.traceback === "string" ? data.traceback : "";
    root.append(unreadableView(error instanceof Error ? error.message : String(error), traceback || plainText));
  }
  return root;
}

function reportView(report: Report, host: Host): HTMLElement {
  const body = () => {
    const sections = tabsOf(report, host);
    return [adviceView(report, host), sections.length > 0 && tabs(sections)];
  };
  if (report.error) return element("div.sheet", failureView(report, report.error, host), ...body());
  const label = [element("span", prose(headline(report)))];
  return disclosure("note", { label, body: () => [element("div.sheet", ...body())] });
}

function unreadableView(reason: string, traceback: string): HTMLElement {
  const message = element("div.card", { role: "alert" }, `This TVM report cannot be shown: ${reason}.`);
  return element("div.sheet", element("div.advice", message), traceback && textView(traceback, "Raw traceback"));
}

function tabsOf(report: Report, host: Host): Tab[] {
  const { frames, causes, operator, passes, ir, output, traceback } = report;
  const version = tvmVersion(report);
  const candidates: (Tab | false | null | "")[] = [
    frames.length > 0 && {
      title: "Stack",
      count: frames.length,
      body: () => stackView(callsOf(report), version, host),
    },
    causes.length > 0 && {
      title: "Related errors",
      count: causes.length,
      body: () => all(causes.map((cause, index) => causeView(cause, index === 0, version, host))),
    },
    operator &&
      operator.graph.length + operator.inputs.length + operator.attributes.length > 0 && {
        title: "Operator",
        body: () => operatorView(operator),
      },
    passes.length > 0 && { title: "Passes", count: passes.length, body: () => passesView(report) },
    ir && { title: "IR", body: () => irView(ir, report.failed_pass) },
    output.trim() && { title: "TVM's output", body: () => textView(output, "TVM's output") },
    report.error && report.environment.length > 0 && { title: "Environment", body: () => environmentView(report) },
    traceback.trim() && { title: "Raw traceback", body: () => textView(traceback, "Raw traceback") },
  ];
  return candidates.filter((tab): tab is Tab => Boolean(tab));
}

function causeView(cause: Cause, open: boolean, version: string, host: Host): HTMLElement {
  const [firstLine] = cause.error.message.trim().split("\n");
  return disclosure("cause", {
    open,
    label: [element("b", errorName(cause.error)), element("span.statement", firstLine)],
    body: () => [messageView(cause.error.message), cause.frames.length > 0 && stackView(callsOf(cause), version, host)],
  });
}

function environmentView(report: Report): HTMLElement {
  const { versions, flags } = environment(report);
  return element(
    "div.environment",
    versions.length > 0 && titled("Versions", labelled(versions)),
    flags.length > 0 && titled("Build flags", labelled(flags)),
  );
}

function irView(ir: Code, failedPass: string | null): Node {
  const part = ir.total_lines !== null && extent(ir, codeLines(ir));
  const caption = joined(" · ", failedPass && `As it entered ${failedPass}`, part);
  return all([caption && element("div.caption", caption), codeView(ir, "IR")]);
}
