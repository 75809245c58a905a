/** A tree beside the details of its selected item. Only the rows in and near view exist, so any length stays fast. */

import { all, type Child, element, icon, uniqueId } from "./dom";

const ROW_PIXELS = 24;
const SPARE_ROWS = 50;
const PAGE_ROWS = 12;

export interface Item {
  /** Classes of its row, such as "run.failing". */
  kind: string;
  layer?: string;
  label: () => Child[];
  details: () => Child;
  children: Item[];
  open: boolean;
}

interface Row {
  item: Item;
  parent: Row | null;
  level: number;
  position: number;
  siblings: number;
}

function* visibleRows(items: Item[], parent: Row | null): Generator<Row> {
  for (const [index, item] of items.entries()) {
    const row = { item, parent, level: (parent?.level ?? 0) + 1, position: index + 1, siblings: items.length };
    yield row;
    if (item.open) yield* visibleRows(item.children, row);
  }
}

/** Open every item above `target`, and say whether it was found. */
function openDownTo(items: Item[], target: Item | undefined): boolean {
  return items.some((item) => item === target || (openDownTo(item.children, target) && (item.open = true)));
}

export class Tree {
  readonly node: HTMLElement;
  private readonly list: HTMLElement;
  private readonly canvas = element("div.rows", { role: "none" });
  private readonly pane: HTMLElement;
  private readonly id = uniqueId();
  private items: Item[] = [];
  private rows: Row[] = [];
  private selected: Item | undefined;
  /** The last item selected, which outlasts a search that finds nothing. */
  chosen: Item | undefined;
  private firstDrawn = 0;

  /** The height is fixed, so that the page does not jump: enough for `mostRows`, within the style's bounds. */
  constructor(label: string, mostRows: number) {
    this.list = element("div.tree", { role: "tree", tabindex: 0, "aria-label": label }, this.canvas);
    this.pane = element("div.details", { role: "group", "aria-label": `${label}: selected item` });
    this.node = element("div.browser", this.list, this.pane);
    this.node.style.setProperty("--tvm-row", `${ROW_PIXELS}px`);
    this.node.style.setProperty("--tvm-rows", String(mostRows));
    this.list.addEventListener("keydown", (event) => this.onKey(event));
    this.list.addEventListener("scroll", () => {
      if (Math.abs(this.firstWanted() - this.firstDrawn) > SPARE_ROWS / 2) this.draw();
    });
    // A hidden list forgets how far it was scrolled, and a shorter one may lose sight of its selection.
    let height = 0;
    new ResizeObserver(() => {
      if (height !== this.list.clientHeight) this.scrollToSelected(!height);
      height = this.list.clientHeight;
      this.draw();
    }).observe(this.list);
  }

  show(items: Item[], selected: Item | undefined): void {
    this.items = items;
    openDownTo(items, selected);
    this.select(selected, true);
  }

  focus(): void {
    this.list.focus({ preventScroll: true });
  }

  private select(item: Item | undefined, centre = false): void {
    if (!item || item !== this.selected) {
      this.pane.replaceChildren(all([item ? item.details() : element("div.empty", "Nothing matches.")]));
    }
    this.selected = item;
    this.chosen = item ?? this.chosen;
    this.rows = [...visibleRows(this.items, null)];
    this.canvas.style.height = `${this.rows.length * ROW_PIXELS}px`;
    this.scrollToSelected(centre);
    this.draw();
  }

  private toggle(item: Item): void {
    item.open = !item.open;
    this.select(item);
  }

  private selectedIndex(): number {
    return this.rows.findIndex((row) => row.item === this.selected);
  }

  private scrollToSelected(centre: boolean): void {
    const top = this.selectedIndex() * ROW_PIXELS;
    const slack = this.list.clientHeight - ROW_PIXELS;
    this.list.scrollTop = centre ? top - slack / 2 : Math.min(top, Math.max(top - slack, this.list.scrollTop));
  }

  private firstWanted(): number {
    return Math.max(0, Math.floor(this.list.scrollTop / ROW_PIXELS) - SPARE_ROWS);
  }

  private draw(): void {
    const first = (this.firstDrawn = this.firstWanted());
    const shown = this.rows.slice(first, first + Math.ceil(this.list.clientHeight / ROW_PIXELS) + 2 * SPARE_ROWS);
    this.canvas.style.paddingTop = `${first * ROW_PIXELS}px`;
    this.canvas.replaceChildren(...shown.map((row, offset) => this.rowView(row, first + offset)));
    this.list.setAttribute("aria-activedescendant", this.selected ? `${this.id}-${this.selectedIndex()}` : "");
  }

  private rowView({ item, level, position, siblings }: Row, index: number): HTMLElement {
    const branches = item.children.length > 0;
    const attributes = {
      id: `${this.id}-${index}`,
      role: "treeitem",
      "aria-level": level,
      "aria-posinset": position,
      "aria-setsize": siblings,
      "aria-selected": item === this.selected,
      "aria-expanded": branches ? item.open : null,
      "data-layer": item.layer ?? null,
    };
    const twisty = element("span.twisty", branches && icon("chevron"));
    const view = element(`div.row.${item.kind}`, attributes, twisty, ...item.label());
    view.style.setProperty("--tvm-level", String(level - 1));
    view.addEventListener("click", () => this.toggle(item));
    return view;
  }

  private onKey(event: KeyboardEvent): void {
    const index = this.selectedIndex();
    const row = this.rows[index];
    if (!row || event.ctrlKey || event.metaKey || event.altKey) return;
    const { item, parent } = row;
    const go = (to: number) => this.select(this.rows[Math.max(0, Math.min(to, this.rows.length - 1))]?.item);
    const expanded = item.open && item.children.length > 0;
    const act = {
      ArrowDown: () => go(index + 1),
      ArrowUp: () => go(index - 1),
      PageDown: () => go(index + PAGE_ROWS),
      PageUp: () => go(index - PAGE_ROWS),
      Home: () => go(0),
      End: () => go(Infinity),
      ArrowRight: () => (expanded ? go(index + 1) : this.toggle(item)),
      ArrowLeft: () => (expanded ? this.toggle(item) : this.select(parent?.item ?? item)),
      Enter: () => this.toggle(item),
      " ": () => this.toggle(item),
    }[event.key];
    if (act) event.preventDefault();
    act?.();
  }
}

/** A row of filters. Enter or the down arrow in its search box goes on to the results. */
export function filterBar(tree: Tree, search: HTMLInputElement, onChange: () => void, ...rest: Child[]): HTMLElement {
  const bar = element("div.filters", search, ...rest);
  bar.addEventListener("input", onChange);
  search.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== "ArrowDown") return;
    event.preventDefault();
    tree.focus();
  });
  return bar;
}
