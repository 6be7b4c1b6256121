// This file fakes the Gemini API: it checks requests and streams answers.

import * as v from "valibot";
import { type Piece, piecesOf } from "./pieces.ts";
import {
  callId,
  demand,
  demandUnique,
  digest,
  filledList,
  filledText,
  jsonObject,
  Pairing,
  parse,
  toolSchema,
} from "./rules.ts";
import type { Accepted, Answer, FakeWire, Tokens, View } from "./types.ts";

const UNSIGNED = "skip_thought_signature_validator";

const name = v.pipe(v.string(), v.regex(/^[a-z_][\w.:-]{0,63}$/i, "Invalid function name"));

const Part = v.pipe(
  v.strictObject({
    text: v.optional(v.string()),
    thought: v.optional(v.literal(true)),
    thoughtSignature: v.optional(v.string()),
    inlineData: v.optional(v.strictObject({ mimeType: v.pipe(v.string(), v.startsWith("image/")), data: filledText })),
    functionCall: v.optional(v.strictObject({ id: callId(64), name, args: jsonObject })),
    functionResponse: v.optional(
      v.strictObject({ id: callId(64), name, response: v.record(v.picklist(["output", "error"]), v.string()) }),
    ),
  }),
  v.check(
    ({ text, thoughtSignature, inlineData, functionCall, functionResponse }) =>
      [text || (text === "" && thoughtSignature), inlineData, functionCall, functionResponse].filter(Boolean).length ===
      1,
    "required oneof field 'data' must have one initialized field",
  ),
);
type Part = v.InferOutput<typeof Part>;

const Declaration = v.strictObject({
  name,
  description: v.string(),
  parametersJsonSchema: v.pipe(
    toolSchema,
    v.check((schema) => !/"\$(ref|defs)":/.test(JSON.stringify(schema)), "references are not supported in a schema"),
  ),
});

const ThinkingConfig = v.strictObject({
  includeThoughts: v.boolean(),
  thinkingLevel: v.optional(v.picklist(["LOW", "MEDIUM", "HIGH", "XHIGH"])),
  thinkingBudget: v.optional(v.number()),
});

const Body = v.strictObject({
  model: filledText,
  contents: filledList(v.strictObject({ role: v.picklist(["user", "model"]), parts: filledList(Part) })),
  systemInstruction: v.optional(v.object({ parts: v.tuple([v.strictObject({ text: filledText })]) })),
  tools: v.optional(v.tuple([v.strictObject({ functionDeclarations: filledList(Declaration) })])),
  generationConfig: v.optional(
    v.strictObject({
      maxOutputTokens: v.optional(v.pipe(v.number(), v.integer(), v.minValue(1))),
      thinkingConfig: v.optional(ThinkingConfig),
    }),
  ),
});
type Body = v.InferOutput<typeof Body>;

const STATUSES: Record<number, string> = { 400: "INVALID_ARGUMENT", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE" };

export const geminiWire: FakeWire = {
  name: "gemini",
  accept,
  overflow: (tokens, limit) =>
    `The input token count (${tokens}) exceeds the maximum number of tokens allowed (${limit}).`,
  errorBody: ({ status, message, code }) => ({
    error: { code: status, message, status: STATUSES[status] ?? "UNKNOWN", details: code && [{ reason: code }] },
  }),
  frame: (event) => `data: ${JSON.stringify(event)}\r\n\r\n`,
  trailer: "",
};

function accept(json: unknown): Accepted {
  const body = parse(Body, json);
  demand(body.contents[0]?.role === "user", "The first content must be from the user");
  demand(body.contents.at(-1)?.role === "user", "Requests ending with a model turn are not supported");
  return {
    view: viewOf(body),
    segments: [body.tools, body.systemInstruction, ...body.contents],
    caches: true,
    events: (answer, tokens) => eventsOf(answer, tokens, body.model),
  };
}

function viewOf({ model, contents, systemInstruction, tools }: Body): View {
  const names = (tools?.[0].functionDeclarations ?? []).map((tool) => tool.name);
  demandUnique(names, "function names");
  const pairing = new Pairing();
  const view = { userTexts: [] as string[], images: [] as string[], reasoning: [] as string[] };
  let calls: { id: string; name: string }[] = [];
  for (const { role, parts } of contents) {
    if (role === "model") {
      calls = parts.flatMap((part) => part.functionCall ?? []);
      pairing.assistant(calls.map((call) => call.id));
      view.reasoning.push(...checkedReasoning(parts, model));
      continue;
    }
    const responses = parts.flatMap((part) => part.functionResponse ?? []);
    demand([0, parts.length].includes(responses.length), "A function response turn must hold only function responses");
    for (const [index, { id, name, response }] of responses.entries()) {
      demand(calls[index]?.name === name, "A function response must repeat the name of its call");
      pairing.result(id, response.output ?? response.error ?? "");
    }
    pairing.settled();
    const said = parts.flatMap((part) => part.text ?? []);
    if (said.length > 0) view.userTexts.push(said.join("\n"));
    view.images.push(...parts.flatMap((part) => part.inlineData?.data ?? []));
  }
  const { results, lastResults } = pairing;
  return { ...view, model, system: systemInstruction?.parts[0].text ?? "", tools: names, results, lastResults };
}

/** A signature holds the thinking, and is good only for its model and the kind of part that it came on. */
function sign(model: string, part: Part, thinking: string | undefined): string {
  const seal = digest(model, part.functionCall ? "call" : part.text);
  return Buffer.from(JSON.stringify([seal, thinking])).toString("base64");
}

function checkedReasoning(parts: Part[], model: string): string[] {
  const firstCall = parts.find((part) => part.functionCall);
  demand(!firstCall || firstCall.thoughtSignature, "Function call is missing a thought_signature");
  return parts.flatMap((part) => {
    if (!part.thoughtSignature || part.thoughtSignature === UNSIGNED) return [];
    const [, thinking] = JSON.parse(Buffer.from(part.thoughtSignature, "base64").toString());
    demand(part.thoughtSignature === sign(model, part, thinking), "Corrupted thought signature");
    return thinking ?? [];
  });
}

function eventsOf(answer: Answer, { prompt, cached, output }: Tokens, model: string): object[] {
  const { fault, thinking } = answer;
  const parts = piecesOf(answer, "call_").flatMap(partsOf);
  const firstCall = parts.find((part) => part.functionCall);
  if (!firstCall && thinking !== undefined && !fault) parts.push({ text: "" });
  const signed = firstCall ?? parts.find((part) => part.text === "");
  if (signed) signed.thoughtSignature = sign(model, signed, thinking);

  const counts = { promptTokenCount: prompt, cachedContentTokenCount: cached };
  const events = parts.map((part) => ({
    candidates: [{ content: { role: "model", parts: [part] } }],
    usageMetadata: counts,
  }));
  if (fault === "cut" || fault === "stall") return [{ usageMetadata: counts }, ...events];
  if (fault === "error") return [...events, geminiWire.errorBody({ status: 503, message: "Overloaded" })];
  const finishReason = fault ? { length: "MAX_TOKENS", refusal: "SAFETY" }[fault] : "STOP";
  const usageMetadata = { ...counts, candidatesTokenCount: output - 1, thoughtsTokenCount: 1 };
  return [...events, { candidates: [{ finishReason }], usageMetadata }];
}

/** A call arrives whole or not at all, and its arguments are always an object. */
function partsOf({ kind, fragments, complete, id = "", name = "" }: Piece): Part[] {
  if (kind !== "call") return fragments.map((text) => ({ text, thought: kind === "thinking" || undefined }));
  if (!complete) return [];
  const parsed = v.safeParse(v.pipe(v.string(), v.parseJson(), jsonObject), fragments.join(""));
  return [{ functionCall: { id, name, args: parsed.success ? parsed.output : {} } }];
}
