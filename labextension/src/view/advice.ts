/** The rest of the first screen: why it failed, what was tried, and what to run next. */

import { offered } from "../model/actions";
import { editLines } from "../model/diffs";
import { folded, tried } from "../model/findings";
import type { Fix, Hint, Reduced, Report } from "../model/report";
import * as wording from "../model/wording";
import { applyButton, copyButton, insertButton } from "./actions";
import { changeSize, editsView, scriptView } from "./code";
import { disclosure } from "./controls";
import { all, centredOn, type Child, element, icon, prose } from "./dom";
import type { Context, Frontend } from "./frontend";
import { tableView, titledTable } from "./table";

/** A longer fix waits behind a click, so that the stack stays on the first screen. */
const LINES_AT_ONCE = 10;

/** A finding holds the trials and comes before its reproducer. */
export function adviceView(context: Context): HTMLElement | null {
  const { report } = context;
  const hints = report.hints.map((hint, index) => hintView(hint, index, context));
  const trials = report.experiments.length > 0 && element("div.card.trials", trialsView(report));
  const cards = [
    ...wording.notices(report).map((notice) => element("div.notice", icon("note"), element("span", prose(notice)))),
    wording.hasFinding(report) ? hints.shift() : trials,
    report.reduced && reducedView(report.reduced, context),
    ...hints,
  ];
  return cards.some(Boolean) ? element("div.advice", all(cards)) : null;
}

function trialsView(report: Report): Child {
  // In a profile, a build that only works is no faster.
  const kinds = folded(report.experiments)
    .map((trials) => trials[0]?.outcome ?? "fails")
    .map((outcome) => (report.profile && outcome === "works" ? "invalid" : outcome));
  const view = titledTable(tried(report), kinds);
  // The trials that worked are usually the last, past the table's lower edge.
  const rows = view?.querySelector<HTMLElement>(".tvm-table");
  if (rows) centredOn("tr:nth-last-child(1 of .tvm-works, .tvm-agrees)", rows);
  return view;
}

function hintView(hint: Hint, index: number, { report, frontend }: Context): HTMLElement {
  const [first, isFinding] = [index === 0, index === 0 && wording.hasFinding(report)];
  const fix = wording.fixOf(hint);
  const tags = wording.hintTags(hint).map((tag) => element("span.tag", { title: `Hint id: ${hint.id}` }, tag));
  const status = !first && hint.fix && hint.fix.status !== "suggested" && statusTag(hint.fix);
  // One button stands out: Investigate where it is offered, and otherwise a fix that has not failed.
  const primary = offered(report)[0]?.command !== "investigate" && hint.fix?.status !== "failed";
  const kind = element("span.kind", icon(isFinding ? "investigate" : "hint"), wording.hintKind(report, index));
  return disclosure(first ? "card.hint" : "card.hint.later", {
    open: first,
    label: [kind, element("b", prose(hint.title))],
    aside: [element("span.tags", status, ...tags)],
    body: () => [
      element(
        isFinding ? "div.reasons.of-finding" : "div.reasons",
        element("div.explanation", prose(hint.explanation)),
        tableView(hint.table),
        isFinding && trialsView(report),
      ),
      fix && fixView(fix, frontend, primary),
    ],
  });
}

function statusTag({ status }: Fix): HTMLElement {
  return element(`span.tag.${status}`, wording.FIX_STATUSES[status]);
}

function fixView(fix: Fix, frontend: Frontend, primary: boolean): Node {
  const lines = fix.code.trimEnd().split("\n").length;
  const size = wording.count(lines, "line");
  const warnings = wording
    .fixTags(fix)
    .map((words, index) => element(fix.speedup && !index ? "span.tag.matches" : "span.tag.warning", words));
  const { apply, status } = applyButton(fix, frontend, primary && !fix.code);
  const buttons = [
    fix.code && copyButton("Copy", "Copy this code", () => fix.code, frontend),
    fix.cell_edits.length > 0 && apply,
    fix.code && insertButton("Insert fix", fix.code, frontend, primary),
  ];
  const aside = [statusTag(fix), ...warnings, element("div.actions", ...buttons)];
  const remarks = all(wording.fixRemarks(fix).map((remark) => element("div.remark", prose(remark))));
  const body = () => [scriptView(fix.code, frontend)];
  const { diff } = fix;
  const shown = diff && editLines(diff).length;
  if (!diff || !shown) {
    const label = [element("b", "Fix"), element("span.dim", size)];
    return all([disclosure("fix", { open: lines <= LINES_AT_ONCE, label, aside, body }), remarks]);
  }
  const edit = disclosure("fix", {
    open: shown <= LINES_AT_ONCE,
    label: [element("b", "Fix"), changeSize(diff)],
    aside,
    body: () => [
      editsView(diff),
      fix.code && disclosure("whole-cell", { label: [`Whole cell, to run next (${size})`], body }),
    ],
  });
  return all([edit, status, remarks]);
}

function reducedView(reduced: Reduced, { report, frontend }: Context): HTMLElement {
  // Run as an ordinary cell, a script that crashes would take the kernel with it.
  const cell = (report.origin === "crash" ? "%%tvmdebug --isolate\n" : "") + reduced.code;
  const copy = copyButton("Copy", "Copy this code", () => reduced.code, frontend);
  const actions = element("div.actions", copy, insertButton("Insert script", cell, frontend, false));
  return disclosure("card.reduced", {
    open: !wording.hasFinding(report),
    label: [element("b", wording.reducedTitle(reduced))],
    aside: [element("span.dim", "fails the same way on its own"), actions],
    body: () => [scriptView(reduced.code, frontend)],
  });
}
