/** The buttons that ask the host for something. Each says, next to itself, how that went. */

import { toMarkdown } from "../model/markdown";
import { location } from "../model/places";
import { type Frame, replayCommand, type Report } from "../model/report";
import { button } from "./controls";
import { type Child, element, icon } from "./dom";
import type { Host } from "./host";

const FEEDBACK_MS = 4000;

function action(selector: string, title: string, run: () => Promise<void>, done: string, ...label: Child[]) {
  const feedback = element("span.feedback", { role: "status" });
  let timer = 0;
  const say = (text: string) => {
    feedback.textContent = text;
    window.clearTimeout(timer);
    timer = window.setTimeout(() => (feedback.textContent = ""), FEEDBACK_MS);
  };
  const onClick = () => {
    run().then(
      () => say(done),
      (error: unknown) => say(error instanceof Error ? error.message : String(error)),
    );
  };
  return element("span.action", Object.assign(button(selector, onClick, ...label), { title }), feedback);
}

export function copyButton(label: string, title: string, text: () => string, host: Host): HTMLElement {
  return action("button", title, () => host.copy(text()), "Copied", icon("copy"), label);
}

export function insertButton(label: string, code: string, host: Host): HTMLElement {
  const title = "Add this code as a new cell below, without running it";
  return action("button.primary", title, () => host.insertCell(code), "", icon("insert"), label);
}

/** A frame's place, which is a link when the frame is in a cell. */
export function placeLink(frame: Frame, host: Host): HTMLElement {
  if (frame.cell === null) return element("span.place", { title: frame.file ?? frame.library }, location(frame));
  return action("link", "Go to this line", () => host.revealLine(frame), "", location(frame));
}

export function reportActions(report: Report, host: Host): HTMLElement {
  const replay = (name: "verify" | "reduce", label: string, title: string) => {
    const command = report.error && replayCommand(report, name);
    return command && action("button", title, () => host.runInNewCell(command), "", icon(name), label);
  };
  // A failure at run time or in a schedule has none of these, and nothing to reduce.
  const hasModel = Boolean(report.operator ?? report.ir ?? report.target) || report.passes.length > 0;
  const sideTab = host.openInSideTab && button("button", host.openInSideTab, icon("side"));
  return element(
    "div.actions",
    report.hints.some((hint) => hint.fix) && replay("verify", "Verify", "Try each fix in a copy of the kernel"),
    hasModel && replay("reduce", "Reduce", "Shrink the model to a short script that fails the same way"),
    copyButton("Copy bug report", "Copy as Markdown, without local variables", () => toMarkdown(report), host),
    sideTab && Object.assign(sideTab, { title: "Open in a side tab", ariaLabel: "Open in a side tab" }),
  );
}
