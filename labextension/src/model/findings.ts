/** What Investigate and Compare found, as tables and a scale. tvm_nbdebug/render/findings.py is its twin. */

import type { Comparison, Experiment, Gap, Report } from "./report";
import * as timings from "./timings";
import { count, digits, duration, joined, named } from "./wording";

export const CHART_CAPTION =
  "Each operator's largest difference, as a share of the reference's largest value, in the model's order. " +
  "It is measured on the operands that TVM gave that operator, so an error does not carry over to later points.";
const RESULTS: Partial<Record<Experiment["outcome"], string>> = {
  fails: "fails as before",
  "other-error": "another error",
  "timed-out": "timed out",
  invalid: "not valid",
};
const [LONG_TABLE, SHORTEST_FOLD] = [12, 3];
/** Errors are shares of the reference's largest value. Past these powers of ten a point sits on the chart's edge. */
const [LOWEST_POWER, HIGHEST_POWER] = [-12, 6];
const MOST_TICKS = 5;

export interface Table {
  title: string;
  /** The first is the header. */
  rows: string[][];
}

export function tried({ experiments }: Report): Table | null {
  if (!experiments.length) return null;
  const seconds = experiments.reduce((sum, trial) => sum + trial.seconds, 0);
  const rows = folded(experiments).map(row);
  const title = `Tried (${count(experiments.length, "trial")}, ${duration(1000 * seconds)})`;
  return { title, rows: [["Change", "Result"], ...rows] };
}

/** The trials of each row. In a long table, a run of those that did not help shares one. */
export function folded(trials: Experiment[]): Experiment[][] {
  const runs: Experiment[][] = [];
  for (const trial of trials) {
    const last = runs[runs.length - 1];
    if (last?.every(({ outcome }) => outcome in RESULTS) && trial.outcome in RESULTS) last.push(trial);
    else runs.push([trial]);
  }
  const isFolded = (run: Experiment[]) => trials.length > LONG_TABLE && run.length >= SHORTEST_FOLD;
  return runs.flatMap((run) => (isFolded(run) ? [run] : run.map((trial) => [trial])));
}

function row(trials: Experiment[]): string[] {
  const words = trials.map(({ outcome }) => RESULTS[outcome] ?? outcome);
  const changes = trials.map(({ change }) => change).join(" · ");
  if (trials.length === 1) return [changes, joined(": ", ...words, ...trials.map(({ detail }) => detail))];
  const results = [...new Set(words)].map((one) => `${one} (${digits(words.filter((word) => word === one).length)})`);
  return [`${digits(trials.length)} trials: ${changes}`, results.join(", ")];
}

export function worstElements({ worst }: Comparison): Table | null {
  const rows = worst.map(({ index, expected, actual }) => [`[${index.join(", ")}]`, expected, actual]);
  return rows.length ? { title: "Worst elements", rows: [["Index", "Expected", "Got"], ...rows] } : null;
}

export function kernelsTable({ profile }: Report, limit: number): Table | null {
  const total = profile?.kernels.length;
  if (!profile || !total) return null;
  const extent = limit < total ? ` (the slowest ${digits(limit)} of ${digits(total)})` : "";
  return { title: `Time by kernel${extent}`, rows: timings.rows(profile, limit) };
}

export function gapName(gap: Gap): string {
  return named(gap.operator, gap.model_name);
}

/** Such as "2.5e-7", or nothing where there is no figure. */
export function gapError({ error }: Gap): string {
  return error ? error.toExponential(1) : error === null ? "" : "0";
}

export function gapResult(gap: Gap): string {
  return joined(": ", gap.verdict, gap.detail);
}

/** The index of the first operator that differs, or else of the one with the largest error. */
export function focus(gaps: Gap[]): number {
  const differing = gaps.findIndex((gap) => gap.verdict === "differs");
  if (differing >= 0) return differing;
  return gaps.reduce((best, gap, index) => ((gap.error ?? 0) > (gaps[best]?.error ?? 0) ? index : best), 0);
}

/** At most `limit` operators, round the one that matters most. */
export function gapsTable(gaps: Gap[], limit: number): Table | null {
  if (!gaps.length) return null;
  const start = Math.max(0, Math.min(focus(gaps) - Math.floor(limit / 2), gaps.length - limit));
  const shown = gaps.slice(start, start + limit);
  const range = ` (${digits(start + 1)}–${digits(start + shown.length)} of ${digits(gaps.length)})`;
  const rows = shown.map((gap) => [gapName(gap), gapError(gap), gapResult(gap)]);
  const title = `Error by operator${shown.length < gaps.length ? range : ""}`;
  return { title, rows: [["Operator", "Error", "Result"], ...rows] };
}

function power(error: number): number {
  return Math.min(Math.max(Math.log10(error), LOWEST_POWER), HIGHEST_POWER);
}

/** A logarithmic axis from 0 to 1. An error of zero has the lowest tick to itself. */
export function scaleOf(gaps: Gap[]): { ticks: [number, string][]; height: (gap: Gap) => number } {
  const found = gaps.flatMap(({ error }) => (error && error > 0 ? [power(error)] : [])).sort((a, b) => a - b);
  const [least, high] = [found[0] ?? -7, Math.ceil(found.at(-1) ?? -7)];
  const step = Math.ceil((high - Math.floor(least)) / (MOST_TICKS - 1)) || 1;
  const steps = Math.ceil((high - least) / step) + 1;
  const low = high - steps * step;
  return {
    ticks: Array.from({ length: steps + 1 }, (_, i) => [i / steps, i ? `1e${low + i * step}` : "0"]),
    // A difference that has no figure, such as a NaN or another shape, is at the top.
    height: ({ error, verdict }) =>
      error && error > 0 ? (power(error) - low) / (steps * step) : Number(error === null && verdict === "differs"),
  };
}
