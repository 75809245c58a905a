/** The buttons that a report gets. tvm_nbdebug/render/actions.py is its twin. */

import { failed, isWrong, type Report } from "./report";
import { isVerified } from "./wording";

export interface Action {
  /** Its subcommand of `%tvmdebug`. */
  command: "investigate" | "verify" | "reduce" | "profile";
  label: string;
  tooltip: string;
}

const action = (command: Action["command"], label: string, tooltip: string): Action => ({ command, label, tooltip });

const INVESTIGATE = action("investigate", "Investigate", "Find the cause and a fix by experiment");
const FIND_DIFFERENCE = action(
  "investigate",
  "Find the difference",
  "Find the first operator whose numbers differ, and why",
);
const VERIFY = action("verify", "Verify", "Try each fix, leaving your variables and files as they are");
const REDUCE = action("reduce", "Reduce", "Shrink the model to a short script that fails the same way");
const PROFILE = action("profile", "Profile", "Time each kernel, and find a faster build");
/** The hints of a note that say a build is slow. */
const SLOW = ["unscheduled-kernels", "untuned-workloads"];

/** Investigate, where it is offered, is first and is the main action. The id gets run, so it must be well-formed. */
export function offered(report: Report): Action[] {
  if (!/^[0-9a-f]{8}$/.test(report.id)) return [];
  if (!failed(report))
    return report.origin === "live" && report.hints.some(({ id }) => SLOW.includes(id)) ? [PROFILE] : [];
  if (!report.replayable || !isWrong(report)) return [];
  const fixes = report.hints.flatMap((hint) => hint.fix ?? []);
  const hasFaults = Boolean(report.comparison?.faults?.length);
  const notCompared = report.comparison?.verdict === "unchecked" && !hasFaults;
  const hasModel =
    Boolean(report.operator ?? report.ir ?? report.target) || report.passes.length > 0 || report.origin === "crash";
  return [
    fixes.some(isVerified) ? [] : [notCompared ? FIND_DIFFERENCE : INVESTIGATE],
    fixes.length ? [VERIFY] : [],
    hasModel && !notCompared && !hasFaults ? [REDUCE] : [],
  ].flat();
}
