/** A report for other people. tvm_nbdebug/render/sharing.py is its twin. */

import { isObject } from "./decode";
import type { Report } from "./report";

const WORD = String.raw`\p{L}\p{N}_`;
/** A path starts a word, or follows a compiler flag, a colour code or a spelled-out newline. */
const PATH_START = String.raw`(?:(?<![${WORD}.~\-])|(?<=-[IL]|\dm|\\n))`;
const NAME = String.raw`[${WORD}.@\-]+`;
const SPACED_NAME = String.raw`(?:[${WORD}.@ \-]{1,64}(?=[\\/])|${NAME})`;
const HOMES = [
  String.raw`(?:/mnt|/cygdrive)?/[a-z]/Users/${SPACED_NAME}`,
  String.raw`[A-Za-z]:[\\/]+[Uu]sers[\\/]+${SPACED_NAME}`,
  String.raw`/(?:home\d*|Users)/${NAME}`,
  String.raw`(?:/${NAME}){1,3}/(?:home\d*|[Uu]sers)/${NAME}(?=/)`,
  String.raw`\\\\wsl[\w.$]*\\+${NAME}\\+home\\+${NAME}`,
  String.raw`/root(?![\w.\-])`,
];
const HOME = new RegExp(`${PATH_START}(?:${HOMES.join("|")})`, "gu");
/** A name such as HF_TOKEN, then what assigns to it, as a variable, a keyword or a key. `token_ids` is a model's input. */
const SECRET = new RegExp(
  String.raw`((?:token|secret|passw(?:or)?d|passphrase|credentials?|authorization|(?:api|access|private|auth)[_-]?key)` +
    String.raw`(?:_(?!ids?\b|type)\w{1,40}|\d{1,3})?(?:["']\]?)?(?:: ?str)? ?[=:] {0,40}\(?[rbf]?)` +
    String.raw`("""|'''|"|')(?:\\.|(?!\2)[^\\\n])+`,
  "gi",
);
const URL_LOGIN = /(?<=:\/\/)[^\s/@]{1,200}@/g;

/** A copy in which home folders are `~`, and a string assigned to a name like TOKEN is "…". */
export function shareable(report: Report): Report {
  return scrubbed(report) as Report;
}

function scrubbed(value: unknown): unknown {
  if (typeof value === "string") return value.replace(HOME, "~").replace(SECRET, "$1$2…").replace(URL_LOGIN, "…@");
  if (Array.isArray(value)) return value.map(scrubbed);
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, scrubbed(item)]));
}
