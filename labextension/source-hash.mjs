// Tells whether prebuilt/ was built from these sources. Comparing bundles cannot: module ids differ between checkouts.
import { createHash } from "node:crypto";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";

const RECORD = "prebuilt/source-hash.txt";
const inFolder = (folder) => readdirSync(folder, { recursive: true }).map((name) => `${folder}/${name}`);
const sources = ["package.json", "package-lock.json", "tsconfig.json", ...inFolder("src"), ...inFolder("style")];

const hash = createHash("sha256");
for (const path of sources.filter((path) => statSync(path).isFile()).sort()) {
  hash.update(`${path}\0${readFileSync(path, "utf8")}\0`);
}
const digest = `${hash.digest("hex")}\n`;

if (process.argv[2] === "write") {
  writeFileSync(RECORD, digest);
} else if (readFileSync(RECORD, "utf8") !== digest) {
  console.error("prebuilt/ is older than its sources. Run `npm run build` and commit the result.");
  process.exit(1);
}
