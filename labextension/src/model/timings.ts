/** What Profile measured, as words and a table. tvm_nbdebug/render/timings.py is its twin. */

import type { KernelTime, Profile } from "./report";

const BAR = 12;
const OPERATORS = 3;

function rounded(value: number): string {
  return value >= 9.95 ? String(Math.round(value)) : (Math.round(10 * value) / 10).toFixed(1);
}

/** Two or three digits, such as "158 ms" or "2.2 ms". */
export function timeText(seconds: number): string {
  const [scale, unit] = seconds >= 1 ? [1, "s"] : seconds >= 1e-3 ? [1e3, "ms"] : [1e6, "µs"];
  return `${rounded(seconds * scale)} ${unit}`;
}

export function times(ratio: number): string {
  return `${rounded(ratio)} times`;
}

export function percent(share: number): string {
  return share < 0.01 ? "<1%" : `${Math.round(100 * share)}%`;
}

/** Such as "158 ms a run" and ", 73 times ONNX Runtime's 2.2 ms". */
export function headlineParts({ seconds, reference, reference_seconds: theirs }: Profile): [string, string] {
  const beside = theirs ? `, ${times(seconds / theirs)} ${reference ?? ""}'s ${timeText(theirs)}` : "";
  return [`${timeText(seconds)} a run`, beside];
}

/** Of the time in all kernels. */
export function share(kernel: KernelTime, { kernels }: Profile): number {
  return kernel.seconds / (kernels.reduce((sum, other) => sum + other.seconds, 0) || 1);
}

export function operatorsText({ operators }: KernelTime, limit = OPERATORS): string {
  const more = operators.length - limit;
  return operators.slice(0, limit).join(", ") + (more > 0 ? ` and ${more} more` : "");
}

/** Such as "2.1 GFLOP/s", or nothing where the operations are not known. */
export function rate({ operations, seconds }: KernelTime): string {
  return operations && seconds ? `${rounded(operations / seconds / 1e9)} GFLOP/s` : "";
}

/** A header and the slowest kernels. A column that is empty is left out. */
export function rows(profile: Profile, limit: number): string[][] {
  const header = ["Kernel", "Operators", "Time", "Share", "", "Calls", "Rate", profile.reference ?? "", "Why"];
  const body = profile.kernels.slice(0, limit).map((kernel) => {
    const [part, theirs] = [share(kernel, profile), kernel.reference_seconds];
    const figures = [
      timeText(kernel.seconds),
      percent(part),
      "█".repeat(Math.max(0, Math.min(BAR, Math.round(BAR * part)))),
    ];
    const last = [rate(kernel), theirs === null ? "" : timeText(theirs), kernel.reasons.join(", ")];
    return [shortName(kernel), operatorsText(kernel), ...figures, String(kernel.calls), ...last];
  });
  const filled = header.map((_, index) => body.some((row) => row[index]));
  return [header, ...body].map((row) => row.filter((_, index) => filled[index]));
}

export function shortName({ name }: KernelTime): string {
  return name.replace(/^(tvmgen_default_)?(vm_mod_)?/, "");
}
