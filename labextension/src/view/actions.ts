/** The buttons that ask the frontend for something. Each says, next to itself, how that went. */

import { type Action, offered } from "../model/actions";
import { toMarkdown } from "../model/markdown";
import { location } from "../model/places";
import type { Fix, Frame } from "../model/report";
import { afterEdit, reasonOf, visible } from "../model/wording";
import { button } from "./controls";
import { all, type Child, element, icon } from "./dom";
import type { Context, Frontend, Progress } from "./frontend";

const FEEDBACK_MS = 4000;
const SIDE_TAB = "Open in a side tab";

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
      (error: unknown) => say(reasonOf(error)),
    );
  };
  return element("span.action", Object.assign(button(selector, onClick, ...label), { title }), feedback);
}

export function copyButton(label: string, title: string, text: () => string, frontend: Frontend): HTMLElement {
  return action("button", title, () => frontend.copy(text()), "Copied", icon("copy"), label);
}

export function insertButton(label: string, code: string, frontend: Frontend, primary: boolean): HTMLElement {
  const title = "Add this code as a new cell below, without running it";
  return action(
    primary ? "button.primary" : "button",
    title,
    () => frontend.insertCell(code),
    "",
    icon("insert"),
    label,
  );
}

/** The button, and the line that then says what to run, or why nothing was changed. */
export function applyButton(
  fix: Fix,
  frontend: Frontend,
  primary: boolean,
): { apply: HTMLElement; status: HTMLElement } {
  const status = element("div.progress", { role: "status" });
  const say = (text: string, undo?: HTMLElement) =>
    status.replaceChildren(all([icon("note"), element("span", text), undo]));
  const undoButton = (undo: () => void) =>
    button(
      "button",
      () =>
        attempt(() =>
          Promise.resolve()
            .then(undo)
            .then(() => status.replaceChildren()),
        ),
      "Undo",
    );
  const attempt = (step: () => Promise<void>) => void step().catch((error: unknown) => say(reasonOf(error)));
  const onClick = () =>
    attempt(async () => {
      const nextStep = afterEdit(fix, frontend.executionCounts());
      say(nextStep, undoButton(await frontend.applyEdits(fix.cell_edits, nextStep)));
    });
  const apply = button(primary ? "button.primary" : "button", onClick, icon("edit"), "Apply edit");
  apply.title = "Make this edit in your own cell, without running anything";
  return { apply, status };
}

/** A frame's place, which is a link when the frame is in a cell. A log's cells are those of someone else's notebook. */
export function placeLink(frame: Frame, { report, frontend }: Context): HTMLElement {
  if (frame.cell === null || report.origin === "log") {
    return element("span.place", { title: frame.file ?? frame.library }, location(frame));
  }
  const ranHere = frame.cell === (report.frames[0] ?? frame).cell;
  return action("link", "Go to this line", () => frontend.revealLine(frame, ranHere), "", location(frame));
}

/** The report's buttons, and the line that tells of the one that is running. A note has only its searches. */
export function reportActions(
  { report, frontend }: Context,
  isNote = false,
): { buttons: HTMLElement; status: HTMLElement } {
  const status = element("div.progress", { role: "status" });
  const text = element("span");
  let stop: Progress["stop"] = null;
  const stopButton = button("button", () => stop?.(), "Stop");

  async function run({ command, label }: Action): Promise<void> {
    if (buttons.ariaBusy === "true") return;
    setBusy(true);
    status.replaceChildren(element("span.spinner"), text, stopButton);
    try {
      await frontend.update(`%tvmdebug ${command} ${report.id}`, (progress) => {
        text.textContent = visible(progress.text || `${label}…`);
        stopButton.hidden = !(stop = progress.stop);
      });
      status.replaceChildren(icon("note"), `${label} found nothing new.`); // or else this view has been replaced
    } catch (error) {
      status.replaceChildren(icon("note"), element("span", reasonOf(error)));
    }
    setBusy(false);
  }
  function setBusy(busy: boolean): void {
    buttons.setAttribute("aria-busy", String(busy));
    for (const trial of trials) trial.setAttribute("aria-disabled", String(busy));
  }

  const trials = offered(report).map((offer) => {
    const selector = offer.command === "investigate" ? "button.primary" : "button";
    return Object.assign(
      button(selector, () => void run(offer), icon(offer.command), offer.label),
      { title: offer.tooltip },
    );
  });
  const sideTab = frontend.openInSideTab && action("button", SIDE_TAB, frontend.openInSideTab, "", icon("side"));
  const title = "Copy as Markdown, without variables, secrets or home folders";
  const others = isNote ? [] : [copyButton("Copy bug report", title, () => toMarkdown(report), frontend), sideTab];
  const buttons = element("div.actions", ...trials, ...others);
  return { buttons, status };
}
