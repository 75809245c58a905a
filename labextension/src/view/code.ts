/** Source, IR, diffs and plain text. Long ones are drawn a page at a time. */

import { codeLines, diffLines, excerpt, type Line } from "../model/lines";
import type { Code } from "../model/report";
import { count, visible } from "../model/wording";
import { button } from "./controls";
import { all, element } from "./dom";
import type { Host } from "./host";

const PAGE_LINES = 400;

export function codeView(code: Code, label: string): HTMLElement {
  return linesView(codeLines(code), label);
}

export function diffView(diff: string, label: string): HTMLElement {
  return linesView(diffLines(diff), label);
}

export function textView(text: string, label: string): HTMLElement {
  const lines = text.trimEnd().split(/\r?\n/);
  return linesView(
    lines.map((line) => ({ numbers: [], kind: "plain", runs: [["", line]] })),
    label,
  );
}

/** Whole and unnumbered, because people copy it. */
export function scriptView(text: string, host: Host): HTMLElement {
  const script = visible(text.trimEnd());
  const view = element("div.code.script", { tabindex: 0, role: "group", "aria-label": "Python code" }, script);
  const highlighted = element("div");
  void host.highlightPython(script, highlighted).then(() => view.replaceChildren(highlighted));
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
  centreMarkedLine(view);
  return view;
}

function lineView({ numbers, kind, runs }: Line): HTMLElement {
  const gutter = numbers.map((number) => element("span.number", { "aria-hidden": true }, String(number ?? "")));
  const text = runs.map(([style, part]) => (style ? element("span", { "data-token": style }, part) : part));
  return element(`div.line.${kind}`, ...gutter, element("span.text", all(text)));
}

/** Waits until the view has a size: it may be built in a hidden tab, or before it joins the page. */
function centreMarkedLine(view: HTMLElement): void {
  const marked = view.querySelector<HTMLElement>(".tvm-marked");
  if (!marked) return;
  const observer = new ResizeObserver(() => {
    if (!view.clientHeight) return;
    view.scrollTop = marked.offsetTop - Math.max(0, view.clientHeight - marked.offsetHeight) / 2;
    observer.disconnect();
  });
  observer.observe(view);
}
