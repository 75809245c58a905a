/** The words for a report's parts. tvm_nbdebug/render/wording.py is its twin. */

import { changingPasses } from "./diffs";
import { checkPlace } from "./places";
import { failed } from "./report";
import type { Failure, Fix, Frame, GraphNode, Hint, MemoryFault, Pass, Reduced, Report, Tensor } from "./report";
import * as timings from "./timings";

const LAYER_TITLES = new Map([
  ["user", "Your code"],
  ["driver", "Build driver"],
  ["frontend", "Model importer"],
  ["script", "TVMScript"],
  ["ir", "IR construction"],
  ["type-inference", "Type inference"],
  ["graph-pass", "Graph pass"],
  ["te-compiler", "TE compiler"],
  ["topi-compute", "TOPI compute"],
  ["topi-schedule", "TOPI schedule"],
  ["tuning", "Tuning"],
  ["tir", "TIR"],
  ["target", "Target"],
  ["codegen", "Code generation"],
  ["runtime", "Runtime"],
  ["rpc", "RPC"],
  ["ffi", "FFI"],
  ["other", "Other"],
]);
const FAULTS = { user: "In your program", tvm: "TVM defect", environment: "In your setup", unknown: null };
export const FIX_STATUSES: Record<Fix["status"], string> = {
  suggested: "not verified",
  runs: "verified: it runs",
  matches: "verified: its output matches",
  failed: "failed when tried",
};
export const NO_DIFF = "The fix is a cell of the author's own code, so it is left out here.";
export const GRAPH_MARKS = { failing: "fails here", origin: "bad value starts here" };
export const LANGUAGES = { python: "Python", native: "C++" };

/** Control codes, the marks that reorder text, and lone surrogates. */
const INVISIBLE = /(?![\t\n])[\p{Cc}\p{Cs}\u202a-\u202e\u2066-\u2069]/gu;

/** Text with the characters that a terminal or a browser would act on spelled out. */
export function visible(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(INVISIBLE, (character) => {
    const hex = character.charCodeAt(0).toString(16).padStart(2, "0");
    return character === "\r" ? "\\r" : `\\${hex.length > 2 ? "u" : "x"}${hex}`;
  });
}

/** A hint's text as [part, whether backticks marked it as code]. */
export function codeSpans(text: string): [string, boolean][] {
  return text.split(/`([^`\n]+)`/).flatMap((part, index) => (part ? [[part, index % 2 === 1]] : []));
}

export function reasonOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function joined(separator: string, ...parts: (string | null | false)[]): string {
  return parts.filter(Boolean).join(separator);
}

export function digits(number: number): string {
  return number.toLocaleString("en-US");
}

export function count(number: number, noun: string): string {
  return `${digits(number)} ${noun}${number === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
}

export function duration(ms: number): string {
  return ms >= 1000 ? `${(ms / 1000).toFixed(1)} s` : `${ms.toFixed(ms >= 10 ? 0 : 1)} ms`;
}

export function layerTitle(layer: string): string {
  return LAYER_TITLES.get(layer) ?? layer;
}

export function errorName(error: Failure): string {
  return error.type || "Error";
}

export function hasDiffs(passes: Pass[]): boolean {
  return passes.some((pass) => pass.changed !== null);
}

export function passTotals(passes: Pass[]): string {
  const changes = hasDiffs(passes) && `${digits(changingPasses(passes).size)} changed the IR`;
  return joined(", ", count(passes.length, "pass"), changes);
}

/** What happened, and then where or why. */
export function headlineParts(report: Report): [string, string] {
  const { error, comparison, passes } = report;
  const layer = report.layer === "user" ? "your code" : report.layer === "other" ? "" : layerTitle(report.layer ?? "");
  const [fault, ...others] = memoryFaults(report);
  if (fault) {
    const more = others.length ? `, and ${count(others.length, "more fault")}` : "";
    return [faultTitle(fault), (fault.kernel && ` in ${fault.kernel}`) + more];
  }
  if (comparison?.verdict === "differs")
    return ["Wrong numbers", (layer && ` from ${layer}`) + firstDifference(report)];
  if (error && report.in_tuning_trials)
    return ["Tuning went on, but trials failed", error.type ? ` with ${error.type}` : ""];
  if (error) return [errorName(error), layer && ` in ${layer}`];
  if (failed(report) && report.hints[0]) return [report.hints[0].title.replaceAll("`", ""), ""];
  if (comparison?.verdict === "agrees") return ["The numbers agree", ` with ${comparison.reference}`];
  if (comparison?.faults) return ["No memory fault was found", ", and the numbers were not checked"];
  if (comparison) return ["The numbers were not checked", comparison.summary && `: ${comparison.summary}`];
  if (report.profile) return timings.headlineParts(report.profile);
  const news = joined(" · ", ...report.hints.map((hint) => hint.title), hasDiffs(passes) && passTotals(passes));
  return [news || "The cell ran without an error", ""];
}

export function headline(report: Report): string {
  return headlineParts(report).join("");
}

export function memoryFaults({ comparison }: Report): MemoryFault[] {
  return comparison?.faults ?? [];
}

export function faultTitle({ kind, buffer }: MemoryFault): string {
  const words = { "out-of-bounds": "Out-of-bounds access to", race: "Race on", uninitialised: "Uninitialised read of" };
  return `${words[kind]} ${buffer}`;
}

function firstDifference({ operator, failed_pass }: Report): string {
  if (failed_pass) return `: ${failed_pass} changes the result${operator ? ` of ${operator.name}` : ""}`;
  return operator ? `: ${operator.name} is the first to differ` : "";
}

export function notices(report: Report): string[] {
  const repeats = report.occurrences > 1 ? [`The log holds this failure ${digits(report.occurrences)} times.`] : [];
  return [...report.notices, ...repeats];
}

/** The labelled values that say where a failure happened. */
export function facts({ error, operator, target, failed_pass, comparison, profile }: Report): [string, string][] {
  const all: [string, string | null][] = [
    ["Operator", operator && named(operator.name, operator.model_name)],
    ["Inputs", operator && operator.inputs.map(tensorText).join("  ·  ")],
    ["Target", target],
    ["Threads", profile?.threads ? String(profile.threads) : null],
    ["Pass", failed_pass],
    ["Reference", comparison && comparison.reference],
    ["Raised at", checkPlace(error)],
  ];
  return all.filter((fact): fact is [string, string] => Boolean(fact[1]));
}

export function sorted(pairs: [string, string][]): [string, string][] {
  return pairs.toSorted(([a], [b]) => (a < b ? -1 : 1));
}

/** The versions, TVM's first, and the build flags. They are sorted because a saved notebook forgets their order. */
export function environment(report: Report): Record<"versions" | "flags", [string, string][]> {
  const pairs = sorted(report.environment).sort(([a], [b]) => Number(b === "tvm") - Number(a === "tvm"));
  const flags = pairs.filter(([key]) => key.startsWith("USE_"));
  return { versions: pairs.filter(([key]) => !key.startsWith("USE_")), flags };
}

/** The user's line that failed or whose run was compared, and the one that made the operator when that is another. */
export function userLines(report: Report): [string, Frame][] {
  const failed = report.frames.findLast((frame) => frame.layer === "user");
  const made = report.operator?.made_at;
  const same = made?.file === failed?.file && made?.cell === failed?.cell && made?.line === failed?.line;
  const lines: [string, Frame][] = made && !same ? [["Made at", made]] : [];
  return failed ? [...lines, [report.error ? "Failed at" : "Ran at", failed]] : lines;
}

export function named(what: string, name: string | null): string {
  return name ? `${what} “${name}”` : what;
}

export function tensorText({ role, name, shape, dtype, layout }: Tensor): string {
  const sizes = shape && `(${shape.join(", ")}${shape.length === 1 ? "," : ""})`;
  return joined(" ", named(role, name === role ? null : name), sizes, dtype, layout);
}

export function nodeText(node: GraphNode): string {
  return named(node.label, node.name);
}

/** Whether the first hint is the conclusion of Investigate or Compare. */
export function hasFinding(report: Report): boolean {
  return report.hints[0]?.id === "finding";
}

/** Nothing where the finding says it again. */
export function comparisonSummary(report: Report): string {
  const summary = report.comparison?.summary ?? "";
  return hasFinding(report) && report.hints[0]?.explanation.includes(summary) ? "" : summary;
}

export function hintKind(report: Report, index: number): string {
  const number = index + 1 - Number(hasFinding(report));
  if (!number) return "Finding";
  if (!failed(report)) return "Note";
  return number > 1 ? `Hint ${number}` : "Hint";
}

export function hintTags(hint: Hint): string[] {
  const fault = FAULTS[hint.fault];
  return [...(fault ? [fault] : []), `${hint.confidence} confidence`];
}

export function fixOf(hint: Hint): Fix | null {
  return hint.fix ?? hint.edit;
}

/** What to do once a fix's edit has been made in a notebook whose cells now have these counts. */
export function afterEdit({ cell_edits, rerun }: Fix, present: (number | null)[]): string {
  if (!rerun.every((count) => present.includes(count)))
    return "The edit is made, and nothing has run yet. Cell numbers have changed since this report, so run all cells.";
  const cells = (counts: number[]) => [...new Set(counts)].map((count) => `Cell [${count}]`);
  const edited = cells(cell_edits.map(({ cell }) => cell)).join(" and ");
  return `Edited ${edited}. Nothing has run yet: run ${cells(rerun).join(", then ")}. After a restart, run all cells.`;
}

export function isVerified({ status }: Fix): boolean {
  return status === "runs" || status === "matches";
}

/** What to know before running it. */
export function fixTags(fix: Fix): string[] {
  return [
    fix.speedup ? [`${timings.times(fix.speedup)} faster`] : [],
    fix.alters_results ? ["changes the results"] : [],
    fix.stopgap ? ["stopgap: runs partly outside TVM"] : [],
  ].flat();
}

export function fixRemarks({ caveat, outcome, rebinds }: Fix): string[] {
  const names = rebinds.map((name) => `\`${name}\``).join(", ");
  return [caveat, outcome, names && `Running it rebinds ${names}.`].flatMap((remark) => remark || []);
}

export function reducedTitle({ operators, original_operators }: Reduced): string {
  if (original_operators === operators) return `Reproducer (${count(operators, "operator")})`;
  const origin = original_operators === null ? "" : ` from ${digits(original_operators)}`;
  return `Reduced${origin} to ${count(operators, "operator")}`;
}

export function withoutColours(text: string): string {
  // eslint-disable-next-line no-control-regex
  return text.replace(/\x1b\[[\d;]*[mK]/g, "");
}
