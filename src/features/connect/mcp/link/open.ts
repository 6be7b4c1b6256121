import { getErrorMessage, Problem } from "../../../../core/errors.ts";
import { unlessAborted } from "../../../../core/waiting.ts";
import type { Client, Endpoint, Link, Listener } from "./link.ts";
import { StdioServer } from "./stdio.ts";

/** Connects, or else leaves nothing running. */
export async function openLink(endpoint: Endpoint, listener: Listener, signal: AbortSignal): Promise<Link> {
  const { type, command } = endpoint.settings;
  if (type ? type === "stdio" : command) return openProgram(endpoint, listener, signal);
  const { openRemote } = await import("./remote.ts");
  return openRemote(endpoint, listener, signal);
}

async function openProgram(endpoint: Endpoint, listener: Listener, signal: AbortSignal): Promise<Link> {
  const program = new StdioServer(endpoint, listener);
  const untilGone = <Value>(work: Promise<Value>): Promise<Value> => unlessAborted(work, program.gone);
  try {
    const client = await unlessAborted(untilGone(greet(program, listener, signal)), signal);
    return {
      ...client,
      type: "stdio",
      request: (query, cancel) => untilGone(client.request(query, cancel)),
      close: () => program.end().then(client.close),
    };
  } catch (error) {
    await program.end();
    throw error;
  }
}

/** A program that turns the handshake down is asked again in the newer way, without being started again. */
async function greet(program: StdioServer, listener: Listener, signal: AbortSignal): Promise<Client> {
  const { connectClassic } = await import("./classic.ts");
  try {
    return await connectClassic(program.transport(), listener, signal);
  } catch (refusal) {
    AbortSignal.any([signal, program.gone]).throwIfAborted();
    const { connectModern } = await import("./modern.ts");
    return connectModern(program.transport(), listener, signal).catch(() => {
      throw new Problem(`Its handshake failed: ${getErrorMessage(refusal)}`);
    });
  }
}
