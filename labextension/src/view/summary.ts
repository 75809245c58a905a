/** The top of the first screen: what failed, and where. */

import { sourceLine } from "../model/places";
import type { Frame, MemoryFault } from "../model/report";
import * as wording from "../model/wording";
import { placeLink, reportActions } from "./actions";
import { textView } from "./code";
import { disclosure } from "./controls";
import { all, element, labelled, prose } from "./dom";
import type { Context } from "./frontend";

/** More of a message waits behind a click, so that the stack stays on the first screen. */
const LINES_AT_ONCE = 8;
const CHARACTERS_AT_ONCE = 800;

export function failureView(context: Context): HTMLElement {
  const { report } = context;
  const [what, where] = wording.headlineParts(report);
  const isSuperseded = report.comparison?.verdict === "differs";
  const { buttons, status } = reportActions(context);
  return element(
    `header.failure${report.profile ? ".profile" : report.in_tuning_trials ? ".survived" : ""}`,
    element("div.bar", element("div.headline", element("b", what), where), idView(context), buttons),
    status,
    report.error && (isSuperseded ? assertionView : messageView)(report.error.message),
    factsView(context),
  );
}

/** The comparison says more than the assertion that led to it. */
function assertionView(message: string): Node {
  return disclosure("whole-message", { label: ["The assertion's message"], body: () => [messageView(message)] });
}

export function noteView(context: Context): HTMLElement {
  return element("header.facts", element("div", factsView(context)), idView(context));
}

function idView({ report }: Context): HTMLElement {
  return element("span.id", { title: "The ID that %tvmdebug's commands take" }, report.id && `report ${report.id}`);
}

function factsView(context: Context): Node {
  const { report } = context;
  const lines = wording.userLines(report).map(([label, frame]) => [label, userLine(frame, context)] as const);
  const facts = [...wording.facts(report), ...lines];
  const summary = wording.comparisonSummary(report);
  const faults = wording.memoryFaults(report).map((fault) => faultView(fault, context));
  return all([summary && element("div", prose(summary)), facts.length > 0 && labelled(facts), ...faults]);
}

function faultView(fault: MemoryFault, context: Context): HTMLElement {
  const lines = fault.frames.map((frame) => element("div", userLine(frame, context)));
  const sentence = element("div", element("b", wording.faultTitle(fault)), " · ", prose(fault.detail));
  return element("div.memory-fault", sentence, ...lines);
}

export function userLine(frame: Frame, context: Context): HTMLElement {
  return element("span.user-line", placeLink(frame, context), element("span.statement", sourceLine(frame)));
}

export function messageView(whole: string): Node {
  const message = whole.trimEnd().replace(/^\n+/, "");
  const lines = message.split("\n");
  if (lines.length <= LINES_AT_ONCE + 2 && message.length <= 2 * CHARACTERS_AT_ONCE) {
    return all([message && element("div.message", message)]);
  }
  // TVM puts the reason before or after a dump, so the middle goes.
  const start = lines.slice(0, LINES_AT_ONCE / 2).join("\n");
  const end = lines.slice(-LINES_AT_ONCE / 2).join("\n");
  return all([
    element("div.message", `${start.slice(0, CHARACTERS_AT_ONCE)}\n⋯\n${end.slice(-CHARACTERS_AT_ONCE / 2)}`),
    disclosure("whole-message", {
      label: [`Whole message (${wording.count(lines.length, "line")})`],
      body: () => [textView(message, "Whole message")],
    }),
  ]);
}
