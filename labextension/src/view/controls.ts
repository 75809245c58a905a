/** Buttons, disclosures, tabs and inputs, with the roles and keys that ARIA gives each. */

import { digits } from "../model/wording";
import { type Child, element, icon, uniqueId } from "./dom";

export function button(selector: string, onClick: () => void, ...content: Child[]): HTMLElement {
  const node = element(`button.${selector}`, { type: "button" }, ...content);
  node.addEventListener("click", onClick);
  return node;
}

interface Disclosure {
  label: Child[];
  /** Called when it is first opened. */
  body: () => Child[];
  open?: boolean;
  /** Shown beside the label. */
  aside?: Child[];
}

export function disclosure(selector: string, { label, body, open = false, aside = [] }: Disclosure): HTMLElement {
  const toggle = button("toggle", () => show(toggle.ariaExpanded !== "true"), icon("chevron"), ...label);
  const root = element(`div.${selector}`, element("div.bar", toggle, ...aside));
  let content: HTMLElement | undefined;
  function show(visible: boolean): void {
    toggle.setAttribute("aria-expanded", String(visible));
    if (visible) content ??= root.appendChild(element("div.disclosed", ...body()));
    if (content) content.hidden = !visible;
  }
  show(open);
  return root;
}

export interface Tab {
  title: string;
  count?: number;
  /** It is for looking up, so it is never the one that starts open. */
  isReference?: boolean;
  /** Called when it is first chosen. */
  body: () => Child;
}

export function tabs(all: Tab[]): HTMLElement {
  const list = element("div.tabs", { role: "tablist", "aria-label": "Details" });
  const root = element("div", list);
  const choosers = all.map(({ title, count, body }, index) => {
    const [id, panelId] = [uniqueId(), uniqueId()];
    const badge = count !== undefined && element("span.count", digits(count));
    const tab = list.appendChild(button("tab", () => choose(index), title, badge));
    const panel = root.appendChild(element("div.panel", { id: panelId, role: "tabpanel", "aria-labelledby": id }));
    Object.assign(tab, { id, role: "tab" }).setAttribute("aria-controls", panelId);
    tab.addEventListener("keydown", (event) => {
      const next = { ArrowLeft: index + all.length - 1, ArrowRight: index + 1, Home: 0, End: all.length - 1 }[
        event.key
      ];
      if (next === undefined) return;
      event.preventDefault();
      choose(next % all.length);
      list.querySelector<HTMLElement>("[aria-selected=true]")?.focus();
    });
    return (chosen: boolean, isTabStop: boolean) => {
      tab.setAttribute("aria-selected", String(chosen));
      tab.tabIndex = isTabStop ? 0 : -1;
      panel.hidden = !chosen;
      if (chosen && !panel.firstChild) panel.append(element("div", body()));
    };
  });
  function choose(chosen: number): void {
    choosers.forEach((show, index) => show(index === chosen, index === Math.max(chosen, 0)));
  }
  choose(all.findIndex((tab) => !tab.isReference));
  return root;
}

export function isUndoOrRedo(event: KeyboardEvent): boolean {
  return (event.ctrlKey || event.metaKey) && /^[zy]$/i.test(event.key);
}

export function searchBox(label: string): HTMLInputElement {
  const attributes = { type: "search", placeholder: label, "aria-label": label, spellcheck: false };
  const box = element("input.search", attributes) as HTMLInputElement;
  // Both the notebook's undo and the browser's, which is one for the whole page, would change a cell.
  let undone = "";
  box.addEventListener("keydown", (event) => {
    if (!isUndoOrRedo(event)) return;
    event.preventDefault();
    const redo = event.shiftKey || event.key === "y";
    [box.value, undone] = redo ? [box.value || undone, ""] : ["", box.value || undone];
    box.dispatchEvent(new Event("input", { bubbles: true }));
  });
  return box;
}

/** A test of whether a text holds every word in the box. */
export function searchTest(box: HTMLInputElement): (text: string) => boolean {
  const words = box.value.toLowerCase().split(/\s+/);
  return (text) => words.every((word) => text.toLowerCase().includes(word));
}

/** A choice among [value, title] pairs. The value "" stands for all of them. */
export function filterMenu(label: string, allTitle: string, options: [string, string][]): HTMLSelectElement {
  const items = [["", allTitle] as const, ...options].map(([value, title]) =>
    Object.assign(element("option", title), { value }),
  );
  return element("select.menu", { "aria-label": label }, ...items) as HTMLSelectElement;
}
