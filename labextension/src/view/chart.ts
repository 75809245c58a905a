/** Error by operator. A click or the arrow keys select an operator, whose facts show below. */

import * as findings from "../model/findings";
import type { Comparison, Gap } from "../model/report";
import { digits, joined } from "../model/wording";
import { all, element, labelled, svg } from "./dom";
import type { Context } from "./frontend";
import { userLine } from "./summary";
import { titledTable } from "./table";

/** With more operators than this, only the selected point has room for its name. */
const MOST_NAMES = 16;

export function comparisonView(comparison: Comparison, context: Context): Node {
  const gaps = comparison.operators;
  const facts = element("div.gap-facts", { role: "group", "aria-label": "Selected operator" });
  const show = (gap: Gap, index: number) => facts.replaceChildren(gapFacts(gap, index, gaps.length, context));
  return all([
    gaps.length > 0 && all([element("div.caption", findings.CHART_CAPTION), chart(gaps, show)]),
    element("div.numbers", gaps.length > 0 && facts, titledTable(findings.worstElements(comparison))),
  ]);
}

function gapFacts(gap: Gap, index: number, total: number, context: Context): Node {
  const facts = [
    ["Result", element(`span.${gap.verdict}`, findings.gapResult(gap))],
    ["Error", findings.gapError(gap)],
    ["Made at", gap.made_at && userLine(gap.made_at, context)],
  ] as const;
  return all([
    element("b", findings.gapName(gap)),
    element("span.dim", ` · operator ${digits(index + 1)} of ${digits(total)}`),
    labelled(facts.filter(([, value]) => value)),
  ]);
}

/** Places are percentages, so that it fits any width with no redrawing. */
function chart(gaps: Gap[], onSelect: (gap: Gap, index: number) => void): HTMLElement {
  const { ticks, height } = findings.scaleOf(gaps);
  const across = (index: number) => (index + 0.5) / gaps.length;
  const down = (up: number) => `${100 * (1 - up)}%`;
  const place = (gap: Gap, index: number) => ({ cx: `${100 * across(index)}%`, cy: down(height(gap)) });
  const radius = gaps.length > 300 ? 2 : gaps.length > 80 ? 3 : 4;
  const points = gaps.map((gap, index) => {
    const size = { r: gap.verdict === "differs" ? Math.max(radius, 3.5) : radius };
    const title = svg("title", joined(" · ", findings.gapName(gap), findings.gapError(gap)));
    return svg(`circle.point.${gap.verdict}`, { ...place(gap, index), ...size }, title);
  });
  const axis = ticks.flatMap(([up, label]) => [
    svg("line.grid", { x2: "100%", y1: down(up), y2: down(up) }),
    svg("text.tick", { x: -8, y: down(up) }, label),
  ]);
  const ring = svg("circle.ring", { r: 8 });
  const names =
    gaps.length <= MOST_NAMES ? gaps.map((gap) => element("span", { title: findings.gapName(gap) }, gap.operator)) : [];
  const label = svg("text.point-name", { dy: -8 });
  const plot = svg("svg.plot", all(axis), all(points), ring, label);
  const bounds = { "aria-valuemin": 1, "aria-valuemax": gaps.length };
  const view = element(
    "div.chart",
    { tabindex: 0, role: "slider", "aria-label": "Error by operator", ...bounds },
    plot,
    names.length > 0 && element("div.point-names", { "aria-hidden": true }, all(names)),
  );

  let selected = 0;
  function select(index: number): void {
    const gap = gaps[index];
    if (!gap) return;
    selected = index;
    for (const [name, value] of Object.entries(place(gap, index))) ring.setAttribute(name, value);
    const side = across(index) > 0.5 ? { dx: "-8", "text-anchor": "end" } : { dx: "8", "text-anchor": "start" };
    const { cx: x, cy: y } = place(gap, index);
    for (const [name, value] of Object.entries({ x, y, ...side })) label.setAttribute(name, value);
    label.replaceChildren(all([findings.gapName(gap)]));
    view.setAttribute("aria-valuenow", String(index + 1));
    view.setAttribute("aria-valuetext", joined(", ", findings.gapName(gap), findings.gapResult(gap)));
    onSelect(gap, index);
  }
  // Points are small and may overlap, so a click takes the nearest.
  view.addEventListener("click", ({ clientX, clientY }) => {
    const box = plot.getBoundingClientRect();
    const distances = gaps.map((gap, index) =>
      Math.hypot(box.left + across(index) * box.width - clientX, box.bottom - height(gap) * box.height - clientY),
    );
    select(distances.indexOf(distances.reduce((a, b) => Math.min(a, b))));
  });
  view.addEventListener("keydown", (event) => {
    const next = { ArrowLeft: selected - 1, ArrowRight: selected + 1, Home: 0, End: gaps.length - 1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    select(next);
  });
  select(findings.focus(gaps));
  return view;
}
