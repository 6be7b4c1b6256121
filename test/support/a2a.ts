// These helpers play the other side of A2A: remote agents, sound or faulty, and a client for bmo's own server.

import {
  AgentCard,
  formatSSEEvent,
  Message,
  SendMessageRequest,
  Task,
  TaskArtifactUpdateEvent,
  TaskStatusUpdateEvent,
} from "@a2a-js/sdk";
import { ClientFactory, JsonRpcTransportFactory } from "@a2a-js/sdk/client";
import {
  AgentEvent,
  DefaultRequestHandler,
  InMemoryTaskStore,
  JsonRpcTransportHandler,
  ServerCallContext,
} from "@a2a-js/sdk/server";
import { call } from "./bmo.ts";

export const CARD = "/.well-known/agent-card.json";
export const SERVING = "[options.a2a]\nenabled = true\n";

export const invoke = (args) => call("invoke_a2a", args);
export const taskIdIn = (result) => /task_id: (\S+)/.exec(result)?.[1];

export function peerToml(name, url, token) {
  const headers = token ? `headers = { Authorization = "Bearer ${token}" }\n` : "";
  return `[options.mesh.peers.${name}]\nagent_card_url = "${url}${CARD}"\n${headers}`;
}

export const cardFor = (url, more = {}) => ({
  name: "agent",
  description: "An agent.",
  version: "1",
  supportedInterfaces: [{ url: `${url}/rpc`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
  capabilities: { streaming: true },
  ...more,
});

/** A server on loopback that keeps what it was sent. */
export function listen(answer) {
  const requests = [];
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    idleTimeout: 0,
    async fetch(request) {
      const body = request.method === "POST" ? await request.json() : undefined;
      const seen = { path: new URL(request.url).pathname, headers: Object.fromEntries(request.headers), body };
      requests.push(seen);
      return answer(seen, server.url.origin);
    },
  });
  const methods = () => requests.flatMap(({ body }) => body?.method ?? []);
  return {
    url: server.url.origin,
    host: server.url.host,
    requests,
    methods,
    [Symbol.dispose]: () => void server.stop(true),
  };
}

/** An agent with a valid card, whose JSON-RPC is whatever `answer` makes it. */
export const faultyAgent = (answer, card = {}) =>
  listen((seen, url) => (seen.body ? answer(seen.body) : Response.json(cardFor(url, card))));

export const eventStream = (frames) => new Response(frames, { headers: { "content-type": "text/event-stream" } });

/** An agent made of the A2A SDK alone. `work` is given each message, and the ways to answer it. */
export function sdkAgent(work, card = {}) {
  const messages = [];
  const cancelled = [];
  const stoppers = new Map();
  const executor = {
    async execute({ userMessage, taskId, contextId, task }, bus) {
      const ids = { taskId, contextId };
      const said = (text) => ({ messageId: crypto.randomUUID(), role: "ROLE_AGENT", parts: [{ text }], contextId });
      const status = (state, text) => {
        const update = { ...ids, status: { state: `TASK_STATE_${state}`, message: text && said(text) } };
        bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON(update)));
      };
      const { promise: cancellation, resolve } = Promise.withResolvers();
      stoppers.set(taskId, () => resolve(status("CANCELED")));
      const text = userMessage.parts[0].content.value;
      messages.push({ text, ...ids });
      await work(text, {
        status,
        cancellation,
        reply: (words) => bus.publish(AgentEvent.message(Message.fromJSON(said(words)))),
        begin() {
          const fresh = Task.fromJSON({ id: taskId, contextId, status: { state: "TASK_STATE_WORKING" } });
          bus.publish(AgentEvent.task(task ?? fresh));
        },
        artifact(name, parts, append = false) {
          const update = { ...ids, artifact: { artifactId: name, parts }, append };
          bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON(update)));
        },
      });
      bus.finished();
    },
    async cancelTask(id) {
      cancelled.push(id);
      stoppers.get(id)();
    },
  };
  const server = listen(async ({ body }) => {
    if (!body) return Response.json(written);
    const answer = await transport.handle(body, new ServerCallContext({ requestedVersion: "1.0" }));
    if (!(Symbol.asyncIterator in answer)) return Response.json(answer);
    return eventStream(async function* () {
      for await (const event of answer) yield formatSSEEvent(event);
    });
  });
  const written = cardFor(server.url, card);
  const handler = new DefaultRequestHandler(AgentCard.fromJSON(written), new InMemoryTaskStore(), executor);
  const transport = new JsonRpcTransportHandler(handler);
  return { ...server, messages, cancelled };
}

export const answering = (words) => (_, task) => {
  task.begin();
  task.status("COMPLETED", words);
};

/** The SDK's own client, with a server's token. */
export function clientOf({ url, token }) {
  const fetchImpl = (address, init) =>
    fetch(address, { ...init, headers: { ...init.headers, authorization: `Bearer ${token}` } });
  return new ClientFactory({ transports: [new JsonRpcTransportFactory({ fetchImpl })] }).createFromUrl(url);
}

export const saying = (text, more = {}, configuration = {}) =>
  SendMessageRequest.fromJSON({
    message: { messageId: crypto.randomUUID(), role: "ROLE_USER", parts: [{ text }], ...more },
    configuration,
  });
