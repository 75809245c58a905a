/** The first screen: what failed, where, why, and what to run next. */

import { sourceLine } from "../model/places";
import type { Failure, Fix, Hint, Reduced, Report } from "../model/report";
import * as wording from "../model/wording";
import { copyButton, insertButton, placeLink, reportActions } from "./actions";
import { scriptView, textView } from "./code";
import { disclosure } from "./controls";
import { all, type Child, element, icon, labelled, prose } from "./dom";
import type { Host } from "./host";

/** More of a message, or a longer fix, waits behind a click so that the stack stays on the first screen. */
const LINES_AT_ONCE = 8;
const CHARACTERS_AT_ONCE = 800;

export function failureView(report: Report, error: Failure, host: Host): HTMLElement {
  const title = element("div.headline", element("b", wording.errorName(error)), " ", wording.whereabouts(report));
  const lines = wording.userLines(report).map(([label, frame]) => {
    const statement = element("span.statement", sourceLine(frame));
    return [label, element("span.user-line", placeLink(frame, host), statement)] as const;
  });
  const facts = [...wording.facts(report), ...lines];
  return element(
    "header.failure",
    element("div.bar", title, reportActions(report, host)),
    messageView(error.message),
    facts.length > 0 && labelled(facts),
  );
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

export function adviceView(report: Report, host: Host): HTMLElement | null {
  const cards = [
    ...wording.notices(report).map((notice) => element("div.notice", icon("note"), element("span", prose(notice)))),
    ...(report.reduced ? [reducedView(report.reduced, report.origin === "crash", host)] : []),
    ...report.hints.map((hint, index) => hintView(hint, wording.hintKind(report, index), index === 0, host)),
  ];
  return cards.length ? element("div.advice", all(cards)) : null;
}

function hintView(hint: Hint, kind: string, open: boolean, host: Host): HTMLElement {
  const tags = wording.hintTags(hint).map((tag) => element("span.tag", { title: `Hint id: ${hint.id}` }, tag));
  const tried = !open && hint.fix && hint.fix.status !== "suggested" && statusTag(hint.fix.status);
  return disclosure("card.hint", {
    open,
    label: [element("span.kind", icon("hint"), kind), element("b", prose(hint.title))],
    aside: [element("span.tags", tried, ...tags)],
    body: () => [
      element("div.reasons", element("div.explanation", prose(hint.explanation)), tableView(hint.table)),
      hint.fix && fixView(hint.fix, host),
    ],
  });
}

function statusTag(status: Fix["status"]): HTMLElement {
  return element(`span.tag.${status}`, wording.FIX_STATUSES[status]);
}

function tableView([header, ...rows]: string[][]): Child {
  const row = (tag: string, cells: string[]) => element("tr", all(cells.map((cell) => element(tag, prose(cell)))));
  const body = element("tbody", all(rows.map((cells) => row("td", cells))));
  return header && element("div.table", element("table", element("thead", row("th", header)), body));
}

function fixView({ code, status, caveat, outcome }: Fix, host: Host): Node {
  const lines = code.trimEnd().split("\n").length;
  const fix = disclosure("fix", {
    open: lines <= LINES_AT_ONCE,
    label: [element("b", "Fix"), element("span.dim", wording.count(lines, "line"))],
    aside: [statusTag(status), scriptActions("Insert fix", code, host)],
    body: () => [scriptView(code, host)],
  });
  return all([fix, ...[caveat, outcome].map((remark) => remark && element("div.remark", prose(remark)))]);
}

function reducedView(reduced: Reduced, crashes: boolean, host: Host): HTMLElement {
  // Run as an ordinary cell, a script that crashes would take the kernel with it.
  const cell = (crashes ? "%%tvmdebug --isolate\n" : "") + reduced.code;
  const actions = scriptActions("Insert script", reduced.code, host, cell);
  return disclosure("card.reduced", {
    open: true,
    label: [element("b", wording.reducedTitle(reduced))],
    aside: [element("span.dim", "fails the same way on its own"), actions],
    body: () => [scriptView(reduced.code, host)],
  });
}

function scriptActions(insertLabel: string, code: string, host: Host, cell = code): HTMLElement {
  const copy = copyButton("Copy", "Copy this code", () => code, host);
  return element("div.actions", copy, insertButton(insertLabel, cell, host));
}
