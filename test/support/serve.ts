// These helpers start `bmo serve`, send it requests and follow its event streams.

import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { createMask } from "../../src/core/mask.ts";
import { Log } from "../../src/store/log.ts";
import { type User, until } from "./bmo.ts";

export interface Frame {
  /** A delta has no id. */
  id?: number;
  event: string;
  // biome-ignore lint/suspicious/noExplicitAny: tests reach into any event.
  data: any;
}

/** This starts `bmo serve` on a free loopback port, and uses the token that it prints unless it is given one. */
export async function serve(user: Pick<User, "start" | "env">, ...flags: string[]) {
  const child = user.start(["serve", "--addr", "127.0.0.1:0", ...flags]);
  const stderr = child.stderr.text();
  const { value } = await child.stdout.getReader().read();
  if (!value) throw new Error(`bmo serve did not start: ${await stderr}`);
  const banner = Buffer.from(value).toString();
  const url = /http:\S+/.exec(banner)?.[0] ?? "";
  const given = flags.includes("--auth-token") ? flags[flags.indexOf("--auth-token") + 1] : undefined;
  const token = given ?? /Token: (\S+)/.exec(banner)?.[1] ?? (user.env as Record<string, string>).BMO_AUTH_TOKEN;

  const apiToken = /Operator token: (\S+)/.exec(banner)?.[1] ?? token;

  const send = (path: string, init: RequestInit = {}) =>
    fetch(url + path, { ...init, headers: { authorization: `Bearer ${apiToken}`, ...init.headers } });
  const replyOf = async (response: Response) => ({
    status: response.status,
    body: (await response.json()) as Frame["data"],
  });
  const get = async (path: string) => replyOf(await send(path));
  const post = async (path: string, body: unknown = {}) =>
    replyOf(
      await send(path, { method: "POST", body: JSON.stringify(body), headers: { "content-type": "application/json" } }),
    );

  return {
    child,
    url,
    token,
    /** This equals `token`, unless the server is an A2A peer. */
    apiToken,
    banner,
    stderr,
    /** This sends a request that carries the API's token. */
    fetch: send,
    get,
    post,
    /** This creates a session and gives its id. */
    create: async (): Promise<string> => (await post("/v1/sessions")).body.id,
    say: (session: string, text: string, more: object = {}) =>
      post(`/v1/sessions/${session}/messages`, { text, ...more }),
    async follow(session: string, headers: Record<string, string> = {}) {
      const leaving = new AbortController();
      const response = await send(`/v1/sessions/${session}/events`, { headers, signal: leaving.signal });
      return { ...collect(response), close: () => leaving.abort() };
    },
    async [Symbol.asyncDispose]() {
      child.kill();
      await child.exited;
    },
  };
}

export type Served = Awaited<ReturnType<typeof serve>>;

/** The frames of a stream of server-sent events, without its comments. */
export async function* readFrames(response: Response): AsyncGenerator<Frame> {
  let rest = "";
  for await (const text of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
    const blocks = (rest + text).split("\n\n");
    rest = blocks.pop() ?? "";
    for (const block of blocks.filter((each) => !each.startsWith(":"))) {
      const fields = Object.fromEntries(block.split("\n").map((line) => /^(\w+): (.*)$/s.exec(line)?.slice(1) ?? []));
      yield { id: fields.id && Number(fields.id), event: fields.event, data: JSON.parse(fields.data) };
    }
  }
}

/** This collects a stream's frames in the background. `ended` tells whether the stream closed in good order. */
function collect(response: Response) {
  const frames: Frame[] = [];
  async function read() {
    for await (const frame of readFrames(response)) frames.push(frame);
  }
  const all = (event: string) => frames.filter((frame) => frame.event === event);
  return {
    frames,
    ended: read().then(
      () => true,
      () => false,
    ),
    ids: () => frames.flatMap(({ id }) => id ?? []),
    /** Waits for the nth event of a type, and gives its data. */
    async see(event: string, nth = 1) {
      const wanted = () => `${event} among ${frames.map((frame) => frame.event)}`;
      return (await until(() => all(event)[nth - 1], wanted))?.data.data;
    },
  };
}

/** A follower that asks for a session's events and then takes none, until it is resumed. */
export async function stalledFollower({ url, token }: Served, session: string): Promise<Socket> {
  const { hostname, port, host } = new URL(url);
  const socket = connect(Number(port), hostname);
  socket.write(
    `GET /v1/sessions/${session}/events HTTP/1.1\r\nHost: ${host}\r\nAuthorization: Bearer ${token}\r\n\r\n`,
  );
  await once(socket, "readable");
  return socket;
}

/** Adds that many events of 3,000 bytes to a session. */
export function lengthen(user: User, id: string, events: number): void {
  const log = new Log(user.data, createMask([]));
  const session = log.find(id);
  const text = "x".repeat(3000);
  session?.atomically(() => {
    for (let count = 0; count < events; count++) session.append("warning.raised", { text });
  });
  log.close();
}
