/** A report as a bug report for GitHub or the forum. tvm_nbdebug/render/markdown.py writes the same text. */

import { codeLines, excerpt, extent, lineText } from "./lines";
import { location, sourceLine } from "./places";
import type { Cause, Hint, Report } from "./report";
import { callsOf, runsOf } from "./stack";
import * as wording from "./wording";

/** GitHub takes 65,536 characters in an issue; these keep a usual report well under that. */
const LINES = 120;
const WIDTH = 500;

/** A path starts a word, or follows a compiler flag, a colour code or a spelled-out newline. */
const PATH_START = String.raw`(?:(?<![\p{L}\p{N}_.~\-])|(?<=-[IL]|\dm|\\n))`;
const NAME = String.raw`\p{L}\p{N}_.@\-`;
const WINDOWS_HOME = String.raw`[A-Za-z]:[\\/]+Users[\\/]+(?:[${NAME} ]+(?=[\\/])|[${NAME}]+)`;
const HOME = new RegExp(String.raw`${PATH_START}(?:/(?:home|Users)/[${NAME}]+|/root(?![\w.\-])|${WINDOWS_HOME})`, "gu");

/** The report for other people: home folders become `~`, and local variables stay out. */
export function toMarkdown(report: Report): string {
  return `${wording.visible([...blocks(report)].join("\n\n"))}\n`;
}

function* blocks(report: Report): Generator<string> {
  yield `## ${prose(wording.headline(report))}`;
  if (report.error?.message.trim()) yield bothEnds(report.error.message);
  const facts = [
    ...wording.facts(report),
    ...wording.userLines(report).map(([label, at]) => [label, `${location(at)}  ${sourceLine(at)}`.trim()] as const),
    ...wording.environment(report).versions,
  ];
  if (facts.length) yield facts.map(([label, value]) => `- **${plain(label)}:** ${code(value)}`).join("\n");
  yield* wording.notices(report).map((notice) => `> ${prose(notice)}`);
  if (report.reduced) {
    yield `### ${wording.reducedTitle(report.reduced)}`;
    yield fence(report.reduced.code, "python");
  }
  for (const [index, hint] of report.hints.entries()) yield* hintBlocks(hint, wording.hintKind(report, index));
  if (report.frames.length) {
    yield "### Stack, outermost call first";
    yield bothEnds(stack(report));
  }
  for (const [title, body] of appendices(report)) {
    if (body.trim()) yield `<details><summary>${title}</summary>\n\n${bothEnds(body)}\n\n</details>`;
  }
}

function* hintBlocks(hint: Hint, kind: string): Generator<string> {
  yield `### ${kind}: ${prose(hint.title)}`;
  yield [...wording.hintTags(hint), code(hint.id)].join(" · ");
  yield* hint.explanation.split("\n").map(prose).filter(Boolean);
  const [header, ...rows] = hint.table.map((row) => row.map((cell) => prose(cell).replaceAll("|", "\\|")));
  if (header) yield [header, header.map(() => "---"), ...rows].map((row) => `| ${row.join(" | ")} |`).join("\n");
  if (hint.fix) {
    const { status, caveat, outcome } = hint.fix;
    yield wording.joined(" ", `**Fix (${wording.FIX_STATUSES[status]})**`, prose(caveat ?? ""), prose(outcome ?? ""));
    yield fence(hint.fix.code, "python");
  }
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
  return `${ticks}${language}\n${withoutBlankEnds(text.replace(HOME, "~")).join("\n")}\n${ticks}`;
}

/** TVM puts the reason before or after a dump, so the middle goes. */
function bothEnds(text: string): string {
  const lines = withoutBlankEnds(text);
  const excess = lines.length - LINES;
  if (excess > 1) lines.splice(LINES / 2, excess, `… ${wording.count(excess, "line")} left out …`);
  return fence(lines.map((line) => (line.length > WIDTH ? `${line.slice(0, WIDTH - 1)}…` : line)).join("\n"), "text");
}

function code(text: string): string {
  const ticks = backticks(text, 1);
  const padding = text.includes("`") ? " " : "";
  return `${ticks}${padding}${text.replace(HOME, "~").trim().replace(/\s+/g, " ") || " "}${padding}${ticks}`;
}

function plain(text: string): string {
  return text
    .replace(HOME, "~")
    .replace(/\s+/g, " ")
    .replace(/[\\`*_[\]<>&#@$~]/g, "\\$&");
}

function prose(text: string): string {
  return wording
    .codeSpans(text.trim())
    .map(([part, isCode]) => (isCode ? code(part) : plain(part)))
    .join("");
}
