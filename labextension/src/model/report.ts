/** The stored report. tvm_nbdebug/report.py defines it and says what each field means. */

import { flag, isObject, list, number, oneOf, optional, pairs, record, text, withDefault } from "./decode";

export const MIME_TYPE = "application/vnd.tvm-nbdebug.report+json";
const VERSION = 1;

const code = record({
  text,
  first_line: withDefault(number, 1),
  marked: list(number),
  tokens: withDefault(text, ""),
  total_lines: optional(number),
});

const error = record({ type: optional(text), message: text, raised_at: optional(text) });

const frame = record({
  language: oneOf("python", "native"),
  function: text,
  file: optional(text),
  line: optional(number),
  layer: withDefault(text, "other"),
  signature: optional(text),
  library: optional(text),
  plumbing: withDefault(flag, false),
  source: optional(code),
  locals: optional(pairs),
  cell: optional(number),
  cell_id: optional(text),
  copies: withDefault(number, 1),
  nth: withDefault(number, 1),
});

const cause = record({ error, frames: list(frame) });

const tensor = record({
  role: text,
  name: optional(text),
  shape: optional(list((size, path) => (typeof size === "number" ? size : text(size, path)))),
  dtype: optional(text),
  layout: optional(text),
});

const graphNode = record({
  label: text,
  name: optional(text),
  type: optional(text),
  inputs: list(number),
  mark: optional(oneOf("failing", "origin")),
});

const operator = record({
  name: text,
  inputs: list(tensor),
  attributes: pairs,
  model_name: optional(text),
  made_at: optional(frame),
  graph: list(graphNode),
});

const cellEdit = record({
  cell: number,
  old: list(text),
  new: list(text),
  cell_id: optional(text),
  copies: withDefault(number, 1),
  nth: withDefault(number, 1),
});

const fix = record({
  code: text,
  status: withDefault(oneOf("suggested", "runs", "matches", "failed"), "suggested"),
  caveat: optional(text),
  outcome: optional(text),
  diff: optional(text),
  rebinds: list(text),
  alters_results: withDefault(flag, false),
  stopgap: withDefault(flag, false),
  speedup: optional(number),
  cell_edits: list(cellEdit),
  rerun: list(number),
});

const hint = record({
  id: text,
  title: text,
  explanation: text,
  confidence: oneOf("high", "medium", "low"),
  fix: optional(fix),
  fault: withDefault(oneOf("user", "tvm", "environment", "unknown"), "unknown"),
  table: list(list(text)),
  frame: optional(number),
  edit: optional(fix),
});

const pass = record({
  name: text,
  depth: withDefault(number, 0),
  ms: withDefault(number, 0),
  failed: withDefault(flag, false),
  changed: optional(flag),
  diff: optional(text),
});

const reduced = record({ operators: number, code: text, original_operators: optional(number) });

const experiment = record({
  change: text,
  outcome: oneOf("works", "agrees", "differs", "fails", "other-error", "timed-out", "invalid"),
  detail: optional(text),
  seconds: withDefault(number, 0),
});

const verdict = oneOf("agrees", "differs", "unchecked");

const gap = record({
  operator: text,
  verdict,
  model_name: optional(text),
  error: optional(number),
  detail: optional(text),
  made_at: optional(frame),
});

const memoryFault = record({
  kind: oneOf("out-of-bounds", "race", "uninitialised"),
  buffer: text,
  kernel: withDefault(text, ""),
  detail: withDefault(text, ""),
  frames: list(frame),
});

const comparison = record({
  verdict,
  reference: text,
  summary: withDefault(text, ""),
  operators: list(gap),
  worst: list(record({ index: list(number), expected: text, actual: text })),
  faults: optional(list(memoryFault)),
});

const kernelTime = record({
  name: text,
  operators: list(text),
  seconds: number,
  calls: number,
  operations: optional(number),
  reference_seconds: optional(number),
  reasons: list(text),
  made_at: optional(frame),
  ir: optional(code),
});

const profile = record({
  seconds: number,
  reference: optional(text),
  reference_seconds: optional(number),
  kernels: list(kernelTime),
  threads: optional(number),
});

const report = record({
  id: withDefault(text, ""),
  error: (value: unknown, path: string) => (value === null ? null : error(value, path)),
  layer: optional(text),
  frames: list(frame),
  causes: list(cause),
  failed_pass: optional(text),
  operator: optional(operator),
  hints: list(hint),
  reduced: optional(reduced),
  origin: withDefault(oneOf("live", "crash", "log"), "log"),
  replayable: withDefault(flag, false),
  failing_frame: optional(number),
  target: optional(text),
  passes: list(pass),
  ir: optional(code),
  output: withDefault(text, ""),
  traceback: withDefault(text, ""),
  environment: pairs,
  notices: list(text),
  occurrences: withDefault(number, 1),
  experiments: list(experiment),
  comparison: optional(comparison),
  profile: optional(profile),
  in_tuning_trials: withDefault(flag, false),
});

export type Code = ReturnType<typeof code>;
export type Failure = ReturnType<typeof error>;
export type Frame = ReturnType<typeof frame>;
export type Cause = ReturnType<typeof cause>;
export type Tensor = ReturnType<typeof tensor>;
export type GraphNode = ReturnType<typeof graphNode>;
export type Operator = ReturnType<typeof operator>;
export type CellEdit = ReturnType<typeof cellEdit>;
export type Fix = ReturnType<typeof fix>;
export type Hint = ReturnType<typeof hint>;
export type Pass = ReturnType<typeof pass>;
export type Reduced = ReturnType<typeof reduced>;
export type Experiment = ReturnType<typeof experiment>;
export type Gap = ReturnType<typeof gap>;
export type MemoryFault = ReturnType<typeof memoryFault>;
export type Comparison = ReturnType<typeof comparison>;
export type KernelTime = ReturnType<typeof kernelTime>;
export type Profile = ReturnType<typeof profile>;
export type Report = ReturnType<typeof report>;

/** Open a stored report, or throw an error that says what is wrong with it. */
export function parseReport(data: unknown): Report {
  const version = isObject(data) ? data.version : undefined;
  if (typeof version !== "number") throw new Error("it has no format version");
  if (version > VERSION) throw new Error(`it has format version ${version}; upgrade tvm_nbdebug to open it`);
  return report(data, "report");
}

export function tvmVersion(report: Report): string {
  return new Map(report.environment).get("tvm") ?? "";
}

/** Whether it tells of an error, of wrong numbers, or of another fault that a comparison has found. */
export function failed(report: Report): boolean {
  return isWrong(report) || Boolean(report.comparison && report.layer);
}

/** Whether it has an error, a difference or a memory fault, which a search can reproduce. */
export function isWrong({ error, comparison }: Report): boolean {
  return error !== null || comparison?.verdict === "differs" || Boolean(comparison?.faults?.length);
}
