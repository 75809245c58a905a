/** The failing operator among its neighbours, with shapes on the edges, and its attributes. */

import { layOut, type Slot } from "../model/layout";
import type { GraphNode, Operator } from "../model/report";
import { GRAPH_MARKS, joined, nodeText, tensorText } from "../model/wording";
import { centredOn, element, labelled, svg, titled } from "./dom";

// In pixels. The text is monospaced at a fixed size, so its width follows from its length.
const CHARACTER = 7.3;
const BOX = 40;
const LABEL = 26;
const ROW = 88;
const MARGIN = 12;
const MOST_CHARACTERS = 44;

export function operatorView({ graph, inputs, attributes }: Operator): HTMLElement {
  const tensors = inputs.map((tensor) => [tensor.role, tensorText(tensor).slice(tensor.role.length).trim()] as const);
  return element(
    "div.operator",
    graph.length > 0 && centredOn(".tvm-failing", element("div.drawing", { tabindex: 0 }, graphView(graph))),
    element(
      "div.properties",
      tensors.length > 0 && titled("Inputs", labelled(tensors)),
      attributes.length > 0 && titled("Attributes", labelled(attributes)),
    ),
  );
}

function fitted(text: string): string {
  return text.length > MOST_CHARACTERS ? `${text.slice(0, MOST_CHARACTERS - 1)}…` : text;
}

function textWidth(...texts: (string | null)[]): number {
  return Math.max(...texts.map((text) => fitted(text ?? "").length)) * CHARACTER;
}

function subtitle({ name, mark }: GraphNode): string {
  return joined(" · ", name && fitted(name).slice(0, 24), mark && GRAPH_MARKS[mark]);
}

function boxWidth(node: GraphNode): number {
  return textWidth(node.label, subtitle(node)) + 24;
}

function graphView(graph: GraphNode[]): SVGElement {
  const slots = layOut(graph, (node) => Math.max(boxWidth(node), textWidth(node.type)));
  const topRow = Math.max(...slots.map((slot) => slot.row));
  const top = (slot: Slot) => (topRow - slot.row) * ROW;
  const width = Math.max(...slots.map((slot) => slot.x + slot.width / 2)) + 2 * MARGIN;
  const height = topRow * ROW + BOX + LABEL + 2 * MARGIN;
  const description = graph.map((node) => joined(" ", nodeText(node), node.type, node.mark && GRAPH_MARKS[node.mark]));
  const viewBox = `${-MARGIN} ${-MARGIN} ${width} ${height}`;
  return svg(
    "svg.graph",
    { width, height, viewBox, role: "img", "aria-label": `Operator graph: ${description.join("; ")}` },
    svg("path.edge", { d: slots.map((slot) => edges(slot, top(slot))).join("") }),
    ...slots.map((slot) => slot.node && nodeView(slot.node, slot.x, top(slot))),
  );
}

/** A stem that carries the label, then a curve to each consumer. */
function edges({ node, x, consumers }: Slot, top: number): string {
  const [start, end] = [top + BOX + LABEL, top + ROW];
  const stem = node ? `M${x} ${top + BOX}v${node.type ? 6 : consumers.length && LABEL}` : `M${x} ${top}V${start}`;
  const curves = consumers.map(({ slot, input }) => {
    const to = slot.x + (slot.node ? ((input + 0.5) / slot.node.inputs.length - 0.5) * boxWidth(slot.node) * 0.6 : 0);
    const arrow = slot.node ? "m-3.5 -5l3.5 5l3.5 -5" : "";
    return `M${x} ${start}C${x} ${start + 13} ${to} ${end - 18} ${to} ${end}${arrow}`;
  });
  return stem + curves.join("");
}

function nodeView(node: GraphNode, x: number, y: number): SVGElement {
  const [width, second] = [boxWidth(node), subtitle(node)];
  return svg(
    joined(".", "g.node", node.mark),
    { transform: `translate(${x} ${y})` },
    svg("title", joined("\n", nodeText(node), node.type)),
    svg("rect", { x: -width / 2, width, height: BOX, rx: 6 }),
    svg("text.node-label", { y: second ? 17 : 24 }, fitted(node.label)),
    svg("text.node-name", { y: 32 }, fitted(second)),
    svg("text.node-type", { y: BOX + 19 }, fitted(node.type ?? "")),
  );
}
