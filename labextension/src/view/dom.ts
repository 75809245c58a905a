/** Builds elements. Every string becomes a text node, so nothing in a report can become markup. */

import { codeSpans, visible } from "../model/wording";

export type Child = Node | string | null | undefined | false;
type Attributes = Record<string, string | number | boolean | null>;

function fill<E extends Element>(node: E, classes: string[], rest: (Attributes | Child)[]): E {
  node.classList.add(...classes.map((name) => `tvm-${name}`));
  for (const item of rest) {
    if (!item) continue;
    if (typeof item === "string") node.append(visible(item));
    else if (item instanceof Node) node.append(item);
    else setAttributes(node, item);
  }
  return node;
}

function setAttributes(node: Element, attributes: Attributes): void {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null) node.setAttribute(name, visible(String(value)));
  }
}

/** `element("span.dim", { title }, "text")` makes a <span class="tvm-dim">. */
export function element(selector: string, ...rest: (Attributes | Child)[]): HTMLElement {
  const [tag = "", ...classes] = selector.split(".");
  return fill(document.createElement(tag), classes, rest);
}

export function svg(selector: string, ...rest: (Attributes | Child)[]): SVGElement {
  const [tag = "", ...classes] = selector.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}

/** Any number of nodes as one child. Spreading a long list into a call would overflow the stack. */
export function all(children: Child[]): DocumentFragment {
  const fragment = document.createDocumentFragment();
  for (const child of children) if (child) fragment.append(typeof child === "string" ? visible(child) : child);
  return fragment;
}

/** Text in which backticks mark code. */
export function prose(text: string): DocumentFragment {
  return all(codeSpans(text).map(([part, isCode]) => (isCode ? element("code", part) : part)));
}

export function labelled(pairs: (readonly [string, Child])[]): HTMLElement {
  const rows = pairs.flatMap(([label, value]) => [element("dt", label), element("dd", value)]);
  return element("dl.labelled", all(rows));
}

export function titled(title: string, ...body: Child[]): HTMLElement {
  return element("section.titled", element("div.caption", title), ...body);
}

/** Scroll `view` to its part that matches, once it has a size, and again at each new width. */
export function centredOn(selector: string, view: HTMLElement): HTMLElement {
  const target = view.querySelector(selector);
  let width = 0;
  const observer = new ResizeObserver(() => {
    if (!target || !view.clientHeight || view.offsetWidth === width) return;
    const [inner, outer] = [target.getBoundingClientRect(), view.getBoundingClientRect()];
    const centred = (offset: number, slack: number) => offset - Math.max(0, slack) / 2;
    view.scrollLeft += centred(inner.left - outer.left, outer.width - inner.width);
    view.scrollTop += centred(inner.top - outer.top, outer.height - inner.height);
    width = view.offsetWidth;
  });
  if (target) observer.observe(view);
  return view;
}

let ids = 0;

export function uniqueId(): string {
  return `tvm-nbdebug-${ids++}`;
}

const ICONS = {
  chevron: "M6 3.5 10.5 8 6 12.5",
  copy: "M5.5 5.5h8v8h-8zM10.5 3.5v-1h-8v8h1",
  edit: "M2.5 13.5v-3l8-8 3 3-8 8zM8.5 4.5l3 3",
  insert: "M8 3v10M3 8h10",
  investigate: "M7 2.25a4.75 4.75 0 1 0 .01 0zM10.5 10.5 14 14",
  verify: "m3 8.5 3.5 3.5L13 4.5",
  reduce: "m2.5 13.5 4-4M3 9.5h3.5V13M13.5 2.5l-4 4M9.5 3v3.5H13",
  profile: "M2.5 3.5h11M2.5 8h7M2.5 12.5h3",
  side: "M2 3h12v10H2zM9.5 3v10",
  external: "M6.5 3.5h-4v10h10v-4M9.5 2.5h4v4M13.5 2.5 7.5 8.5",
  hint: "M6 11.5C6 9.5 4 9 4 6a4 4 0 0 1 8 0c0 3-2 3.5-2 5.5zM6.5 14h3",
  note: "M8 1.75a6.25 6.25 0 1 0 .01 0zM8 7.5V11M8 5v.2",
  failure: "m4.5 4.5 7 7M11.5 4.5l-7 7",
};
export type Icon = keyof typeof ICONS;

export function icon(name: Icon): SVGElement {
  return svg(`svg.icon.icon-${name}`, { viewBox: "0 0 16 16", "aria-hidden": true }, svg("path", { d: ICONS[name] }));
}
