/** The frames: a strip of the layers that the call crossed, filters, and a tree of runs. */

import { location, sourceLine } from "../model/places";
import type { Frame } from "../model/report";
import { type Call, layersOf, representative, type Run, runsOf, stretches } from "../model/stack";
import { count, digits, joined, LANGUAGES, layerTitle } from "../model/wording";
import { button, filterMenu, searchBox, searchTest } from "./controls";
import { all, element, icon } from "./dom";
import { frameDetails } from "./frame";
import type { Context } from "./frontend";
import { filterBar, type Item, Tree } from "./tree";

export function stackView(calls: Call[], context: Context): HTMLElement {
  const runs = runsOf(calls);
  const layers = layersOf(runs);
  // Plumbing is listed under its caller's layer, and its details say the same.
  const layerOf = new Map(runs.flatMap((run) => run.calls.map((call) => [call, run.layer] as const)));
  const details = (call: Call | undefined) =>
    call && frameDetails(call, layerOf.get(call) ?? "", calls.length, context);
  const items = new Map(calls.map((call) => [call, frameItem(call, details)]));
  const itemsOf = (some: Call[]) => some.flatMap((call) => items.get(call) ?? []);

  const group = (kind: string, some: Call[], label: Item["label"], children = itemsOf(some)): Item => {
    return { kind, label, children, details: () => details(representative(some)), open: false };
  };
  const foldPlumbing = (some: Call[]) =>
    stretches(some, (call) => call.folded).flatMap(([folded, stretch]) =>
      folded && stretch.length < some.length && stretch.length > 1
        ? group("fold", stretch, () => [`${digits(stretch.length)} more`])
        : itemsOf(stretch),
    );
  const runItem = (run: Run, children: Item[]): Item => {
    const failing = run.calls.some((call) => call.failing);
    const kind = joined(".", "run", failing && "failing", run.calls.every((call) => call.folded) && "plumbing");
    return { ...group(kind, run.calls, () => runLabel(run), children), layer: run.layer };
  };
  const everything = runs.map((run) => runItem(run, foldPlumbing(run.calls)));

  const tree = new Tree("Stack frames", calls.length + runs.length);
  const search = searchBox("Search frames");
  const layerMenu = filterMenu(
    "Layer",
    "All layers",
    layers.map(({ layer }) => [layer, layerTitle(layer)]),
  );
  const languageMenu = filterMenu("Language", "Python and C++", Object.entries(LANGUAGES));
  const tally = element("span.tally", { role: "status" });

  function showAll(selected: Call | undefined): void {
    search.value = layerMenu.value = languageMenu.value = "";
    tally.textContent = "Outermost call first";
    tree.show(everything, selected && items.get(selected));
  }

  function showMatches(): void {
    if (!search.value && !layerMenu.value && !languageMenu.value) {
      showAll(calls.find((call) => items.get(call) === tree.chosen) ?? representative(calls));
      return;
    }
    const holdsWords = searchTest(search);
    const matches = ({ frame }: Call) =>
      [frame.language, ""].includes(languageMenu.value) &&
      holdsWords(joined(" ", frame.function, frame.signature, location(frame), sourceLine(frame)));
    const found = runs
      .filter((run) => [run.layer, ""].includes(layerMenu.value))
      .map((run) => ({ ...run, calls: run.calls.filter(matches) }))
      .filter((run) => run.calls.length);
    const foundItems = found.map((run) => ({ ...runItem(run, itemsOf(run.calls)), open: true }));
    const total = found.reduce((sum, run) => sum + run.calls.length, 0);
    tally.textContent = `${digits(total)} of ${count(calls.length, "frame")}`;
    const listed = foundItems.flatMap((item) => item.children);
    tree.show(foundItems, listed.find((item) => item === tree.chosen) ?? listed[0]);
  }

  const steps = layers.map((layer) => layerStep(layer, showAll));
  showAll(representative(calls));
  return element(
    "div",
    element("div.strip", { role: "group", "aria-label": "Layers that the call crossed" }, all(steps)),
    filterBar(tree, search, showMatches, layerMenu, languageMenu, tally),
    tree.node,
  );
}

function layerStep({ layer, calls }: Run, jump: (call: Call | undefined) => void): HTMLElement {
  const failing = calls.some((call) => call.failing);
  const step = button(
    failing ? "step.failing" : "step",
    () => jump(representative(calls)),
    failing && icon("failure"),
    layerTitle(layer),
    element("span.count", digits(calls.length)),
  );
  step.dataset.layer = layer;
  step.title = joined(". ", count(calls.length, "frame"), failing && "The failure arose here.");
  return step;
}

/** A row has no room for C++ namespaces, which TVM spells in lower case. */
function rowName(frame: Frame): string {
  return frame.function.replace(/^tvm::(?:[a-z_]+::)*/, "");
}

function runLabel({ layer, calls }: Run): HTMLElement[] {
  const main = representative(calls);
  return [
    element("span.swatch"),
    element("span.title", layerTitle(layer)),
    element("span.count", digits(calls.length)),
    element("span.aside.preview", main && !main.folded && rowName(main.frame)),
  ];
}

function frameItem(call: Call, details: (call: Call) => Node | undefined): Item {
  const { frame, failing, folded, hints } = call;
  const label = () => [
    element(`span.language.${frame.language}`, frame.language === "python" ? "py" : "c++"),
    element("span.name", { title: frame.function }, rowName(frame)),
    failing && element("span.mark", { role: "img", "aria-label": "fails here" }, icon("failure")),
    hints.length > 0 && element("span.mark", { role: "img", "aria-label": "has a hint" }, icon("hint")),
    element("span.aside", { title: location(frame) }, location(frame).split(/[/\\]/).at(-1)),
  ];
  const kind = joined(".", "frame", failing && "failing", folded && "plumbing");
  return { kind, label, details: () => details(call), children: [], open: false };
}
