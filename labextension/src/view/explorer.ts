/** The explorer: one view of a report's JSON. It knows nothing of Jupyter, and needs no kernel. */

import { offered } from "../model/actions";
import { isObject } from "../model/decode";
import { codeLines, extent } from "../model/lines";
import { type Cause, type Code, failed, parseReport, type Report } from "../model/report";
import { callsOf } from "../model/stack";
import { environment, errorName, headline, joined, reasonOf } from "../model/wording";
import { reportActions } from "./actions";
import { adviceView } from "./advice";
import { comparisonView } from "./chart";
import { codeView, textView } from "./code";
import { disclosure, isUndoOrRedo, type Tab, tabs } from "./controls";
import { all, element, icon, labelled, prose, titled } from "./dom";
import type { Context, Frontend } from "./frontend";
import { kernelsView } from "./kernels";
import { operatorView } from "./operator";
import { passesView } from "./passes";
import { stackView } from "./stack";
import { failureView, messageView, noteView } from "./summary";

/** Plain keys are notebook commands: `b` adds a cell. Escape, and chords such as Ctrl+S, still reach the application. */
export function keepsKey(event: KeyboardEvent): boolean {
  return isUndoOrRedo(event) || (event.key !== "Escape" && !event.ctrlKey && !event.metaKey);
}

/** `plainText` stands in for the traceback when `data` is too broken to give one. */
export function explorer(data: unknown, plainText: string, frontend: Frontend): HTMLElement {
  const root = element("div.nbdebug-explorer", { tabindex: -1, role: "region", "aria-label": "TVM report" });
  root.addEventListener("keydown", (event) => {
    if (keepsKey(event)) event.stopPropagation();
  });
  try {
    root.append(reportView({ report: parseReport(data), frontend }));
  } catch (error) {
    const traceback = isObject(data) && typeof data.traceback === "string" ? data.traceback : "";
    root.append(unreadableView(reasonOf(error), traceback || plainText));
  }
  return root;
}

function reportView(context: Context): HTMLElement {
  const { report } = context;
  const body = () => {
    const sections = tabsOf(context);
    return [adviceView(context), sections.length > 0 && tabs(sections)];
  };
  if (failed(report) || report.profile) return element("div.sheet", failureView(context), ...body());
  const label = [report.comparison?.verdict === "agrees" && icon("verify"), element("span", prose(headline(report)))];
  const { buttons, status } = reportActions(context, true);
  const aside = offered(report).length ? [buttons, status] : [];
  return disclosure("note", { label, aside, body: () => [element("div.sheet", noteView(context), ...body())] });
}

function unreadableView(reason: string, traceback: string): HTMLElement {
  const message = element("div.card", { role: "alert" }, `This TVM report cannot be shown: ${reason}.`);
  return element("div.sheet", element("div.advice", message), traceback && textView(traceback, "Raw traceback"));
}

function tabsOf(context: Context): Tab[] {
  const { report } = context;
  const { frames, causes, operator, passes, ir, output, traceback, comparison, profile } = report;
  if (profile) {
    const count = profile.kernels.length;
    return count ? [{ title: "Time by kernel", count, body: () => kernelsView(profile, context) }] : [];
  }
  const candidates: (Tab | false | null | "")[] = [
    comparison &&
      comparison.operators.length + comparison.worst.length > 0 && {
        title: comparison.operators.length ? "Error by operator" : "Numbers",
        count: comparison.operators.length || undefined,
        body: () => comparisonView(comparison, context),
      },
    frames.length > 0 && {
      title: "Stack",
      count: frames.length,
      body: () => stackView(callsOf(report), context),
    },
    causes.length > 0 && {
      title: "Related errors",
      count: causes.length,
      body: () => all(causes.map((cause, index) => causeView(cause, index === 0, context))),
    },
    operator &&
      operator.graph.length + operator.inputs.length + operator.attributes.length > 0 && {
        title: "Operator",
        body: () => operatorView(operator),
      },
    passes.length > 0 && { title: "Passes", count: passes.length, body: () => passesView(report) },
    ir && { title: "IR", body: () => irView(ir, report.failed_pass) },
    output.trim() && { title: "TVM's output", body: () => textView(output, "TVM's output") },
    failed(report) &&
      report.environment.length > 0 && { title: "Environment", isReference: true, body: () => environmentView(report) },
    traceback.trim() && {
      title: "Raw traceback",
      isReference: report.in_tuning_trials,
      body: () => textView(traceback, "Raw traceback"),
    },
  ];
  return candidates.filter((tab): tab is Tab => Boolean(tab));
}

function causeView(cause: Cause, open: boolean, context: Context): HTMLElement {
  const [firstLine] = cause.error.message.trim().split("\n");
  return disclosure("cause", {
    open,
    label: [element("b", errorName(cause.error)), element("span.statement", firstLine)],
    body: () => [messageView(cause.error.message), cause.frames.length > 0 && stackView(callsOf(cause), context)],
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
