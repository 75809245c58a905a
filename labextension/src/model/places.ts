/** Where a frame is: on screen, and in TVM's repository. tvm_nbdebug/render/places.py is its twin. */

import type { Failure, Frame } from "./report";

/** Where a path stops being about one machine, the most telling sign first. The last match in a path counts. */
const ROOTS = [
  /^.*\/((?:src|include)\/.*\.(?:cc|h|cu|mm))$/,
  /^.*\/(?:site|dist)-packages\/(?:[^/]*\.egg\/)?(.*)/,
  /^.*\/python\/(tvm(?:_ffi)?\/.*)/,
  /^.*\/lib\/(python3[.\d]*\/.*)/,
];
/** The versions that Apache has tags for. A fork numbers its own. */
const RELEASE = /^0\.(?:[6-9]|[1-9]\d)\.[01](?:\.post\d+)?$/;
const IN_REPOSITORY = /^(?:tvm|src|include\/tvm)(?:\/\w[\w-]*)+\.(?:py|cc|h|cu|mm)$/;
/** Code that TVM's tree only embeds. */
const OTHER_REPOSITORY = /tvm[-_]ffi|include\/tvm\/ffi\/|3rdparty\/(?!tvm\/)/;

/** A path from its package's root, such as "tvm/topi/mali/conv2d.py". */
function shortPath(file: string): string {
  const path = file.replaceAll("\\", "/");
  const inner = ROOTS.map((root) => root.exec(path)?.[1]).find(Boolean);
  return inner ? normalized(inner) : file;
}

/** A C++ header is named as it was included: "op/tensor/../op_common.h". */
function normalized(path: string): string {
  const parts: string[] = [];
  for (const part of path.split("/")) {
    if (part === ".." && (parts.at(-1) ?? "..") !== "..") parts.pop();
    else if (part && part !== ".") parts.push(part);
  }
  return parts.join("/");
}

/** Where the C++ check that failed is, such as "src/relay/op/nn/pooling.cc:105". */
export function checkPlace(error: Failure | null): string | null {
  return error?.raised_at?.replace(/^.*(?=:)/, shortPath) ?? null;
}

/** Such as "Cell [3], line 9" or "tvm/topi/mali/conv2d.py:149". Failing those, the library or nothing. */
export function location({ cell, file, line, library }: Frame): string {
  if (cell !== null) return `Cell [${cell}]` + (line ? `, line ${line}` : "");
  if (file) return shortPath(file) + (line ? `:${line}` : "");
  return library?.split(/[/\\]/).at(-1) ?? "";
}

/** The line that the frame was running, when its source is known. */
export function sourceLine({ source, line }: Frame): string {
  return source && line !== null ? (source.text.split("\n")[line - source.first_line] ?? "").trim() : "";
}

/** The frame's line on GitHub. Only a release has a tag whose lines are sure to be the same. */
export function upstreamUrl({ file, line, layer }: Frame, version: string): string | null {
  if (!file || layer === "user" || !RELEASE.test(version)) return null;
  const path = shortPath(file);
  if (!IN_REPOSITORY.test(path) || OTHER_REPOSITORY.test(file)) return null;
  const folder = path.startsWith("tvm/") ? "python/" : "";
  return `https://github.com/apache/tvm/blob/v${version}/${folder}${path}` + (line ? `#L${line}` : "");
}

/** Its place, and then its line. */
export function placedLine(frame: Frame): string {
  return `${location(frame)}  ${sourceLine(frame)}`.trim();
}
