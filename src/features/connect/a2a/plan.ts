// Plans an `invoke_a2a` call before anything is sent, from its arguments, the peers and the session's earlier tasks.
import * as v from "valibot";
import { type Cue, findLiveRun } from "../../../agent/index.ts";
import { textTable, url as urlField } from "../../../config/fields.ts";
import { unescapeUrl } from "../../../config/secrets.ts";
import { CARD_PATH } from "../../../core/a2a.ts";
import type { NetworkEffect } from "../../../core/effect.ts";
import { Problem } from "../../../core/errors.ts";
import type { Session, View } from "../../../core/events.ts";
import { shorten } from "../../../core/format.ts";
import type { Mask } from "../../../core/mask.ts";

export const A2A_WAIT_SECONDS = 600;

export const PeerSettings = v.object({ agent_card_url: urlField, headers: textTable });
type Peers = Record<string, v.InferOutput<typeof PeerSettings>>;

/** Models write an empty text for an argument that they mean to leave out. */
const upTo = (length: number): v.GenericSchema<string | undefined> =>
  v.optional(v.pipe(v.string(), v.trim(), v.maxLength(length, `must be at most ${length} characters`)));

export const InvokeInput = v.object({
  message: upTo(1_000_000),
  agent_card_url: upTo(2000),
  agent_name: upTo(200),
  capability: upTo(200),
  task_id: upTo(200),
  cancel: v.optional(v.boolean()),
  timeout: v.optional(v.pipe(v.number(), v.gtValue(0), v.maxValue(3600))),
});
type InvokeInput = v.InferOutput<typeof InvokeInput>;

export interface A2aTarget {
  /** This is a peer's name, or the URL of another agent's card. */
  name: string;
  card: URL;
  /** A peer is an agent that the user configured. */
  isPeer: boolean;
  headers: Record<string, string>;
}

/** A delegation is what one call is to do, with its secrets masked. */
export interface Delegation {
  /** There is one target, unless the capability is to choose among several. */
  targets: A2aTarget[];
  capability?: string;
  message?: string;
  earlier?: TaskRecord;
  cancels: boolean;
  seconds: number;
}

interface PlanContext {
  peers: Peers;
  mask: Mask;
  session: Session;
}

export type TaskStage =
  "working" | "input_required" | "auth_required" | "completed" | "failed" | "canceled" | "rejected";

/** A record has all that it takes to go on with a remote task. */
export interface TaskRecord {
  /** This is a peer's name, or the URL of another agent's card. */
  agent: string;
  task: string;
  context: string;
  stage: TaskStage;
}

declare module "../../../core/events.ts" {
  interface Events {
    /** A remote task has begun, or the wait for it is over. `summary` is one line, for people. */
    "a2a.handoff": TaskRecord & { callId: string; summary: string };
    /** An A2A caller sent a run a message. `trail` lists the bmo servers that it came through, this one last. */
    "a2a.received": { run: string; messageId: string; text: string; trail: string[] };
  }
}

const remoteTasks: View<Map<string, TaskRecord>> = {
  name: "a2aHandoffs",
  initial: () => new Map(),
  on: {
    "a2a.handoff": (all, { agent, task, context, stage }) =>
      all.set(JSON.stringify([agent, task]), { agent, task, context, stage }),
  },
};

const latestCaller: View<{ run?: string; trail: string[] }> = {
  name: "a2aLatestCaller",
  initial: () => ({ trail: [] }),
  on: {
    "a2a.received": (state, { run, trail }) => state.run !== run && Object.assign(state, { run, trail }),
  },
};

export function planDelegation(input: InvokeInput, context: PlanContext): Delegation {
  const { peers, mask, session } = context;
  const { task_id, capability, cancel: cancels = false, timeout: seconds = A2A_WAIT_SECONDS } = input;
  const message = input.message && !cancels ? mask.text(input.message) : undefined;
  const named = findNamedTarget(input, context);
  if (task_id) {
    const earlier = findTask(session, mask.text(task_id), named);
    const { agent } = earlier;
    const target = named ?? (/^https?:\/\//.test(agent) ? resolveUrl(agent, context) : findPeer(agent, peers));
    return { targets: [target], message, earlier, cancels, seconds };
  }
  if (!message) throw new Problem(cancels ? "cancel needs a task_id." : "Give a message, or a task_id to wait for.");
  if (named) return { targets: [named], message, cancels, seconds };
  if (!capability)
    throw new Problem(`Say which agent: give agent_card_url, agent_name or capability. ${describePeers(peers)}`);
  if (Object.keys(peers).length === 0)
    throw new Problem(`A capability is found among the peers. ${describePeers(peers)}`);
  return { targets: listPeers(peers), capability, message, cancels, seconds };
}

/** Builds the effect that policy judges for each request to a host, which by default is the target's own. */
export function toNetworkEffect(
  { name, card, isPeer }: A2aTarget,
  delegation: Delegation,
  host: string = card.host,
): NetworkEffect {
  const whom = isPeer ? `the peer ${name} at ${host}` : `the remote agent at ${host}`;
  const without = delegation.cancels ? `cancel a task of ${whom}` : `follow a task of ${whom}`;
  const condition = delegation.capability ? ", if it is the one with the capability" : "";
  return { kind: "network", host, text: delegation.message ? `send the message to ${whom}${condition}` : without };
}

function findNamedTarget({ agent_name, agent_card_url }: InvokeInput, context: PlanContext): A2aTarget | undefined {
  const byName = agent_name ? findPeer(agent_name, context.peers) : undefined;
  const byUrl = agent_card_url ? resolveUrl(agent_card_url, context) : undefined;
  if (byName && byUrl && byName.card.href !== byUrl.card.href) {
    throw new Problem("agent_name and agent_card_url name different agents. Give one of them.");
  }
  return byName ?? byUrl;
}

function listPeers(peers: Peers): A2aTarget[] {
  return Object.entries(peers).map(([name, { agent_card_url, headers }]) => ({
    name,
    card: toCardUrl(new URL(agent_card_url)),
    isPeer: true,
    headers,
  }));
}

function findPeer(name: string, peers: Peers): A2aTarget {
  const all = listPeers(peers);
  const found =
    all.find((peer) => peer.name === name) ?? all.find((peer) => peer.name.toLowerCase() === name.toLowerCase());
  if (!found) throw new Problem(`There is no peer "${name}". ${describePeers(peers)}`);
  return found;
}

/** Only a peer's very card counts as the peer, so that its credentials go to no path that the model chose. */
function resolveUrl(address: string, { peers, mask }: PlanContext): A2aTarget {
  const url = /^https?:\/\//i.test(address) ? URL.parse(address) : null;
  if (!url) throw new Problem("agent_card_url must be an http:// or https:// URL.");
  const card = toCardUrl(url);
  const peer = listPeers(peers).find((each) => each.card.href === card.href);
  if (peer) return peer;
  const holdsSecret = [address, unescapeUrl(address)].some((text) => mask.text(text) !== text);
  if (holdsSecret || url.username || url.password) {
    throw new Problem("agent_card_url holds a credential. The user can give a peer headers, in [options.mesh.peers].");
  }
  return { name: card.href, card, isPeer: false, headers: {} };
}

/** An address that ends in a slash, such as a bare origin, is the agent's, with the card in its usual place. */
function toCardUrl(url: URL): URL {
  return url.pathname.endsWith("/") ? new URL(`.${CARD_PATH}${url.search}`, url) : url;
}

function findTask(session: Session, task: string, named: A2aTarget | undefined): TaskRecord {
  const all = listRemoteTasks(session);
  const found = all.filter((each) => each.task === task && (!named || each.agent === named.name));
  if (found.length > 1) throw new Problem("Several agents have a task of that id. Add agent_name or agent_card_url.");
  if (found[0]) return found[0];
  // The task may have been begun in another session. Its agent will know.
  if (named) return { agent: named.name, task, context: "", stage: "working" };
  const latest = all.slice(-10).map((each) => `${each.task} (${shorten(each.agent, 80)})`);
  const known = latest.length > 0 ? ` The latest are: ${latest.join(", ")}.` : "";
  throw new Problem(`This session has no remote task ${task}. Check the id, or name its agent too.${known}`);
}

function describePeers(peers: Peers): string {
  const names = Object.keys(peers).join(", ");
  return names ? `The peers are: ${names}.` : "None is configured, in [options.mesh.peers], so use agent_card_url.";
}

/** Lists a session's remote tasks, oldest first. */
function listRemoteTasks(session: Session): TaskRecord[] {
  return [...session.fold(remoteTasks).values()];
}

/** The trail is empty unless the session's run works for an A2A caller. */
export function getCallerTrail(session: Session): string[] {
  const { run, trail } = session.fold(latestCaller);
  return run === findLiveRun(session)?.id ? trail : [];
}

export function isOver(stage: TaskStage): boolean {
  return stage !== "working" && stage !== "input_required" && stage !== "auth_required";
}

export function listTaskCues(session: Session): Cue[] {
  const open = listRemoteTasks(session).filter(({ stage }) => !isOver(stage));
  return open.map(({ agent, task, stage }) => ({
    actor: "agent",
    kind: "remote_task",
    text: `Task ${task} of the remote agent ${agent} was last seen ${stage.replace("_", " ")}.`,
    next: "Call invoke_a2a with its task_id, to answer it, wait for it or cancel it.",
  }));
}
