/** Everything known about one frame. */

import { upstreamUrl } from "../model/places";
import { tvmVersion } from "../model/report";
import type { Call } from "../model/stack";
import { digits, LANGUAGES, layerTitle } from "../model/wording";
import { placeLink } from "./actions";
import { codeView } from "./code";
import { all, element, icon, labelled, prose, titled } from "./dom";
import type { Context } from "./frontend";

export function frameDetails({ frame, number, hints }: Call, layer: string, total: number, context: Context): Node {
  const version = tvmVersion(context.report);
  const url = upstreamUrl(frame, version);
  const link = { href: url, target: "_blank", rel: "noopener noreferrer", title: `This line in TVM ${version}` };
  const inlineHints = hints.map((hint) => element("div.inline-hint", icon("hint"), element("span", prose(hint.title))));
  const source = frame.source && codeView(frame.source, "Source");
  const failingLine = [...(source?.querySelectorAll(".tvm-marked") ?? [])].at(-1);
  failingLine?.after(...inlineHints);
  return all([
    element(
      "header.details-head",
      element("div.details-title", frame.function),
      element(
        "div.meta",
        placeLink(frame, context),
        url && element("a.link", link, "GitHub", icon("external")),
        element(
          "span.aside",
          `${layerTitle(layer)} · ${LANGUAGES[frame.language]} · frame ${digits(number)} of ${digits(total)}`,
        ),
      ),
    ),
    source,
    !failingLine && all(inlineHints),
    frame.signature && titled("Signature", element("div.signature", frame.signature)),
    frame.library && titled("Library", element("div.signature", frame.library)),
    Boolean(frame.locals?.length) && titled("Locals", labelled(frame.locals ?? [])),
    !source && element("div.empty", "The report has no source for this frame."),
  ]);
}
