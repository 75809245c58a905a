"use strict";(self.rspackChunktvm_nbdebug=self.rspackChunktvm_nbdebug||[]).push([[266],{930(t,e,r){var a=r(601),o=r.n(a),n=r(314),i=(r.n(n))()(o());i.push([t.id,`/* The layer strip, and the tree with its details that frames and passes share. */

.tvm-strip {
  display: flex;
  flex-wrap: wrap;
  row-gap: 3px;
  padding: 10px 22px 0 16px;
}

.tvm-step {
  flex: 1 1 auto;
  justify-content: center;
  max-width: 260px;
  height: 28px;
  margin-right: -6px;
  padding: 0 16px 0 18px;
  background: color-mix(in srgb, var(--tvm-layer) 18%, var(--tvm-paper));
  font-size: 12px;
  white-space: nowrap;
  clip-path: polygon(0 0, calc(100% - 9px) 0, 100% 50%, calc(100% - 9px) 100%, 0 100%, 9px 50%);
}

.tvm-step:first-child {
  border-radius: 5px 0 0 5px;
  clip-path: polygon(0 0, calc(100% - 9px) 0, 100% 50%, calc(100% - 9px) 100%, 0 100%);
}

.tvm-step:hover {
  background: color-mix(in srgb, var(--tvm-layer) 32%, var(--tvm-paper));
}

.tvm-step.tvm-failing {
  background: color-mix(in srgb, var(--jp-error-color1) 88%, black);
  color: white;
  font-weight: 600;
}

.tvm-step .tvm-count {
  padding: 0;
  background: none;
  color: inherit;
  opacity: 0.75;
}

.tvm-filters {
  padding: 8px 16px;
}

.tvm-search {
  flex: 0 1 240px;
  min-width: 100px;
}

.tvm-check {
  display: inline-flex;
  gap: 2px;
  align-items: center;
  font-size: 12px;
}

.tvm-tally {
  margin-left: auto;
  color: var(--tvm-dim);
  font-size: 12px;
}

.tvm-browser {
  display: grid;
  grid-template-columns: minmax(300px, 42%) minmax(0, 1fr);
  height: clamp(240px, var(--tvm-rows) * var(--tvm-row), var(--tvm-pane-height));
  border-top: 1px solid var(--tvm-rule);
}

.tvm-tree {
  overflow: hidden auto;
  border-right: 1px solid var(--tvm-rule);
  overflow-anchor: none;
}

.tvm-row {
  display: flex;
  gap: 6px;
  align-items: center;
  height: var(--tvm-row);
  padding: 0 10px 0 calc(8px + var(--tvm-level) * 12px);
  font-size: 12px;
  white-space: nowrap;
  cursor: pointer;
  user-select: none;
}

.tvm-row:hover {
  background: var(--tvm-hover);
}

.tvm-row[aria-selected="true"] {
  background: color-mix(in srgb, var(--jp-brand-color1) 14%, transparent);
  box-shadow: inset 2px 0 var(--jp-brand-color1);
}

.tvm-twisty,
.tvm-mark {
  display: flex;
  flex: none;
  width: 14px;
}

.tvm-swatch {
  flex: none;
  width: 9px;
  height: 9px;
  border-radius: 3px;
  background: var(--tvm-layer);
}

.tvm-run .tvm-title {
  font-weight: 600;
}

.tvm-name,
.tvm-row .tvm-aside {
  overflow: hidden;
  text-overflow: ellipsis;
}

.tvm-name {
  font: var(--tvm-mono);
}

.tvm-aside {
  margin-left: auto;
  color: var(--tvm-dim);
  font-size: 11px;
}

.tvm-row .tvm-aside {
  flex: 1 1 0;
  text-align: right;
}

.tvm-preview {
  font-family: var(--jp-code-font-family);
}

[aria-expanded="true"] > .tvm-preview {
  visibility: hidden;
}

.tvm-language {
  flex: none;
  width: 22px;
  color: var(--tvm-dim);
  font: 10px var(--jp-code-font-family);
}

.tvm-fold,
.tvm-plumbing,
.tvm-plumbing .tvm-title {
  color: var(--tvm-dim);
  font-weight: normal;
}

.tvm-row.tvm-failing :is(.tvm-title, .tvm-name),
.tvm-mark .tvm-icon-failure {
  color: var(--tvm-red);
}

.tvm-mark .tvm-icon-hint {
  color: var(--tvm-amber);
}

.tvm-pass .tvm-aside {
  flex: 1 0 auto;
}

.tvm-change {
  font: 11px var(--jp-code-font-family);
  white-space: nowrap;
}

.tvm-change ins {
  color: var(--tvm-green);
  text-decoration: none;
}

.tvm-change del {
  color: var(--tvm-red);
  text-decoration: none;
}

.tvm-duration {
  flex: none;
  min-width: 46px;
  color: var(--tvm-dim);
  font-size: 11px;
  font-variant-numeric: tabular-nums;
  text-align: right;
}

.tvm-meter {
  display: flex;
  flex: none;
  width: 52px;
  height: 6px;
  border-radius: 3px;
  background: var(--tvm-hover);
}

.tvm-meter > span {
  min-width: 1px;
  border-radius: 3px;
  background: var(--jp-brand-color1);
}

.tvm-failing .tvm-meter > span {
  background: var(--jp-error-color1);
}

.tvm-details {
  display: flex;
  flex-direction: column;
  overflow: auto;
}

.tvm-details > .tvm-code {
  flex: 1 1 auto;
  min-height: 150px;
  max-height: none;
}

.tvm-details-head {
  padding: 8px 16px;
  border-bottom: 1px solid var(--tvm-rule);
  background: var(--tvm-wash);
}

.tvm-details-title {
  font: 600 var(--jp-code-font-size) / 1.5 var(--jp-code-font-family);
}

.tvm-meta {
  display: flex;
  flex-wrap: wrap;
  gap: 0 10px;
  align-items: center;
  color: var(--tvm-dim);
  font-size: 12px;
}

.tvm-code + .tvm-titled {
  overflow: auto;
  flex: none;
  max-height: 40%;
  border-top: 1px solid var(--tvm-rule);
}

.tvm-signature {
  padding: 0 16px 6px;
  font: var(--tvm-mono);
}

.tvm-empty {
  margin: auto;
  padding: 16px;
  color: var(--tvm-dim);
  font-size: 12px;
  text-align: center;
}

@container (width < 720px) {
  .tvm-browser {
    display: block;
    height: auto;
  }

  .tvm-tree {
    max-height: 216px;
    border-right: 0;
    border-bottom: 1px solid var(--tvm-rule);
  }

  .tvm-details {
    max-height: var(--tvm-pane-height);
  }

  .tvm-details > .tvm-code {
    flex: none;
    min-height: 0;
    max-height: 240px;
  }
}
`,""]),r.d(e,{},{A:i})},671(t,e,r){var a=r(601),o=r.n(a),n=r(314),i=(r.n(n))()(o());i.push([t.id,`.tvm-code {
  position: relative;
  overflow: auto;
  max-height: calc(var(--tvm-pane-height) + 60px);
  padding: 6px 0;
  font: var(--tvm-mono);
  white-space: pre-wrap;
}

.tvm-script,
.tvm-edits > .tvm-code {
  margin-top: 6px;
  padding: 8px 12px;
  border: 1px solid var(--tvm-rule);
  border-radius: 6px;
  background: var(--tvm-paper);
  white-space: pre;
}

.tvm-edits > .tvm-code {
  padding: 0;
  white-space: pre-wrap;
}

.tvm-edits .tvm-line::before {
  content: var(--tvm-sign, "");
  position: absolute;
}

.tvm-edits .tvm-gap {
  background: none;
  font: 11px / 22px var(--jp-ui-font-family);
}

.tvm-found {
  box-shadow: inset 3px 0 var(--jp-brand-color1);
}

.tvm-line {
  display: flex;
  min-height: 1.55em;
  padding: 0 12px 0 6px;
}

.tvm-number {
  flex: none;
  width: calc(var(--tvm-digits) * 1ch + 10px);
  color: var(--tvm-dim);
  text-align: right;
  opacity: 0.8;
  user-select: none;
}

/* A wrapped line hangs under its own start. */
.tvm-text {
  min-width: 0;
  padding-left: calc(16px + var(--tvm-indent));
  text-indent: calc(-1 * var(--tvm-indent));
}

.tvm-marked {
  background: color-mix(in srgb, var(--jp-error-color1) 13%, transparent);
  box-shadow: inset 3px 0 var(--tvm-red);
}

.tvm-marked .tvm-number {
  color: var(--tvm-red);
  font-weight: 600;
  opacity: 1;
}

.tvm-added {
  --tvm-change: var(--jp-success-color1);
  --tvm-sign: "+";
}

.tvm-removed {
  --tvm-change: var(--jp-error-color1);
  --tvm-sign: "−";
}

.tvm-added,
.tvm-removed {
  background: color-mix(in srgb, var(--tvm-change) 12%, transparent);
}

.tvm-number + .tvm-number::after {
  content: var(--tvm-sign, "");
  position: absolute;
  margin-left: 4px;
}

.tvm-gap,
.tvm-more {
  background: color-mix(in srgb, var(--jp-brand-color1) 8%, transparent);
  color: var(--tvm-dim);
}

.tvm-more {
  justify-content: center;
  width: 100%;
  padding: 3px;
  color: var(--tvm-blue);
}

.tvm-folded-text {
  margin: 0 3px;
  padding: 0 6px;
  border-radius: 8px;
  background: var(--tvm-hover);
  color: var(--tvm-blue);
  font: 11px / 16px var(--jp-ui-font-family);
  text-indent: 0;
}

.tvm-inline-hint {
  display: flex;
  flex: none;
  gap: 6px;
  align-items: center;
  padding: 4px 12px 4px 14px;
  background: color-mix(in srgb, var(--jp-warn-color1) 12%, transparent);
  box-shadow: inset 3px 0 var(--jp-warn-color1);
  font: 12px / 1.5 var(--jp-ui-font-family);
}

.tvm-inline-hint .tvm-icon {
  color: var(--tvm-amber);
}

.tvm-code [data-token="changed"] {
  border-radius: 2px;
  background: color-mix(in srgb, var(--tvm-change) 24%, transparent);
}

/* Pygments classes, in the colours of the notebook's own editor. */

.tvm-code [data-token^="k"],
.tvm-code [data-token="ow"] {
  color: var(--jp-mirror-editor-keyword-color);
}

.tvm-code [data-token^="s"] {
  color: var(--jp-mirror-editor-string-color);
}

.tvm-code [data-token^="m"] {
  color: var(--jp-mirror-editor-number-color);
}

.tvm-code [data-token="c"],
.tvm-code [data-token="c1"],
.tvm-code [data-token="cm"] {
  color: var(--tvm-dim);
}

.tvm-code [data-token="nf"],
.tvm-code [data-token="nc"],
.tvm-code [data-token="fm"] {
  color: var(--jp-mirror-editor-def-color);
}

.tvm-code [data-token="nb"],
.tvm-code [data-token="bp"] {
  color: var(--jp-mirror-editor-builtin-color);
}

.tvm-code [data-token="nv"] {
  color: var(--jp-mirror-editor-variable-2-color);
}

.tvm-code [data-token="nd"],
.tvm-code [data-token^="cp"] {
  color: var(--jp-mirror-editor-meta-color);
}
`,""]),r.d(e,{},{A:i})},426(t,e,r){var a=r(601),o=r.n(a),n=r(314),i=(r.n(n))()(o());i.push([t.id,`:where(.tvm-nbdebug-explorer) button {
  display: inline-flex;
  gap: 6px;
  align-items: center;
  padding: 0;
  border: 0;
  border-radius: 0;
  background: none;
  color: inherit;
  font: inherit;
  text-align: left;
  cursor: pointer;
}

.tvm-icon {
  flex: none;
  width: 14px;
  height: 14px;
  fill: none;
  stroke: currentcolor;
  stroke-width: 1.5;
  stroke-linecap: round;
  stroke-linejoin: round;
}

.tvm-icon-chevron {
  color: var(--tvm-dim);
}

[aria-expanded="true"] > .tvm-icon-chevron,
[aria-expanded="true"] > .tvm-twisty > .tvm-icon-chevron {
  rotate: 90deg;
}

.tvm-bar,
.tvm-actions,
.tvm-tags,
.tvm-filters {
  display: flex;
  flex-wrap: wrap;
  gap: 6px;
  align-items: center;
}

.tvm-actions,
.tvm-tags {
  margin-left: auto;
}

.tvm-toggle {
  min-width: 0;
  max-width: 100%;
  min-height: 26px;
}

.tvm-button,
.tvm-search,
.tvm-menu {
  height: 26px;
  padding: 0 8px;
  border: 1px solid var(--tvm-rule);
  border-radius: 6px;
  background: var(--tvm-paper);
  color: inherit;
  font: inherit;
  font-size: 12px;
  white-space: nowrap;
}

.tvm-button:hover {
  background: var(--tvm-hover);
}

.tvm-primary {
  border-color: transparent;
  background: color-mix(in srgb, var(--jp-brand-color1) 90%, black);
  color: white;
  font-weight: 600;
}

.tvm-primary:hover {
  background: color-mix(in srgb, var(--jp-brand-color1) 75%, black);
}

.tvm-button[aria-disabled="true"] {
  opacity: 0.5;
  cursor: default;
}

.tvm-nbdebug-explorer .tvm-primary:focus-visible {
  outline-offset: 1px;
}

.tvm-nbdebug-explorer .tvm-link {
  display: inline-flex;
  gap: 3px;
  align-items: center;
  color: var(--tvm-blue);
  white-space: nowrap;
}

.tvm-nbdebug-explorer .tvm-link:hover {
  text-decoration: underline;
}

.tvm-action {
  position: relative;
  display: inline-flex;
}

.tvm-feedback:not(:empty) {
  position: absolute;
  top: calc(100% + 4px);
  right: 0;
  z-index: 2;
  width: max-content;
  max-width: 200px;
  padding: 3px 8px;
  border-radius: 5px;
  background: var(--jp-inverse-layout-color1);
  color: var(--jp-layout-color0);
  font: 12px / 1.4 var(--jp-ui-font-family);
  white-space: normal;
  pointer-events: none;
}

.tvm-link + .tvm-feedback:not(:empty) {
  right: auto;
  left: 0;
}

.tvm-tag,
.tvm-count {
  flex: none;
  padding: 0 7px;
  border-radius: 9px;
  background: color-mix(in srgb, currentcolor 11%, transparent);
  color: var(--tvm-dim);
  font-size: 11px;
  font-weight: normal;
  line-height: 18px;
  white-space: nowrap;
}

.tvm-count {
  padding: 0 5px;
  line-height: 16px;
}

.tvm-tag.tvm-runs,
.tvm-tag.tvm-matches {
  color: var(--tvm-green);
}

.tvm-tag.tvm-warning {
  color: var(--tvm-amber);
}

.tvm-tag.tvm-failed {
  color: var(--tvm-red);
}

.tvm-tabs {
  display: flex;
  flex-wrap: wrap;
  padding: 0 6px;
  box-shadow: inset 0 -1px var(--tvm-rule);
}

.tvm-tab {
  padding: 8px 10px;
  color: var(--tvm-dim);
  white-space: nowrap;
}

.tvm-tab:hover,
.tvm-tab[aria-selected="true"] {
  color: var(--tvm-ink);
}

.tvm-tab[aria-selected="true"] {
  box-shadow: inset 0 -2px var(--jp-brand-color1);
}

.tvm-caption {
  padding: 8px 16px 4px;
  color: var(--tvm-dim);
  font-size: 12px;
}

.tvm-nbdebug-explorer .tvm-labelled {
  display: grid;
  grid-template-columns: fit-content(45%) minmax(0, 1fr);
  gap: 2px 16px;
  margin: 0;
  padding: 0 16px 8px;
  font: var(--tvm-mono);
}

/* JupyterLab floats these and gives them widths inside an output. */
.tvm-nbdebug-explorer .tvm-labelled > :is(dt, dd) {
  float: none;
  width: auto;
  margin: 0;
  font-weight: normal;
  white-space: pre-wrap;
}

.tvm-labelled > dt {
  color: var(--tvm-dim);
}

.tvm-environment {
  display: grid;
  grid-template-columns: repeat(auto-fit, minmax(min(320px, 100%), 1fr));
  overflow: auto;
  max-height: var(--tvm-pane-height);
}
`,""]),r.d(e,{},{A:i})},978(t,e,r){var a=r(601),o=r.n(a),n=r(314),i=(r.n(n))()(o());i.push([t.id,`/* A search's progress and trials, and the chart of error by operator. */

.tvm-progress {
  display: flex;
  gap: 8px;
  align-items: center;
  min-height: 34px;
  padding: 4px 4px 4px 10px;
  border-radius: 6px;
  background: color-mix(in srgb, var(--jp-brand-color1) 10%, transparent);
  font-size: 12px;
  font-variant-numeric: tabular-nums;
}

.tvm-fix + .tvm-progress {
  margin-top: 6px;
}

.tvm-progress:empty {
  display: none;
}

.tvm-progress .tvm-button {
  margin-left: auto;
}

.tvm-spinner {
  flex: none;
  width: 13px;
  height: 13px;
  border: 2px solid var(--tvm-rule);
  border-top-color: var(--jp-brand-color1);
  border-radius: 50%;
}

@media (prefers-reduced-motion: no-preference) {
  .tvm-spinner {
    animation: tvm-spin 1s linear infinite;
  }
}

@keyframes tvm-spin {
  to {
    rotate: 1turn;
  }
}

.tvm-titled-table {
  min-width: 0;
  margin: 6px 0;
}

.tvm-of-finding > .tvm-explanation {
  flex-basis: 100%;
}

.tvm-of-finding > .tvm-titled-table {
  margin: 0;
}

.tvm-titled-table .tvm-table {
  max-height: 220px;
}

.tvm-table code {
  padding: 0;
  background: none;
  font: inherit;
}

tr:is(.tvm-works, .tvm-agrees) td:last-child {
  color: var(--tvm-green);
  font-weight: 600;
}

tr:is(.tvm-invalid, .tvm-timed-out) {
  color: var(--tvm-dim);
}

span.tvm-differs {
  color: var(--tvm-red);
}

.tvm-chart {
  padding: 14px 20px 14px 58px;
  cursor: pointer;
}

.tvm-chart .tvm-plot {
  display: block;
  overflow: visible;
  width: 100%;
  height: 150px;
}

.tvm-grid {
  stroke: var(--tvm-rule);
}

.tvm-tick {
  fill: var(--tvm-dim);
  font-size: 11px;
  text-anchor: end;
  dominant-baseline: middle;
}

.tvm-point {
  fill: var(--jp-brand-color1);
}

.tvm-point.tvm-differs {
  fill: var(--tvm-red);
}

.tvm-point.tvm-unchecked {
  fill: var(--tvm-paper);
  stroke: var(--tvm-dim);
}

.tvm-point-name {
  fill: var(--tvm-ink);
  font-size: 11px;
  paint-order: stroke;
  stroke: var(--tvm-paper);
  stroke-width: 4px;
}

.tvm-point-names {
  display: flex;
  margin-top: 10px;
  color: var(--tvm-dim);
  font-size: 11px;
}

.tvm-point-names span {
  flex: 1 1 0;
  overflow: hidden;
  padding: 0 2px;
  text-align: center;
  text-overflow: ellipsis;
  white-space: nowrap;
}

.tvm-ring {
  fill: none;
  stroke: var(--tvm-ink);
  stroke-width: 1.5;
}

.tvm-numbers {
  display: flex;
  flex-wrap: wrap;
  gap: 0 28px;
  align-items: start;
  padding: 0 16px 6px;
}

.tvm-gap-facts {
  flex: 1 1 320px;
  min-width: 0;
  min-height: 78px;
  margin: 6px 0;
}
`,""]),r.d(e,{},{A:i})},646(t,e,r){var a=r(601),o=r.n(a),n=r(314),i=r.n(n),m=r(353),v=r(426),p=r(78),l=r(978),d=r(784),c=r(930),s=r(671),x=r(620),g=i()(o());g.i(m.A),g.i(v.A),g.i(p.A),g.i(l.A),g.i(d.A),g.i(c.A),g.i(s.A),g.i(x.A),g.push([t.id,`
`,""]),r.d(e,{},{A:g})},784(t,e,r){var a=r(601),o=r.n(a),n=r(314),i=(r.n(n))()(o());i.push([t.id,`/* A profile, and its chart of time by kernel. */

.tvm-failure.tvm-profile {
  border-top-color: var(--jp-brand-color1);
}

.tvm-profile .tvm-headline b {
  color: inherit;
}

.tvm-kernels {
  overflow: auto;
  max-height: 208px;
  padding: 6px 0;
  border-bottom: 1px solid var(--tvm-rule);
}

.tvm-kernel {
  display: grid;
  grid-template-columns: minmax(0, 3fr) minmax(40px, 3fr) 36px 56px minmax(0, 2fr);
  gap: 10px;
  align-items: center;
  height: 24px;
  padding: 0 16px;
  font-size: 12px;
  cursor: pointer;
}

.tvm-kernel > span {
  overflow: hidden;
  text-overflow: ellipsis;
  white-space: nowrap;
}

.tvm-kernel:hover {
  background: var(--tvm-hover);
}

.tvm-kernel[aria-selected="true"] {
  background: color-mix(in srgb, var(--jp-brand-color1) 14%, transparent);
}

.tvm-track > span {
  display: block;
  min-width: 1px;
  height: 12px;
  border-radius: 0 2px 2px 0;
  background: var(--jp-brand-color1);
}

.tvm-figure {
  font-variant-numeric: tabular-nums;
  text-align: right;
}
`,""]),r.d(e,{},{A:i})},620(t,e,r){var a=r(601),o=r.n(a),n=r(314),i=(r.n(n))()(o());i.push([t.id,`.tvm-operator {
  display: flex;
  flex-wrap: wrap;
}

.tvm-drawing {
  flex: 3 1 420px;
  overflow: auto;
  max-height: 560px;
  padding: 8px;
  background: var(--tvm-wash);
}

.tvm-properties {
  flex: 2 1 260px;
}

.tvm-properties:empty {
  display: none;
}

.tvm-drawing .tvm-graph {
  display: block;
  max-width: none;
  margin: auto;
  font: 12px var(--jp-code-font-family);
  text-anchor: middle;
}

.tvm-edge {
  fill: none;
  stroke: var(--tvm-dim);
  stroke-width: 1.2;
}

.tvm-node {
  --tvm-accent: var(--tvm-dim);
}

.tvm-node rect {
  fill: var(--tvm-paper);
  stroke: var(--tvm-accent);
}

.tvm-node.tvm-failing {
  --tvm-accent: var(--tvm-red);
}

.tvm-node.tvm-origin {
  --tvm-accent: var(--tvm-amber);
}

.tvm-node:is(.tvm-failing, .tvm-origin) rect {
  fill: color-mix(in srgb, var(--tvm-accent) 10%, var(--tvm-paper));
  stroke-width: 1.5;
}

.tvm-node-label {
  fill: var(--tvm-ink);
  font-weight: 600;
}

.tvm-node-name {
  fill: var(--tvm-accent);
  font-size: 11px;
}

.tvm-node-type {
  fill: var(--tvm-blue);
  font-size: 11px;
}
`,""]),r.d(e,{},{A:i})},78(t,e,r){var a=r(601),o=r.n(a),n=r(314),i=(r.n(n))()(o());i.push([t.id,`.tvm-failure {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 6px;
  padding: 12px 16px 10px;
  border-top: 3px solid var(--tvm-red);
}

.tvm-headline {
  color: var(--tvm-dim);
  font-size: var(--jp-ui-font-size2);
}

.tvm-headline b {
  color: var(--tvm-red);
}

.tvm-failure.tvm-survived {
  border-top-color: var(--tvm-dim);
}

.tvm-survived .tvm-headline b {
  color: var(--tvm-ink);
}

.tvm-message {
  font: var(--jp-code-font-size) / 1.5 var(--jp-code-font-family);
  white-space: pre-wrap;
}

.tvm-id {
  margin-left: 6px;
  color: var(--tvm-dim);
  font-size: 11px;
  white-space: nowrap;
}

.tvm-facts {
  display: flex;
  gap: 6px;
  justify-content: space-between;
  padding: 10px 16px 0;
}

.tvm-note > .tvm-bar .tvm-icon-verify {
  color: var(--tvm-green);
}

.tvm-whole-cell .tvm-toggle,
.tvm-whole-message .tvm-toggle,
.tvm-note > .tvm-bar {
  color: var(--tvm-dim);
}

.tvm-sheet :is(.tvm-failure, .tvm-facts, .tvm-gap-facts) .tvm-labelled {
  gap: 1px 14px;
  align-items: baseline;
  padding: 0;
}

:is(.tvm-failure, .tvm-facts, .tvm-gap-facts) dt {
  font-family: var(--jp-ui-font-family);
}

.tvm-memory-fault {
  margin-top: 6px;
}

.tvm-user-line {
  display: flex;
  gap: 12px;
}

.tvm-statement {
  overflow: hidden;
  min-width: 0;
  font: var(--tvm-mono);
  text-overflow: ellipsis;
  white-space: nowrap;
}

.tvm-advice {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 6px;
  padding: 12px 16px;
}

.tvm-failure + .tvm-advice {
  padding: 2px 16px 6px;
}

.tvm-notice {
  display: flex;
  gap: 6px;
  color: var(--tvm-dim);
  font-size: 12px;
}

.tvm-notice .tvm-icon {
  margin-top: 2px;
}

.tvm-card {
  --tvm-accent: var(--jp-warn-color1);
  --tvm-card-colour: color-mix(in srgb, var(--tvm-accent) 5%, var(--tvm-paper));

  padding: 4px 10px;
  border: 1px solid color-mix(in srgb, var(--tvm-accent) 32%, var(--tvm-paper));
  border-radius: 6px;
  background: var(--tvm-card-colour);
}

.tvm-reduced {
  --tvm-accent: var(--jp-brand-color1);
}

.tvm-later,
.tvm-trials {
  --tvm-accent: var(--tvm-dim);
}

.tvm-card > .tvm-disclosed {
  padding: 0 0 5px 20px;
}

.tvm-kind {
  display: inline-flex;
  flex: none;
  gap: 3px;
  align-items: center;
  color: var(--tvm-amber);
  font-weight: 600;
}

.tvm-reasons {
  display: flex;
  flex-wrap: wrap;
  gap: 6px 28px;
  align-items: start;
}

.tvm-explanation {
  flex: 1 1 380px;
  line-height: 1.55;
  white-space: pre-wrap;
}

.tvm-table {
  overflow: auto;
  max-height: 360px;
}

.tvm-table table {
  border-collapse: collapse;
  font: var(--tvm-mono);
  overflow-wrap: normal;
}

.tvm-table :is(th, td) {
  padding: 1px 18px 1px 0;
  text-align: left;
  vertical-align: top;
}

.tvm-table th {
  position: sticky;
  top: 0;
  background: var(--tvm-card-colour, var(--tvm-paper));
  border-bottom: 1px solid var(--tvm-rule);
  color: var(--tvm-dim);
  font: 12px / 1.6 var(--jp-ui-font-family);
}

.tvm-fix {
  margin-top: 6px;
}

.tvm-fix .tvm-toggle {
  margin-left: -3px;
}

.tvm-remark {
  margin-top: 4px;
  color: var(--tvm-dim);
  font-size: 12px;
  white-space: pre-wrap;
}

.tvm-cause + .tvm-cause {
  border-top: 1px solid var(--tvm-rule);
}

.tvm-cause > .tvm-bar,
.tvm-cause .tvm-message,
.tvm-cause .tvm-whole-message {
  padding: 4px 16px;
}

.tvm-toggle[aria-expanded="true"] > .tvm-statement {
  display: none;
}

.tvm-cause .tvm-toggle > b {
  flex: none;
}

@container (width < 640px) {
  .tvm-tags {
    margin-left: 0;
  }

  .tvm-card > .tvm-disclosed {
    padding: 6px 0;
  }
}
`,""]),r.d(e,{},{A:i})},353(t,e,r){var a=r(601),o=r.n(a),n=r(314),i=(r.n(n))()(o());i.push([t.id,`/* Every colour comes from JupyterLab's theme, apart from one hue for each layer. */

.tvm-nbdebug-explorer {
  --tvm-ink: var(--jp-ui-font-color1);
  --tvm-paper: var(--jp-layout-color0);
  --tvm-dim: color-mix(in srgb, var(--jp-ui-font-color0) 62%, var(--tvm-paper));
  --tvm-rule: color-mix(in srgb, var(--jp-ui-font-color0) 14%, var(--tvm-paper));
  --tvm-wash: color-mix(in srgb, var(--jp-ui-font-color0) 3.5%, var(--tvm-paper));
  --tvm-hover: color-mix(in srgb, var(--jp-ui-font-color0) 7%, transparent);
  --tvm-red: var(--jp-error-color1);
  --tvm-amber: color-mix(in srgb, var(--jp-warn-color0) 80%, black);
  --tvm-green: color-mix(in srgb, var(--jp-success-color1) 85%, black);
  --tvm-blue: var(--jp-content-link-color);
  --tvm-mono: calc(var(--jp-code-font-size) - 1px) / 1.55 var(--jp-code-font-family);
  --tvm-pane-height: 384px;

  container-type: inline-size;
  color: var(--tvm-ink);
  font: var(--jp-ui-font-size1) / 1.45 var(--jp-ui-font-family);
  overflow-wrap: anywhere;
  outline: none;
}

[data-jp-theme-light="false"] .tvm-nbdebug-explorer {
  --tvm-red: color-mix(in srgb, var(--jp-error-color1) 55%, white);
  --tvm-amber: color-mix(in srgb, var(--jp-warn-color1) 60%, white);
  --tvm-green: color-mix(in srgb, var(--jp-success-color1) 60%, white);

  color-scheme: dark;
}

.tvm-nbdebug-explorer * {
  box-sizing: border-box;
  scrollbar-width: thin;
}

.tvm-nbdebug-explorer [hidden] {
  display: none;
}

.tvm-nbdebug-explorer :focus-visible {
  outline: 2px solid var(--jp-brand-color1);
  outline-offset: -2px;
}

.tvm-nbdebug-explorer b {
  font-weight: 600;
}

.tvm-nbdebug-explorer code {
  padding: 1px 4px;
  border-radius: 4px;
  background: var(--tvm-hover);
  font: 0.92em var(--jp-code-font-family);
}

.tvm-sheet {
  overflow: hidden;
  margin: 4px 0;
  border: 1px solid var(--tvm-rule);
  border-radius: 8px;
  background: var(--tvm-paper);
}

.tvm-dim {
  color: var(--tvm-dim);
}

/* Notebook 7 gives its side panel the least width that the content asks for. */
#jp-right-stack:has(.tvm-side-panel:not(.lm-mod-hidden)) {
  min-width: min(560px, 45vw);
}

.tvm-side-tab {
  overflow: auto;
  padding: 4px 8px;
  background: var(--jp-layout-color0);
}

.tvm-stale:not(:empty) {
  position: sticky;
  top: 0;
  z-index: 3;
  display: flex;
  gap: 6px;
  align-items: center;
  padding: 6px 12px;
  border-radius: 6px;
  background: color-mix(in srgb, var(--jp-warn-color1) 22%, var(--jp-layout-color0));
  color: var(--jp-ui-font-color1);
  font-size: var(--jp-ui-font-size1);
}

.tvm-side-tab .tvm-nbdebug-explorer {
  --tvm-pane-height: 60vh;
}

.tvm-nbdebug-explorer [data-layer] {
  --tvm-layer: #8a919c;
}

.tvm-nbdebug-explorer [data-layer="user"] {
  --tvm-layer: #2f81f7;
}

.tvm-nbdebug-explorer [data-layer="driver"],
.tvm-nbdebug-explorer [data-layer="target"] {
  --tvm-layer: #14a3b8;
}

.tvm-nbdebug-explorer [data-layer="frontend"],
.tvm-nbdebug-explorer [data-layer="script"] {
  --tvm-layer: #c061cb;
}

.tvm-nbdebug-explorer [data-layer="ir"],
.tvm-nbdebug-explorer [data-layer="type-inference"] {
  --tvm-layer: #6f7bf7;
}

.tvm-nbdebug-explorer [data-layer="graph-pass"] {
  --tvm-layer: #2fa866;
}

.tvm-nbdebug-explorer [data-layer="te-compiler"] {
  --tvm-layer: #9268e8;
}

.tvm-nbdebug-explorer [data-layer="topi-compute"],
.tvm-nbdebug-explorer [data-layer="topi-schedule"] {
  --tvm-layer: #e08a1e;
}

.tvm-nbdebug-explorer [data-layer="tuning"] {
  --tvm-layer: #b8a012;
}

.tvm-nbdebug-explorer [data-layer="tir"] {
  --tvm-layer: #1fa79a;
}

.tvm-nbdebug-explorer [data-layer="codegen"] {
  --tvm-layer: #d9699f;
}

.tvm-nbdebug-explorer [data-layer="runtime"],
.tvm-nbdebug-explorer [data-layer="rpc"] {
  --tvm-layer: #7fa629;
}
`,""]),r.d(e,{},{A:i})},314(t){t.exports=function(t){var e=[];return e.toString=function(){return this.map(function(e){var r="",a=void 0!==e[5];return e[4]&&(r+="@supports (".concat(e[4],") {")),e[2]&&(r+="@media ".concat(e[2]," {")),a&&(r+="@layer".concat(e[5].length>0?" ".concat(e[5]):""," {")),r+=t(e),a&&(r+="}"),e[2]&&(r+="}"),e[4]&&(r+="}"),r}).join("")},e.i=function(t,r,a,o,n){"string"==typeof t&&(t=[[null,t,void 0]]);var i={};if(a)for(var m=0;m<this.length;m++){var v=this[m][0];null!=v&&(i[v]=!0)}for(var p=0;p<t.length;p++){var l=[].concat(t[p]);a&&i[l[0]]||(void 0!==n&&(void 0===l[5]||(l[1]="@layer".concat(l[5].length>0?" ".concat(l[5]):""," {").concat(l[1],"}")),l[5]=n),r&&(l[2]&&(l[1]="@media ".concat(l[2]," {").concat(l[1],"}")),l[2]=r),o&&(l[4]?(l[1]="@supports (".concat(l[4],") {").concat(l[1],"}"),l[4]=o):l[4]="".concat(o)),e.push(l))}},e}},601(t){t.exports=function(t){return t[1]}},665(t,e,r){r.r(e);var a=r(72),o=r.n(a),n=r(825),i=r.n(n),m=r(659),v=r.n(m),p=r(56),l=r.n(p),d=r(540),c=r.n(d),s=r(113),x=r.n(s),g=r(646),f={};f.styleTagTransform=x(),f.setAttributes=l(),f.insert=v().bind(null,"head"),f.domAPI=i(),f.insertStyleElement=c(),o()(g.A,f);let u=g.A&&g.A.locals?g.A.locals:void 0;r.d(e,{},{default:u})},72(t){var e=[];function r(t){for(var r=-1,a=0;a<e.length;a++)if(e[a].identifier===t){r=a;break}return r}function a(t,a){for(var o={},n=[],i=0;i<t.length;i++){var m=t[i],v=a.base?m[0]+a.base:m[0],p=o[v]||0,l="".concat(v," ").concat(p);o[v]=p+1;var d=r(l),c={css:m[1],media:m[2],sourceMap:m[3],supports:m[4],layer:m[5]};if(-1!==d)e[d].references++,e[d].updater(c);else{var s=function(t,e){var r=e.domAPI(e);return r.update(t),function(e){e?(e.css!==t.css||e.media!==t.media||e.sourceMap!==t.sourceMap||e.supports!==t.supports||e.layer!==t.layer)&&r.update(t=e):r.remove()}}(c,a);a.byIndex=i,e.splice(i,0,{identifier:l,updater:s,references:1})}n.push(l)}return n}t.exports=function(t,o){var n=a(t=t||[],o=o||{});return function(t){t=t||[];for(var i=0;i<n.length;i++){var m=r(n[i]);e[m].references--}for(var v=a(t,o),p=0;p<n.length;p++){var l=r(n[p]);0===e[l].references&&(e[l].updater(),e.splice(l,1))}n=v}}},659(t){var e={};t.exports=function(t,r){var a=function(t){if(void 0===e[t]){var r=document.querySelector(t);if(window.HTMLIFrameElement&&r instanceof window.HTMLIFrameElement)try{r=r.contentDocument.head}catch(t){r=null}e[t]=r}return e[t]}(t);if(!a)throw Error("Couldn't find a style target. This probably means that the value for the 'insert' parameter is invalid.");a.appendChild(r)}},540(t){t.exports=function(t){var e=document.createElement("style");return t.setAttributes(e,t.attributes),t.insert(e,t.options),e}},56(t,e,r){t.exports=function(t){var e=r.nc;e&&t.setAttribute("nonce",e)}},825(t){t.exports=function(t){if("u"<typeof document)return{update:function(){},remove:function(){}};var e=t.insertStyleElement(t);return{update:function(r){var a,o,n;a="",r.supports&&(a+="@supports (".concat(r.supports,") {")),r.media&&(a+="@media ".concat(r.media," {")),(o=void 0!==r.layer)&&(a+="@layer".concat(r.layer.length>0?" ".concat(r.layer):""," {")),a+=r.css,o&&(a+="}"),r.media&&(a+="}"),r.supports&&(a+="}"),(n=r.sourceMap)&&"u">typeof btoa&&(a+="\n/*# sourceMappingURL=data:application/json;base64,".concat(btoa(unescape(encodeURIComponent(JSON.stringify(n))))," */")),t.styleTagTransform(a,e,t.options)},remove:function(){var t;null===(t=e).parentNode||t.parentNode.removeChild(t)}}}},113(t){t.exports=function(t,e){if(e.styleSheet)e.styleSheet.cssText=t;else{for(;e.firstChild;)e.removeChild(e.firstChild);e.appendChild(document.createTextNode(t))}}}}]);