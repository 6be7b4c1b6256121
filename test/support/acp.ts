// These helpers play an editor that talks to `bmo acp`, and check bmo's frames against the protocol's schema.

import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { client, ndJsonStream, RequestError } from "@agentclientprotocol/sdk";
import schema from "@agentclientprotocol/sdk/schema/v1/schema.json";
import { Validator } from "@cfworker/json-schema";
import { type User, until } from "./bmo.ts";

const validators = new Map();

/** A frame is checked against its method's definition, since the schema's root takes any frame as an extension. */
function faultsIn(method, isResponse, value) {
  const [name] =
    Object.entries(schema.$defs).find(
      ([name, definition]) => definition["x-method"] === method && name.endsWith("Response") === isResponse,
    ) ?? [];
  if (!name) return isResponse && method.includes("question") ? [] : [`${method} is not in the schema`];
  const validator = validators.getOrInsertComputed(
    name,
    () => new Validator({ $defs: schema.$defs, $ref: `#/$defs/${name}` }, "2020-12"),
  );
  return validator.validate(value).valid ? [] : [`Not a valid ${name}: ${JSON.stringify(value)}`];
}

/** This lists what is wrong with the frames that bmo sent. `methodOf` names the request that an id belongs to. */
export function frameFaults(frames, methodOf) {
  return frames.flatMap((frame) => {
    if (frame.jsonrpc !== "2.0") return [`Not JSON-RPC: ${JSON.stringify(frame)}`];
    if (frame.method) return faultsIn(frame.method, false, frame.params);
    if (frame.error) return Number.isInteger(frame.error.code) && frame.error.message ? [] : ["A malformed error"];
    return faultsIn(methodOf(frame.id), true, frame.result);
  });
}

export const pick = (optionId) => () => ({ outcome: { outcome: "selected", optionId } });
export const never = () => new Promise(() => {});

interface Setting {
  args?: string[];
  capabilities?: object;
  /** The client's methods, by name. */
  methods?: object;
  /** The client expects bmo's own updates, which the schema lacks. */
  takesQuestions?: boolean;
}

/** The SDK's client, connected to the compiled binary. Disposing of it checks every frame that bmo sent. */
export async function connect(
  user: User,
  { args = [], capabilities = {}, methods = {}, takesQuestions }: Setting = {},
) {
  const wire = openWire(user, args);
  const asked = new Map();
  const app = client({ name: "test" });
  for (const [method, handle] of Object.entries(methods)) app.onRequest(method, ({ params }) => handle(params));
  const toAgent = new WritableStream({
    write(line) {
      const frame = JSON.parse(Buffer.from(line).toString());
      if (frame.method) asked.set(frame.id, frame.method);
      wire.send(frame);
    },
  });
  const isQuestion = (frame) => frame.params?.update?.sessionUpdate === "question";
  const fromAgent = new ReadableStream({
    start: (stream) =>
      wire.listen((frame) => isQuestion(frame) || stream.enqueue(Buffer.from(`${JSON.stringify(frame)}\n`))),
  });
  const connection = app.connect(ndJsonStream(toAgent, fromAgent));
  const request = (method, params) => connection.agent.request(method, params);
  const greeting = await request("initialize", { protocolVersion: 1, clientCapabilities: capabilities });

  const editor = {
    ...wire,
    greeting,
    request,
    sessionId: "",
    async open(more = {}) {
      const method = more.sessionId ? "session/load" : "session/new";
      const opened = await request(method, { cwd: user.cwd, mcpServers: [], ...more });
      editor.sessionId = opened.sessionId ?? more.sessionId;
      return opened;
    },
    /** This sends a request about the open session. */
    call: (method, params = {}) => request(method, { sessionId: editor.sessionId, ...params }),
    async prompt(...blocks) {
      if (!editor.sessionId) await editor.open();
      const prompt = blocks.map((block) => (typeof block === "string" ? { type: "text", text: block } : block));
      return (await editor.call("session/prompt", { prompt })).stopReason;
    },
    cancel: () => connection.agent.notify("session/cancel", { sessionId: editor.sessionId }),
    said: (kind = "agent_message_chunk") =>
      wire
        .updates(kind)
        .map(({ content }) => content.text)
        .join(""),
    async [Symbol.asyncDispose]() {
      await wire[Symbol.asyncDispose]();
      connection.close();
      const checked = wire.frames.filter((frame) => !(takesQuestions && isQuestion(frame)));
      const faults = frameFaults(checked, (id) => asked.get(id));
      if (faults.length > 0) throw new Error(faults.join("\n"));
    },
  };
  return editor;
}

/** This starts `bmo acp` with no client library. A line of its stdout that is not JSON fails the test. */
export function openWire(user: User, args: string[] = []) {
  const child = user.start(["acp", ...args], "pipe");
  const frames = [];
  const listeners = [(frame) => frames.push(frame)];
  const stderr = child.stderr.text();
  const reading = (async () => {
    let rest = "";
    for await (const chunk of child.stdout.pipeThrough(new TextDecoderStream())) {
      const lines = (rest + chunk).split("\n");
      rest = lines.pop();
      for (const line of lines) for (const listener of listeners) listener(JSON.parse(line));
    }
  })();
  let isOpen = true;
  const send = (frame) => {
    if (!isOpen) return;
    child.stdin.write(`${typeof frame === "string" ? frame : JSON.stringify(frame)}\n`);
    child.stdin.flush();
  };
  const paramsOf = (method) => frames.filter((frame) => frame.method === method).map((frame) => frame.params);
  async function end() {
    if (isOpen) child.stdin.end();
    isOpen = false;
    await reading;
    return { code: await child.exited, stderr: await stderr };
  }
  return {
    frames,
    send,
    paramsOf,
    end,
    listen: (listener) => void listeners.push(listener),
    updates: (kind) =>
      paramsOf("session/update")
        .map(({ update }) => update)
        .filter((update) => !kind || update.sessionUpdate === kind),
    ask(method, params) {
      const id = crypto.randomUUID();
      send({ jsonrpc: "2.0", id, method, params });
      return until(() => frames.find((frame) => frame.id === id));
    },
    [Symbol.asyncDispose]: end,
  };
}

/** An editor's buffers. As in Zed, they hold no BOM and no returns, and do not notice a change on disk at once. */
export function buffers({ saves = true, format = (text) => text } = {}) {
  const open = new Map();
  const methods = {
    "fs/read_text_file"({ path }) {
      if (!open.has(path) && !existsSync(path)) throw RequestError.resourceNotFound(path);
      const load = () =>
        readFileSync(path, "utf8")
          .replace(/^\ufeff/, "")
          .replaceAll("\r\n", "\n");
      return { content: open.getOrInsertComputed(path, load) };
    },
    "fs/write_text_file"({ path, content }) {
      open.set(path, format(content));
      if (saves) writeFileSync(path, open.get(path));
      return {};
    },
    "session/request_permission": pick("once"),
  };
  return { open, methods, args: ["-y"], capabilities: { fs: { readTextFile: true, writeTextFile: true } } };
}
