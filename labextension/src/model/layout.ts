/** Places a small operator graph in rows, with results below their inputs. */

import type { GraphNode } from "./report";

/** A report holds "the few operators around" a failure. More would be unreadable. */
const MOST_NODES = 60;
const GAP = 20;

/** A node, or the place where a node's result crosses a row on its way to a later one. */
export interface Slot {
  node: GraphNode | null;
  /** Counted from the bottom. */
  row: number;
  /** Of its centre. The leftmost edge of any slot is at 0. */
  x: number;
  width: number;
  /** Slots in the row below, and which of their inputs this is. */
  consumers: { slot: Slot; input: number }[];
}

export function layOut(graph: GraphNode[], widthOf: (node: GraphNode) => number): Slot[] {
  const nodes = graph.slice(0, MOST_NODES).map((node): Slot => {
    return { node, row: 0, x: 0, width: widthOf(node), consumers: [] };
  });
  for (const [index, slot] of [...nodes.entries()].reverse()) {
    slot.node?.inputs.slice(0, MOST_NODES).forEach((producerIndex, input) => {
      const producer = producerIndex < index ? nodes[producerIndex] : undefined;
      if (!producer) return;
      producer.row = Math.max(producer.row, slot.row + 1);
      producer.consumers.push({ slot, input });
    });
  }
  const slots = [...nodes, ...nodes.flatMap(crossings)];
  for (let row = 0; row < nodes.length; row++) spread(slots.filter((slot) => slot.row === row));
  const left = Math.min(...slots.map((slot) => slot.x - slot.width / 2));
  for (const slot of slots) slot.x -= left;
  return slots;
}

/** Route the edges that skip rows through one empty slot in each, so that they never run behind a node. */
function crossings(producer: Slot): Slot[] {
  const far = producer.consumers.filter(({ slot }) => slot.row < producer.row - 1);
  if (!far.length) return [];
  const crossing: Slot = { node: null, row: producer.row - 1, x: 0, width: 0, consumers: far };
  producer.consumers = [...producer.consumers.filter((edge) => !far.includes(edge)), { slot: crossing, input: 0 }];
  return [crossing, ...crossings(crossing)];
}

function mean(values: number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / (values.length || 1);
}

/** Put each slot as nearly above its consumers as its neighbours allow, with first inputs on the left. */
function spread(row: Slot[]): void {
  const wishes = row
    .map((slot) => ({ slot, x: mean(slot.consumers.map(({ slot: consumer, input }) => consumer.x + input / 100)) }))
    .sort((a, b) => a.x - b.x);
  let free = -Infinity;
  for (const { slot, x } of wishes) {
    slot.x = Math.max(x, free + slot.width / 2);
    free = slot.x + slot.width / 2 + GAP;
  }
  const drift = mean(wishes.map(({ slot, x }) => slot.x - x));
  for (const slot of row) slot.x -= drift;
}
