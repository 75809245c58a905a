/** Frames folded into runs of one layer. tvm_nbdebug/render/stack.py is its twin. */

import type { Cause, Frame, Hint, Report } from "./report";

/** A frame, with what the report says about it. */
export interface Call {
  frame: Frame;
  /** Counted from the outermost frame, which is 1. */
  number: number;
  failing: boolean;
  hints: Hint[];
  folded: boolean;
}

/** Consecutive calls of one layer, and the plumbing among them. */
export interface Run {
  layer: string;
  calls: Call[];
}

export function callsOf(owner: Report | Cause): Call[] {
  const report = "hints" in owner ? owner : null;
  return owner.frames.map((frame, index) => {
    const failing = index === report?.failing_frame;
    const hints = report?.hints.filter((hint) => hint.frame === index) ?? [];
    return { frame, number: index + 1, failing, hints, folded: frame.plumbing && !failing && !hints.length };
  });
}

/** The items in order, split wherever `key` changes. */
export function stretches<T, K>(items: T[], key: (item: T) => K): [K, T[]][] {
  const groups: [K, T[]][] = [];
  for (const item of items) {
    const last = groups.at(-1);
    if (last && last[0] === key(item)) last[1].push(item);
    else groups.push([key(item), [item]]);
  }
  return groups;
}

export function runsOf(calls: Call[]): Run[] {
  const groups = stretches(calls, (call) => call.folded);
  const placed = groups.flatMap(([folded, group], index) => {
    const shared = folded && plumbingLayer(groups[index - 1]?.[1].at(-1), groups[index + 1]?.[1][0], group);
    return group.map((call) => ({ call, layer: shared || call.frame.layer }));
  });
  return stretches(placed, ({ layer }) => layer).map(([layer, run]) => ({ layer, calls: run.map(({ call }) => call) }));
}

/** Plumbing joins its caller's run, unless it carries the call into another layer and language. */
function plumbingLayer(caller: Call | undefined, callee: Call | undefined, plumbing: Call[]): string | undefined {
  const [from, to] = [(caller ?? callee)?.frame, (callee ?? caller)?.frame];
  if (from && to && from.layer !== to.layer && from.language !== to.language) return "ffi";
  return !from || from.layer === "user" ? plumbing[0]?.frame.layer : from.layer;
}

/** Each layer's calls, in the order that the layers were entered. The failing one is placed at the failure. */
export function layersOf(runs: Run[]): Run[] {
  const layers = [...new Set(runs.map((run) => run.layer))].map((layer) => {
    const calls = runs.flatMap((run) => (run.layer === layer ? run.calls : []));
    return { layer, calls, place: (calls.find((call) => call.failing) ?? calls[0])?.number ?? 0 };
  });
  return layers.sort((a, b) => a.place - b.place);
}

/** The call that best stands for several: the failing one, or else the innermost that is not plumbing. */
export function representative(calls: Call[]): Call | undefined {
  return calls.find((call) => call.failing) ?? calls.findLast((call) => !call.folded) ?? calls.at(-1);
}
