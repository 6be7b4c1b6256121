import * as v from "valibot";
import { unescapeUrl } from "../../../config/secrets.ts";
import { CARD_PATH } from "../../../core/a2a.ts";
import type { NetworkEffect } from "../../../core/effect.ts";
import { Problem } from "../../../core/errors.ts";
import type { Session } from "../../../core/events.ts";
import { shorten } from "../../../core/format.ts";
import type { Mask } from "../../../core/mask.ts";
import { type Handoff, handoffsOf } from "./handoffs.ts";
import type { Peers } from "./settings.ts";

export const WAIT_SECONDS = 600;

/** Models write an empty text for an argument that they mean to leave out. */
const upTo = (length: number): v.GenericSchema<string | undefined> =>
  v.optional(v.pipe(v.string(), v.trim(), v.maxLength(length, `must be at most ${length} characters`)));

export const Order = v.object({
  message: upTo(1_000_000),
  agent_card_url: upTo(2000),
  agent_name: upTo(200),
  capability: upTo(200),
  task_id: upTo(200),
  cancel: v.optional(v.boolean()),
  timeout: v.optional(v.pipe(v.number(), v.gtValue(0), v.maxValue(3600))),
});
type Order = v.InferOutput<typeof Order>;

export interface Target {
  /** A peer's name, or the URL of another agent's card. */
  name: string;
  card: URL;
  /** The user configured it. */
  isPeer: boolean;
  headers: Record<string, string>;
}

/** What a call is to do, with its secrets masked. */
export interface Errand {
  /** One, unless the capability is to choose among them. */
  targets: Target[];
  capability?: string;
  message?: string;
  earlier?: Handoff;
  cancels: boolean;
  seconds: number;
}

interface Setting {
  peers: Peers;
  mask: Mask;
  session: Session;
}

export function planErrand(order: Order, setting: Setting): Errand {
  const { peers, mask, session } = setting;
  const { task_id, capability, cancel: cancels = false, timeout: seconds = WAIT_SECONDS } = order;
  const message = order.message && !cancels ? mask.text(order.message) : undefined;
  const named = namedBy(order, setting);
  if (task_id) {
    const earlier = findHandoff(session, mask.text(task_id), named);
    const target = named ?? targetAgain(earlier.agent, setting);
    return { targets: [target], message, earlier, cancels, seconds };
  }
  if (!message) throw new Problem(cancels ? "cancel needs a task_id." : "Give a message, or a task_id to wait for.");
  if (named) return { targets: [named], message, cancels, seconds };
  if (!capability)
    throw new Problem(`Say which agent: give agent_card_url, agent_name or capability. ${meshOf(peers)}`);
  if (Object.keys(peers).length === 0) throw new Problem(`A capability is found among the peers. ${meshOf(peers)}`);
  return { targets: peersOf(peers), capability, message, cancels, seconds };
}

/** What policy judges, for every request of the errand to one host: by default the target's own. */
export function reaching({ name, card, isPeer }: Target, errand: Errand, host: string = card.host): NetworkEffect {
  const whom = isPeer ? `the peer ${name} at ${host}` : `the remote agent at ${host}`;
  const without = errand.cancels ? `cancel a task of ${whom}` : `follow a task of ${whom}`;
  const condition = errand.capability ? ", if it is the one with the capability" : "";
  return { kind: "network", host, text: errand.message ? `send the message to ${whom}${condition}` : without };
}

function namedBy({ agent_name, agent_card_url }: Order, setting: Setting): Target | undefined {
  const byName = agent_name ? peerNamed(agent_name, setting.peers) : undefined;
  const byUrl = agent_card_url ? targetAt(agent_card_url, setting) : undefined;
  if (byName && byUrl && byName.card.href !== byUrl.card.href) {
    throw new Problem("agent_name and agent_card_url name different agents. Give one of them.");
  }
  return byName ?? byUrl;
}

function peersOf(peers: Peers): Target[] {
  return Object.entries(peers).map(([name, { agent_card_url, headers }]) => ({
    name,
    card: cardAt(new URL(agent_card_url)),
    isPeer: true,
    headers,
  }));
}

function peerNamed(name: string, peers: Peers): Target {
  const all = peersOf(peers);
  const found = all.find((peer) => peer.name === name) ?? all.find((peer) => isSameWord(peer.name, name));
  if (!found) throw new Problem(`There is no peer "${name}". ${meshOf(peers)}`);
  return found;
}

function isSameWord(one: string, other: string): boolean {
  return one.toLowerCase() === other.toLowerCase();
}

/** Only a peer's very card counts as the peer, so that its credentials go to no path that the model chose. */
function targetAt(address: string, { peers, mask }: Setting): Target {
  const url = /^https?:\/\//i.test(address) ? URL.parse(address) : null;
  if (!url) throw new Problem("agent_card_url must be an http:// or https:// URL.");
  const card = cardAt(url);
  const peer = peersOf(peers).find((each) => each.card.href === card.href);
  if (peer) return peer;
  const holdsSecret = [address, unescapeUrl(address)].some((text) => mask.text(text) !== text);
  if (holdsSecret || url.username || url.password) {
    throw new Problem("agent_card_url holds a credential. The user can give a peer headers, in [options.mesh.peers].");
  }
  return { name: card.href, card, isPeer: false, headers: {} };
}

function targetAgain(agent: string, setting: Setting): Target {
  return /^https?:\/\//.test(agent) ? targetAt(agent, setting) : peerNamed(agent, setting.peers);
}

/** An address that ends in a slash, such as a bare origin, is the agent's, with the card in its usual place. */
function cardAt(url: URL): URL {
  return url.pathname.endsWith("/") ? new URL(`.${CARD_PATH}${url.search}`, url) : url;
}

function findHandoff(session: Session, task: string, named: Target | undefined): Handoff {
  const all = handoffsOf(session);
  const found = all.filter((each) => each.task === task && (!named || each.agent === named.name));
  if (found.length > 1) throw new Problem("Several agents have a task of that id. Add agent_name or agent_card_url.");
  if (found[0]) return found[0];
  // It may have been begun in another session. Its agent will know.
  if (named) return { agent: named.name, task, context: "", stage: "working" };
  const latest = all.slice(-10).map((each) => `${each.task} (${shorten(each.agent, 80)})`);
  const known = latest.length > 0 ? ` The latest are: ${latest.join(", ")}.` : "";
  throw new Problem(`This session has no remote task ${task}. Check the id, or name its agent too.${known}`);
}

function meshOf(peers: Peers): string {
  const names = Object.keys(peers).join(", ");
  return names ? `The peers are: ${names}.` : "None is configured, in [options.mesh.peers], so use agent_card_url.";
}
