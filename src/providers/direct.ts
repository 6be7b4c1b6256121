import type { Model, ModelRequest, Reply } from "../core/model.ts";
import { costOf, effortFor, type ModelFacts } from "./catalogue.ts";
import { Connection } from "./connection.ts";
import { diagnose, ProviderProblem } from "./failures.ts";
import { sendable } from "./history.ts";
import { wellFormed } from "./json.ts";
import type { Provider } from "./provider.ts";
import { CONCESSIONS, type Concession, type Quirk } from "./quirks.ts";
import type { Answer, Delta, Prompt, Wire } from "./wire.ts";

/** One model at one provider. */
export interface Target {
  /** `provider/model` */
  name: string;
  model: string;
  provider: Provider;
  facts: ModelFacts;
}

const NO_USAGE = { input_tokens: 0, output_tokens: 0, cache_read_tokens: 0, cache_write_tokens: 0 };

/** Asks the target once, and again only if it rejects a part of the request that bmo can do without. */
export function directModel(target: Target): Model {
  let known: ReadonlySet<Quirk> = new Set(target.provider.vendor.quirks);
  if (!target.facts.seesImages) known = new Set([...known, "no-images"]);

  return async function* (request, signal) {
    const wire = await target.provider.loadWire();
    const encode = (quirks: ReadonlySet<Quirk>): unknown => wire.encode(promptOf(request, target, quirks));
    let quirks = known;
    for (let attempt = 1; ; attempt++) {
      try {
        const answer = yield* exchange(wire, encode(quirks), target, signal);
        // Only a concession that led to an answer is kept for later requests.
        known = quirks;
        yield { type: "reply", reply: replyOf(answer, target) };
        return;
      } catch (error) {
        const concession = concessionTo(error, quirks, encode);
        if (!concession) throw error;
        quirks = new Set([...quirks, concession.quirk]);
        const reason = `${target.provider.id} rejected the request; asking again ${concession.change}`;
        yield { type: "retry", attempt, delayMs: 0, reason };
      }
    }
  };
}

function promptOf(request: ModelRequest, target: Target, quirks: ReadonlySet<Quirk>): Prompt {
  return {
    model: target.model,
    system: request.system.trim() && request.system.toWellFormed(),
    tools: wellFormed(request.tools),
    turns: sendable(request.messages, { name: target.name, quirks }),
    effort: request.effort && !quirks.has("no-effort") ? effortFor(request.effort, target.facts) : undefined,
    outputLimit: target.facts.maxOutputTokens,
    quirks,
  };
}

async function* exchange(
  wire: Wire,
  body: unknown,
  target: Target,
  signal: AbortSignal,
): AsyncGenerator<Delta, Answer> {
  using connection = new Connection(target.provider, signal);
  try {
    const answer = yield* wire.send(body, connection.clientOptions);
    signal.throwIfAborted();
    if (!answer) throw connection.earlyEnd();
    return answer;
  } catch (error) {
    signal.throwIfAborted();
    throw connection.failure ?? diagnose(error, target);
  }
}

/** The first concession that the rejection points to and that would really change the request. */
function concessionTo(
  error: unknown,
  quirks: ReadonlySet<Quirk>,
  encode: (quirks: ReadonlySet<Quirk>) => unknown,
): Concession | undefined {
  if (!(error instanceof ProviderProblem) || !error.rejection) return undefined;
  const { kind, rejection } = error;
  // A message about size may list images or reasoning among its causes, but they are not what it rejects.
  const candidates = CONCESSIONS.filter(({ quirk }) => kind !== "overflow" || quirk === "no-output-limit");
  return candidates.find(
    ({ quirk, sign }) => sign.test(rejection) && !Bun.deepEquals(encode(quirks), encode(new Set([...quirks, quirk]))),
  );
}

function replyOf({ content, stop, usage, costUsd }: Answer, target: Target): Reply {
  const kept = stop === "refusal" ? content.filter((part) => part.type !== "tool_call") : content;
  return {
    message: { role: "assistant", origin: target.name, content: kept },
    stop,
    usage: usage ?? NO_USAGE,
    costUsd: costUsd ?? (usage ? costOf(usage, target.facts) : null),
  };
}
