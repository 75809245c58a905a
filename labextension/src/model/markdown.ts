/** A report as a bug report for GitHub or the forum. tvm_nbdebug/render/markdown.py writes the same text. */

import { editLines } from "./diffs";
import { gapsTable, kernelsTable, type Table, tried, worstElements } from "./findings";
import { codeLines, excerpt, extent, lineText } from "./lines";
import { location, placedLine } from "./places";
import type { Cause, Hint, Report } from "./report";
import { shareable } from "./sharing";
import { callsOf, runsOf } from "./stack";
import * as wording from "./wording";

/** GitHub takes 65,536 characters in an issue; these keep a usual report well under that. */
const LINES = 120;
const WIDTH = 500;
const OPERATORS = 20;
/** A longer table waits behind a click. */
const ROWS_AT_ONCE = 12;

export function toMarkdown(report: Report): string {
  return `${wording.visible([...blocks(shareable(report))].join("\n\n"))}\n`;
}

function* blocks(report: Report): Generator<string> {
  yield `## ${prose(wording.headline(report))}`;
  if (report.error?.message.trim()) yield bothEnds(report.error.message);
  if (wording.comparisonSummary(report)) yield prose(wording.comparisonSummary(report));
  const facts = [
    ...wording.facts(report),
    ...wording.userLines(report).map(([label, at]) => [label, placedLine(at)] as const),
    ...wording.environment(report).versions,
  ];
  if (facts.length) yield facts.map(([label, value]) => `- **${plain(label)}:** ${code(value)}`).join("\n");
  for (const fault of wording.memoryFaults(report)) {
    yield `**${plain(wording.faultTitle(fault))}.** ${prose(fault.detail)}`;
    yield* fault.frames.map((frame) => code(placedLine(frame)));
  }
  yield* wording.notices(report).map((notice) => `> ${prose(notice)}`);
  yield* titled(kernelsTable(report, OPERATORS));
  yield* advice(report);
  if (report.comparison) {
    yield* titled(gapsTable(report.comparison.operators, OPERATORS));
    yield* titled(worstElements(report.comparison));
  }
  if (report.frames.length && !report.profile) {
    yield "### Stack, outermost call first";
    yield bothEnds(stack(report));
  }
  for (const [title, body] of appendices(report)) {
    if (body.trim()) yield folded(title, bothEnds(body));
  }
}

/** A finding holds the trials and comes before its reproducer. */
function* advice(report: Report): Generator<string> {
  const found = wording.hasFinding(report);
  const hints = report.hints.map((hint, index) =>
    hintBlocks(hint, wording.hintKind(report, index), found && !index ? tried(report) : null),
  );
  yield* found ? (hints.shift() ?? []) : titled(tried(report));
  if (report.reduced) {
    yield `### ${wording.reducedTitle(report.reduced)}`;
    yield fence(report.reduced.code, "python");
  }
  for (const hint of hints) yield* hint;
}

function* hintBlocks(hint: Hint, kind: string, trials: Table | null): Generator<string> {
  yield `### ${kind}: ${prose(hint.title)}`;
  yield [...wording.hintTags(hint), code(hint.id)].join(" · ");
  yield* hint.explanation.split("\n").map(prose).filter(Boolean);
  if (hint.table.length) yield table(hint.table);
  yield* titled(trials);
  const fix = wording.fixOf(hint);
  if (!fix) return;
  yield [`**Fix (${wording.FIX_STATUSES[fix.status]})**`, ...wording.fixTags(fix)].join(" · ");
  const edits = editLines(fix.diff);
  yield edits.length ? bothEnds(edits.join("\n"), "diff") : wording.NO_DIFF;
  yield* wording.fixRemarks(fix).map(prose);
}

function titled(content: Table | null): string[] {
  return content ? [`**${content.title}**`, table(content.rows)] : [];
}

function table(rows: string[][]): string {
  const cells = rows.slice(0, LINES + 1).map((row) => row.map((cell) => prose(cell).replaceAll("|", "\\|")));
  const [header = [], ...body] = cells;
  const text = [header, header.map(() => "---"), ...body].map((row) => `| ${row.join(" | ")} |`).join("\n");
  const total = rows.length - 1;
  const part = body.length < total ? `The first ${wording.digits(body.length)} of ` : "";
  return total <= ROWS_AT_ONCE ? text : folded(`${part}${wording.digits(total)} rows`, text);
}

function folded(title: string, body: string): string {
  return `<details><summary>${title}</summary>\n\n${body}\n\n</details>`;
}

function* appendices(report: Report): Generator<[string, string]> {
  for (const cause of report.causes) {
    yield ["Related error", `${wording.errorName(cause.error)}: ${cause.error.message}\n${stack(cause)}`];
  }
  yield ["Operator attributes", assignments(wording.sorted(report.operator?.attributes ?? []))];
  yield ["Failing passes", report.passes.flatMap((pass) => (pass.failed ? [pass.name] : [])).join(" › ")];
  if (report.ir) {
    const lines = codeLines(report.ir);
    const range = excerpt(lines, LINES / 2);
    const rows = lines.slice(...range).map((line) => `${line.kind === "marked" ? ">" : " "} ${lineText(line)}`);
    yield [`IR ${extent(report.ir, lines, range)}`.trim(), rows.join("\n")];
  }
  yield ["TVM's output", report.output];
  yield ["Build flags", assignments(wording.environment(report).flags)];
  yield ["Raw traceback", report.traceback];
}

function assignments(pairs: [string, string][]): string {
  return pairs.map((pair) => pair.join("=")).join("\n");
}

function stack(owner: Report | Cause): string {
  const lines = runsOf(callsOf(owner)).flatMap(({ layer, calls }) => [
    `${wording.layerTitle(layer)} (${wording.count(calls.length, "frame")})`,
    ...calls
      .filter((call) => !call.folded)
      .map(({ frame, failing }) => `${failing ? ">" : " "} ${frame.function}  ${location(frame)}`.trimEnd()),
  ]);
  return lines.join("\n");
}

function backticks(text: string, least: number): string {
  return "`".repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), least));
}

function withoutBlankEnds(text: string): string[] {
  const lines = text.split("\n");
  return lines.slice(lines.findIndex(Boolean), lines.findLastIndex(Boolean) + 1);
}

function fence(text: string, language: string): string {
  const ticks = backticks(text, 3);
  return `${ticks}${language}\n${withoutBlankEnds(text).join("\n")}\n${ticks}`;
}

/** TVM puts the reason before or after a dump, so the middle goes. */
function bothEnds(text: string, language = "text"): string {
  const lines = withoutBlankEnds(text);
  const excess = lines.length - LINES;
  if (excess > 1) lines.splice(LINES / 2, excess, `… ${wording.count(excess, "line")} left out …`);
  return fence(lines.map((line) => (line.length > WIDTH ? `${line.slice(0, WIDTH - 1)}…` : line)).join("\n"), language);
}

function code(text: string): string {
  const ticks = backticks(text, 1);
  const padding = text.includes("`") ? " " : "";
  return `${ticks}${padding}${text.trim().replace(/\s+/g, " ") || " "}${padding}${ticks}`;
}

function plain(text: string): string {
  return text.replace(/\s+/g, " ").replace(/[\\`*_[\]<>&#@$~]/g, "\\$&");
}

function prose(text: string): string {
  return wording
    .codeSpans(text.trim())
    .map(([part, isCode]) => (isCode ? code(part) : plain(part)))
    .join("");
}
