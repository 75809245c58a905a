/** Runs a magic with no cell, and puts the report that it shows in the place of the old one, which is then saved. */

import type { IRenderMime } from "@jupyterlab/rendermime";

import { MIME_TYPE } from "../model/report";
import { withoutColours } from "../model/wording";
import type { Progress } from "../view/frontend";
import { type Home, reportIdOf, reportsIn } from "./cells";

type Bundle = IRenderMime.IMimeModel["data"];

export async function update(home: Home, magic: string, onProgress: (progress: Progress) => void): Promise<void> {
  const kernel = home.panel.sessionContext.session?.kernel;
  if (!kernel) throw new Error("Start a kernel and run the cell again first.");
  onProgress({ text: "Waiting for the kernel…", stop: null });
  // A silent request takes no execution count and stays out of the history. Its failure must not cancel queued cells.
  const future = kernel.requestExecute({
    code: magic,
    silent: true,
    store_history: false,
    allow_stdin: false,
    stop_on_error: false,
  });
  const stop = () => void kernel.interrupt();
  const shown: Bundle[] = [];
  future.onIOPub = ({ content }) => {
    const {
      data,
      text,
      execution_state: state,
    } = content as { data?: Bundle; text?: string; execution_state?: string };
    if (data && MIME_TYPE in data) shown.push(data);
    if (state === "busy") onProgress({ text: "", stop });
    const line = withoutColours(text ?? "")
      .split(/[\r\n]/)
      .findLast((part) => part.trim());
    if (line) onProgress({ text: line.trim(), stop });
  };
  const { content: reply } = await future.done.catch(() => {
    throw new Error("The kernel stopped. Run the cell again first.");
  });

  const data = shown.at(-1);
  if (data)
    reportsIn(home)
      .findLast((output) => reportIdOf(output) === home.reportId)
      ?.setData({ data });
  if (reply.status === "ok") return;
  if (reply.status !== "error") throw new Error("The kernel dropped the request, because a cell before it failed.");
  throw new Error(reasonFor(reply.ename, reply.evalue));
}

function reasonFor(name: string, message: string): string {
  if (name === "KeyboardInterrupt") return "Stopped.";
  if (name !== "UsageError") return `${name}: ${message}`;
  if (message.startsWith("Line magic")) return "This kernel did not make the report. Run the cell again first.";
  return `${message.charAt(0).toUpperCase()}${message.slice(1).replace(/\.?$/, ".")}`;
}
