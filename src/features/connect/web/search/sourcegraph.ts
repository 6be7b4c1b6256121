import * as v from "valibot";
import { Problem } from "../../../../core/errors.ts";
import { capList, excerptLine, shorten } from "../../../../core/format.ts";
import type { Errand, WebParts } from "../parts.ts";
import { asData } from "../untrusted.ts";
import { enquire, parseAnswer, unreadable } from "./service.ts";

const SERVICE = "sourcegraph";
const MAX_MATCHES = 30;
const MAX_LINES = 6;
const MAX_LINE_LENGTH = 200;

const words = v.nullish(v.string(), "");

const Match = v.object({
  repository: words,
  path: words,
  commit: words,
  description: words,
  oid: words,
  message: words,
  chunkMatches: v.nullish(v.array(v.object({ content: words, contentStart: v.object({ line: v.number() }) })), []),
  symbols: v.nullish(v.array(v.object({ name: words, kind: words })), []),
});
const Notice = v.object({ title: words, description: words, message: words });
const Progress = v.object({ matchCount: v.nullish(v.number(), 0), skipped: v.nullish(v.array(Notice), []) });

export async function searchCode(parts: WebParts, query: string, errand: Errand): Promise<string> {
  const { url: base, api_key } = parts.settings.sourcegraph;
  const limits = { display: String(MAX_MATCHES), "max-line-len": String(MAX_LINE_LENGTH) };
  const parameters = { q: query, v: "V3", t: "keyword", cm: "true", cl: "1", ...limits };
  const headers = { accept: "text/event-stream", ...(api_key && { authorization: `token ${api_key}` }) };
  const ifForbidden = "It needs a valid access token in options.web.sourcegraph.api_key.";
  const enquiry = { service: SERVICE, query, base, path: "/.api/search/stream", parameters, headers, ifForbidden };
  const events = eventsIn((await enquire(parts, enquiry, errand)).text);
  const dataOf = <Shape>(name: string, shape: v.GenericSchema<unknown, Shape>): Shape[] =>
    events.filter((event) => event.name === name).map(({ data }) => parseAnswer(SERVICE, shape, data));

  const matches = dataOf("matches", v.array(Match)).flat().slice(0, MAX_MATCHES);
  const faults = [...dataOf("error", Notice), ...dataOf("alert", Notice)].slice(0, 5).map(lineOf);
  const isDone = events.some(({ name }) => name === "done");
  if (matches.length === 0 && faults.length > 0) {
    throw new Problem(`Sourcegraph did not complete the search. Change the query.\n${asData(faults.join("\n"))}`);
  }
  if (matches.length === 0 && !isDone) throw unreadable(SERVICE);

  const { matchCount = 0, skipped = [] } = dataOf("progress", Progress).at(-1) ?? {};
  const notes = [...faults, ...skipped.slice(0, 5).map(({ title }) => `Skipped: ${excerptLine(title, 200)}`)];
  const body = [...matches.map(entryOf), notes.join("\n")].filter(Boolean).join("\n\n");
  const count = matchCount > MAX_MATCHES ? `The first of ${matchCount} matches` : "Matches";
  const heading = matches.length === 0 ? "No matches. Try other words." : `${count} on Sourcegraph:`;
  const lines = [heading, body && asData(body), !isDone && "The answer ended early, so there may be more."];
  return lines.filter(Boolean).join("\n");
}

/** An event that the stream ends in the middle of is left out. */
function eventsIn(stream: string): { name: string; data: string }[] {
  const blocks = stream.replaceAll("\r\n", "\n").split("\n\n").slice(0, -1);
  return blocks.map((block) => {
    const lines = block.split("\n");
    const field = (name: string): string[] =>
      lines.filter((line) => line.startsWith(name)).map((line) => line.slice(name.length).trim());
    return { name: field("event:")[0] ?? "", data: field("data:").join("\n") };
  });
}

function lineOf({ title, description, message }: v.InferOutput<typeof Notice>): string {
  return excerptLine([title, description, message].filter(Boolean).join(": "), 500);
}

function entryOf(match: v.InferOutput<typeof Match>): string {
  const revision = (match.commit || match.oid).slice(0, 12);
  const place = `${match.repository}${revision && `@${revision}`} ${match.path}`.trim();
  // A chunk counts its lines from 0.
  const code = match.chunkMatches.flatMap(({ content, contentStart }) =>
    content
      .trimEnd()
      .split("\n")
      .map((line, index) => `${contentStart.line + index + 1}: ${line}`),
  );
  const symbols = match.symbols.map(({ name, kind }) => `${kind.toLowerCase()} ${name}`);
  const details = [...code, ...symbols, match.description, match.message.split("\n")[0] ?? ""].filter(Boolean);
  const shown = capList(details, MAX_LINES, () => "…");
  return [place, ...shown].map((line) => shorten(line, MAX_LINE_LENGTH)).join("\n  ");
}
