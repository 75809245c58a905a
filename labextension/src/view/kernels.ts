/** Time by kernel. A click or the arrow keys select a bar, whose facts and TIR show below. */

import type { KernelTime, Profile } from "../model/report";
import * as timings from "../model/timings";
import { codeView } from "./code";
import { all, element, labelled } from "./dom";
import type { Context } from "./frontend";
import { userLine } from "./summary";

const OPERATORS = 24;

export function kernelsView(profile: Profile, context: Context): Node {
  const details = element("div", { role: "group", "aria-label": "Selected kernel" });
  const bars = profile.kernels.map((kernel) => bar(kernel, timings.share(kernel, profile)));
  const list = element("div.kernels", { role: "listbox", "aria-label": "Time by kernel" }, all(bars));

  let selected = 0;
  function select(index: number): void {
    const kernel = profile.kernels[index];
    if (!kernel) return;
    selected = index;
    bars.forEach((row, other) => {
      row.setAttribute("aria-selected", String(other === index));
      row.tabIndex = other === index ? 0 : -1;
    });
    details.replaceChildren(kernelView(kernel, profile, context));
  }
  bars.forEach((row, index) => row.addEventListener("click", () => select(index)));
  list.addEventListener("keydown", (event) => {
    const next = { ArrowUp: selected - 1, ArrowDown: selected + 1, Home: 0, End: bars.length - 1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    select(next);
    bars[selected]?.focus();
  });
  select(0);
  return all([list, details]);
}

function bar(kernel: KernelTime, share: number): HTMLElement {
  const filled = element("span");
  filled.style.width = `${100 * share}%`;
  return element(
    "div.kernel",
    { role: "option" },
    element("span.statement", timings.operatorsText(kernel) || timings.shortName(kernel)),
    element("span.track", filled),
    element("span.figure", timings.percent(share)),
    element("span.figure", timings.timeText(kernel.seconds)),
    element("span.dim", kernel.reasons.join(", ")),
  );
}

function kernelView(kernel: KernelTime, { reference }: Profile, context: Context): Node {
  const theirs = kernel.reference_seconds;
  const facts = [
    ["Kernel", kernel.name],
    ["Operators", timings.operatorsText(kernel, OPERATORS)],
    ["Made at", kernel.made_at && userLine(kernel.made_at, context)],
    ["Calls", String(kernel.calls)],
    ["Rate", timings.rate(kernel)],
    [reference ?? "", theirs !== null && `${timings.timeText(theirs)}, with its fusions off`],
  ] as const;
  return all([
    element("div.numbers", element("div.gap-facts", labelled(facts.filter(([, value]) => value)))),
    kernel.ir && codeView(kernel.ir, "The kernel's TIR"),
  ]);
}
