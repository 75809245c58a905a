/** The pass pipeline: durations, the failing chain, and what each pass changed. */

import { changingPasses, editLines } from "../model/diffs";
import type { Pass, Report } from "../model/report";
import { count, digits, duration, hasDiffs, joined, passTotals } from "../model/wording";
import { changeSize, codeView, diffView } from "./code";
import { searchBox, searchTest } from "./controls";
import { all, type Child, element, icon, prose } from "./dom";
import { filterBar, type Item, Tree } from "./tree";

/** Real pipelines nest a handful deep. Anything deeper is listed at this depth. */
const DEEPEST = 20;

type Search = (text: string) => boolean;

interface Step extends Item {
  pass: Pass;
}

export function passesView(report: Report): HTMLElement {
  const search = searchBox("Search passes and changes");
  const changing = changingPasses(report.passes);
  const { roots, steps } = pipeline(report, changing, (text) => search.value.trim() !== "" && searchTest(search)(text));
  const recorded = hasDiffs(report.passes);
  const tree = new Tree("Passes", recorded ? Infinity : steps.length);
  const onlyChanges = element("input", { type: "checkbox", checked: recorded ? "" : null }) as HTMLInputElement;
  const tally = element("span.tally", { role: "status" });
  const totals = passTotals(report.passes);
  const changes = new Map(
    [...changing].map((pass) => [pass, editLines(pass.diff).filter((line) => /^[+-]/.test(line))]),
  );

  function refresh(): void {
    const holdsWords = searchTest(search);
    const wanted = ({ pass }: Step) =>
      (!onlyChanges.checked || changing.has(pass) || pass.failed) &&
      holdsWords([pass.name, ...(changes.get(pass) ?? [])].join("\n"));
    const filtered = search.value || onlyChanges.checked;
    const shown = filtered ? steps.filter(wanted).map((step) => ({ ...step, children: [] })) : steps;
    const kept = shown.find(({ pass }) => pass === (tree.chosen as Step | undefined)?.pass);
    const failing = search.value ? undefined : shown.findLast(({ pass }) => pass.failed);
    const skipped = onlyChanges.checked ? "; unchanged ones are not searched" : "";
    tally.textContent = search.value ? `${digits(shown.length)} of ${count(steps.length, "pass")}${skipped}` : totals;
    tree.show(filtered ? shown : roots, kept ?? failing ?? shown.find(({ pass }) => changing.has(pass)) ?? shown[0]);
  }

  refresh();
  const toggle = recorded && element("label.check", onlyChanges, "Hide unchanged");
  return element("div", filterBar(tree, search, refresh, toggle, tally), tree.node);
}

/** The passes as a tree, and again in starting order. */
function pipeline(report: Report, changing: Set<Pass>, isWanted: Search): { roots: Step[]; steps: Step[] } {
  const longest = report.passes.reduce((most, pass) => Math.max(most, pass.ms), 0);
  const innermostFailure = report.passes.findLast((pass) => pass.failed);
  const roots: Step[] = [];
  let running: Step[] = [];
  const steps = report.passes.map((pass) => {
    const callers = running.filter((step) => step.pass.depth < pass.depth).slice(0, DEEPEST);
    const step: Step = {
      pass,
      kind: joined(
        ".",
        "pass",
        pass.failed && "failing",
        pass.changed !== null && !pass.failed && !changing.has(pass) && "plumbing",
      ),
      label: () => passLabel(pass, longest),
      details: () => all([passHead(pass, callers), passBody(pass, pass === innermostFailure, report, isWanted)]),
      children: [],
      open: pass.failed || !callers.length,
    };
    (callers.at(-1)?.children ?? roots).push(step);
    running = [...callers, step];
    return step;
  });
  return { roots, steps };
}

function passLabel(pass: Pass, longest: number): Child[] {
  const bar = element("span");
  bar.style.width = `${(100 * pass.ms) / longest}%`;
  return [
    element("span.name", { title: pass.name }, pass.name),
    pass.failed && element("span.mark", { role: "img", "aria-label": "failed" }, icon("failure")),
    element("span.aside", pass.diff ? changeSize(pass.diff) : pass.changed && "changed"),
    // A crash leaves no times.
    longest > 0 && all([element("span.duration", duration(pass.ms)), element("span.meter", bar)]),
  ];
}

function passHead(pass: Pass, callers: Step[]): HTMLElement {
  const inside = callers.length > 0 && `inside ${callers.map((step) => step.pass.name).join(" › ")}`;
  return element(
    "header.details-head",
    element("div.details-title", pass.name),
    element(
      "div.meta",
      pass.failed && element("span.tag.failed", "failed"),
      pass.diff && changeSize(pass.diff),
      element("span", joined(" · ", pass.ms > 0 && duration(pass.ms), inside)),
    ),
  );
}

function passBody(pass: Pass, failedHere: boolean, report: Report, isWanted: Search): Child {
  if (pass.diff) return diffView(pass.diff, "What the pass changed", isWanted);
  if (failedHere && report.ir) {
    const label = "The IR that entered the failing pass";
    return all([element("div.caption", label), codeView(report.ir, label)]);
  }
  return element("div.empty", prose(whyNoDiff(pass)));
}

function whyNoDiff({ failed, changed }: Pass): string {
  if (failed) return "This pass was still running at the failure.";
  if (changed) return "This pass changed the IR, but the size cap left its diff out.";
  if (changed === false) return "This pass left the IR as it was.";
  return "No IR was recorded for this pass. `%%tvmdebug --passes` records what passes change.";
}
