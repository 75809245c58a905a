/** Rows of prose under a header. */

import type { Table } from "../model/findings";
import { all, type Child, element, prose } from "./dom";

/** `kinds` are the classes of the rows below the header. */
export function tableView([header, ...rows]: string[][], kinds: string[] = []): Child {
  const row = (tag: string, cells: string[], kind?: string) =>
    element(kind ? `tr.${kind}` : "tr", all(cells.map((cell) => element(tag, prose(cell)))));
  const body = element("tbody", all(rows.map((cells, index) => row("td", cells, kinds[index]))));
  return header && element("div.table", { tabindex: 0 }, element("table", element("thead", row("th", header)), body));
}

export function titledTable(table: Table | null, kinds?: string[]): HTMLElement | null {
  return table && element("div.titled-table", element("b", table.title), tableView(table.rows, kinds));
}
