/** Source, IR, diffs and plain text. Long ones are drawn a page at a time. */

import { diffLines, fixLines } from "../model/diffLines";
import { diffSize } from "../model/diffs";
import { codeLines, excerpt, type Line, lineText, sliceRuns } from "../model/lines";
import type { Code } from "../model/report";
import { stretches } from "../model/stack";
import { count, digits, visible } from "../model/wording";
import { button } from "./controls";
import { all, centredOn, element } from "./dom";
import type { Frontend } from "./frontend";

const PAGE_LINES = 400;
/** Characters that stay at each end of a very long line. */
const KEPT_OF_DIFF = 70;
const KEPT_OF_CODE = 200;
const KEPT_OF_TEXT = 500;

export function codeView(code: Code, label: string): HTMLElement {
  return linesView(codeLines(code), label);
}

export function diffView(diff: string, label: string, isWanted: (text: string) => boolean): HTMLElement {
  const lines = diffLines(diff).map((line) => ({ ...line, found: line.kind !== "plain" && isWanted(lineText(line)) }));
  return linesView(lines, label);
}

export function changeSize(diff: string): HTMLElement {
  const { added, removed } = diffSize(diff);
  return element("span.change", element("ins", `+${digits(added)}`), " ", element("del", `−${digits(removed)}`));
}

export function editsView(diff: string): HTMLElement {
  return element("div.edits", linesView(fixLines(diff), "The edit to make"));
}

export function textView(text: string, label: string): HTMLElement {
  const lines = text.trimEnd().split(/\r?\n/);
  return linesView(
    lines.map((line) => ({ numbers: [], kind: "plain", runs: [["", line]] })),
    label,
  );
}

/** Whole and unnumbered, because people copy it. */
export function scriptView(text: string, frontend: Frontend): HTMLElement {
  const script = visible(text.trimEnd());
  const view = element("div.code.script", { tabindex: 0, role: "group", "aria-label": "Python code" }, script);
  const highlighted = element("div");
  void frontend.highlightPython(script, highlighted).then(() => view.replaceChildren(highlighted));
  return view;
}

function linesView(lines: Line[], label: string): HTMLElement {
  const view = element("div.code", { tabindex: 0, role: "group", "aria-label": label });
  const widest = lines.reduce((most, line) => Math.max(most, ...line.numbers.map(Number)), 0);
  view.style.setProperty("--tvm-digits", String(String(widest).length));

  /** A button that gives way to the next page of lines[start:end], counted from the side that is already shown. */
  function rest(start: number, end: number, side: "earlier" | "later"): HTMLElement | null {
    if (start >= end) return null;
    const cut = side === "earlier" ? Math.max(start, end - PAGE_LINES) : Math.min(end, start + PAGE_LINES);
    const reveal = () => {
      view.focus({ preventScroll: true });
      const earlier = side === "earlier";
      more.replaceWith(
        all(earlier ? [rest(start, cut, side), page(cut, end)] : [page(start, cut), rest(cut, end, side)]),
      );
    };
    const more = button("more", reveal, `Show more of ${count(end - start, `${side} line`)}`);
    return more;
  }
  const page = (start: number, end: number) => all(lines.slice(start, end).map(lineView));

  const [start, end] = excerpt(lines, PAGE_LINES);
  view.append(all([rest(0, start, "earlier"), page(start, end), rest(end, lines.length, "later")]));
  return centredOn(".tvm-marked, .tvm-found", view);
}

function lineView({ numbers, kind, runs, found }: Line): HTMLElement {
  const gutter = numbers.map((number) => element("span.number", { "aria-hidden": true }, String(number ?? "")));
  const keep = kind === "marked" || !numbers.length ? KEPT_OF_TEXT : numbers.length > 1 ? KEPT_OF_DIFF : KEPT_OF_CODE;
  const parts = stretches(runs, ([style]) => style === "changed").map(([, stretch]) => withMiddleFolded(stretch, keep));
  const text = element("span.text", all(parts));
  text.style.setProperty("--tvm-indent", `${Math.min(lineText({ runs }).search(/[^ ]|$/), 16) + 4}ch`);
  return element(`div.line.${kind}${found ? ".found" : ""}`, ...gutter, text);
}

function runsView(runs: Line["runs"]): Node {
  return all(runs.map(([style, part]) => (style ? element("span", { "data-token": style }, part) : part)));
}

/** One line of Relay can spell out a whole target for each parameter, which would push the change out of view. */
function withMiddleFolded(runs: Line["runs"], keep: number): Node {
  const { length } = lineText({ runs });
  if (length < 5 * keep) return runsView(runs);
  const part = (start: number, end: number) => runsView(sliceRuns(runs, start, end));
  const unfold = () => {
    fold.closest<HTMLElement>(".tvm-code")?.focus({ preventScroll: true });
    fold.replaceWith(part(keep, length - keep));
  };
  const fold = button("folded-text", unfold, `⋯ ${count(length - 2 * keep, "character")}`);
  return all([part(0, keep), fold, part(length - keep, length)]);
}
