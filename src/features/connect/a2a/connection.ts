// The connection to one remote agent. Every request on it is judged by policy, and limited in time and size.
import { A2A_PROTOCOL_VERSION, A2A_VERSION_HEADER, AgentCard } from "@a2a-js/sdk";
import {
  type Client,
  ClientFactory,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
  RestTransportFactory,
} from "@a2a-js/sdk/client";
import { A2AError } from "@a2a-js/sdk/errors";
import type { Call } from "../../../agent/index.ts";
import type { Environment } from "../../../config/dirs.ts";
import type { NetworkEffect } from "../../../core/effect.ts";
import { getErrorMessage, Problem } from "../../../core/errors.ts";
import { excerptLine, formatSize } from "../../../core/format.ts";
import { type Deadline, withDeadline } from "../../../core/waiting.ts";
import { guardedFetch } from "../../../network/guarded-fetch.ts";
import { type A2aTarget, type Delegation, toNetworkEffect } from "./plan.ts";

const CARD_SECONDS = 10;
const MAX_RESPONSE_BYTES = 16 * 1024 * 1024;

/** Agents that speak A2A 0.3 are understood too. */
const legacyCompat = { enabled: true };

export class A2aConnection {
  readonly target: A2aTarget;
  readonly #delegation: Delegation;
  readonly #call: Call;
  readonly #env: Environment;
  #deadline: Deadline | undefined;

  constructor(target: A2aTarget, delegation: Delegation, call: Call, env: Environment) {
    this.target = target;
    this.#delegation = delegation;
    this.#call = call;
    this.#env = env;
  }

  /** Reads the agent's card and creates a client. A search by capability wants the fuller card behind credentials. */
  open(): Promise<{ client: Client; card: AgentCard }> {
    return this.within(Math.min(CARD_SECONDS, this.#delegation.seconds), this.#call.signal, async (signal) => {
      const card = await this.#readCard(signal);
      const fetchImpl = ((url: string | URL, init: RequestInit) => this.#fetch(url, init)) as typeof fetch;
      const options = { fetchImpl, legacyCompat };
      const transports = [new JsonRpcTransportFactory(options), new RestTransportFactory(options)];
      const client = await new ClientFactory({ transports }).createFromAgentCard(card).catch(() => {
        throw new Problem("Its card names no JSON-RPC or HTTP+JSON interface. Check that the URL is an agent card's.");
      });
      const wantsMore = this.#delegation.capability && Object.keys(this.target.headers).length > 0;
      // An agent that has no fuller card still has the public one, but wrong credentials are worth hearing of.
      const keepPublic = (error: unknown) => (error instanceof A2AError ? card : Promise.reject(error));
      return { client, card: wantsMore ? await client.getAgentCard({ signal }).catch(keepPublic) : card };
    });
  }

  /** Limits the time of `work`, not counting what the user takes to approve its requests. */
  within<Result>(
    seconds: number,
    outer: AbortSignal | undefined,
    work: (signal: AbortSignal) => Promise<Result>,
  ): Promise<Result> {
    return withDeadline(seconds, `It gave no answer within ${seconds} s.`, outer, (deadline) => {
      this.#deadline = deadline;
      return work(deadline.signal);
    });
  }

  async #readCard(signal: AbortSignal): Promise<AgentCard> {
    const headers = { [A2A_VERSION_HEADER]: A2A_PROTOCOL_VERSION, accept: "application/json" };
    const response = await this.#fetch(this.target.card, { headers, signal });
    if (!response.ok) {
      await response.body?.cancel();
      throw new Problem(`The request for its card got HTTP ${response.status}. Check agent_card_url.`);
    }
    const card = new DefaultAgentCardResolver({ legacyCompat }).normalizeAgentCard(JSON.parse(await response.text()));
    return AgentCard.fromJSON(card ?? {});
  }

  async #fetch(address: string | URL, init: RequestInit): Promise<Response> {
    const { target } = this;
    const first = URL.parse(String(address));
    if (!first) throw new Problem("Its card gives an address that is not a URL.");
    const own = first.origin === target.card.origin ? target.headers : {};
    const headers = new Headers(init.headers);
    for (const [name, value] of Object.entries(own)) headers.set(name, value);
    const request = { method: init.method, headers, body: init.body as string, signal: init.signal as AbortSignal };
    const guard = { env: this.#env, authorize: (effects: NetworkEffect[]) => this.#authorize(effects) };
    const { response, url } = await guardedFetch(first, request, guard);
    if (response.status !== 401 && response.status !== 403) return limitSize(response);
    await response.body?.cancel();
    throw new Problem(`${url.host} refused the request, with HTTP ${response.status}. ${adviseOnAccess(target, url)}`);
  }

  /** The user named a peer's own host, so it may be a private one. Any other that it leads to may not. */
  async #authorize(effects: NetworkEffect[]): Promise<void> {
    const { target } = this;
    const judged = effects.map(({ host, isPrivate }) => ({
      ...toNetworkEffect(target, this.#delegation, host),
      isPrivate: isPrivate && !(target.isPeer && host === target.card.host),
    }));
    await this.#deadline?.pausedFor(() => this.#call.authorize(judged));
  }
}

/** Says why a request failed. Any words that came from the agent are quoted. */
export function describeFault(error: unknown): string {
  if (error instanceof Problem) return error.message;
  const words = JSON.stringify(excerptLine(getErrorMessage(error), 300));
  return error instanceof A2AError ? `It answered with the error ${words}.` : `No valid A2A answer came: ${words}.`;
}

function adviseOnAccess({ isPeer, name, card }: A2aTarget, url: URL): string {
  if (!isPeer) return "To give it credentials, the user can add it to [options.mesh.peers], with headers.";
  if (url.origin !== card.origin) return `The peer's headers go only to ${card.origin}, and it leads elsewhere.`;
  return `The user should check the headers in [options.mesh.peers.${name}], and any variable in them.`;
}

function limitSize(response: Response): Response {
  let size = 0;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(piece, controller) {
      size += piece.length;
      if (size > MAX_RESPONSE_BYTES) throw new Problem(`Its answer is over ${formatSize(MAX_RESPONSE_BYTES)}.`);
      controller.enqueue(piece);
    },
  });
  return new Response(response.body?.pipeThrough(counter), response);
}
