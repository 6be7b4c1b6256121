// Connects to a server that is a local program, which speaks one JSON message a line.
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { getErrorMessage, Problem } from "../../../../core/errors.ts";
import { formatSize } from "../../../../core/format.ts";
import type { Mask } from "../../../../core/mask.ts";
import { unlessAborted } from "../../../../core/waiting.ts";
import { type SupervisedProcess, spawnSupervised } from "../../../../shell/supervised.ts";
import { expandHome } from "../../../../workspace/paths.ts";
import {
  MAX_MESSAGE_BYTES,
  type McpClient,
  type McpConnection,
  type McpEndpoint,
  type McpListener,
  parseRpcMessage,
} from "./connection.ts";

const NEWLINE = 10;
const NOT_FOUND = 127;
/** The program's streams may stay open this long after it has exited. */
const TRAILING_MILLISECONDS = 200;

/** Starts the program and connects to it, or else leaves nothing running. */
export async function openStdio(
  endpoint: McpEndpoint,
  listener: McpListener,
  signal: AbortSignal,
): Promise<McpConnection> {
  const program = new StdioServer(endpoint, listener);
  const untilGone = <Value>(work: Promise<Value>): Promise<Value> => unlessAborted(work, program.gone);
  try {
    const client = await unlessAborted(untilGone(handshake(program, listener, signal)), signal);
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

/** A program that rejects the handshake is asked again in the newer revision, without being restarted. */
async function handshake(program: StdioServer, listener: McpListener, signal: AbortSignal): Promise<McpClient> {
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

class StdioServer {
  readonly #program: SupervisedProcess;
  readonly #listener: McpListener;
  readonly #gone = new AbortController();
  /** This signal fires, with the reason, when the program can no longer answer. */
  readonly gone: AbortSignal = this.#gone.signal;
  readonly #mask: Mask;
  #transport: Transport | undefined;

  constructor({ id, settings, cwd, home, env, mask }: McpEndpoint, listener: McpListener) {
    const command = [expandHome(settings.command ?? "", home), ...settings.args];
    this.#program = spawnSupervised({ command, cwd, env: { ...env, ...settings.env } });
    this.#listener = listener;
    this.#mask = mask;
    void this.#follow(id);
  }

  /** Creates a transport that replaces any earlier one. Closing it leaves the program running. */
  transport(): Transport {
    const { stdin } = this.#program;
    const transport: Transport = {
      async start() {},
      async send(message) {
        const written = Promise.try(() => Promise.all([stdin.write(`${JSON.stringify(message)}\n`), stdin.flush()]));
        // If the program has exited, its exit code tells more than the broken pipe.
        await written.catch(() => {});
      },
      close: async () => transport.onclose?.(),
    };
    this.#transport = transport;
    return transport;
  }

  async end(): Promise<void> {
    await this.#program.end();
    await this.#transport?.close();
  }

  async #follow(id: string): Promise<void> {
    const output = Promise.allSettled([this.#readMessages(), this.#readStderr()]);
    const exitCode = await this.#program.ended;
    await Promise.race([output, Bun.sleep(TRAILING_MILLISECONDS)]);
    const advice = exitCode === NOT_FOUND ? ` A program was not found. Install it, or correct mcp.${id}.command.` : "";
    this.#lose(`It exited with code ${exitCode}.${advice}`);
  }

  async #readStderr(): Promise<void> {
    const hide = this.#mask.stream();
    for await (const chunk of this.#program.stderr) this.#listener.printed(hide(chunk));
    this.#listener.printed(hide());
  }

  async #readMessages(): Promise<void> {
    let pieces: Uint8Array[] = [];
    let length = 0;
    for await (const chunk of this.#program.stdout) {
      let start = 0;
      for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
        const line = Buffer.concat([...pieces, chunk.subarray(start, end)]);
        this.#receive(line.toString().trim());
        pieces = [];
        length = 0;
        start = end + 1;
      }
      pieces.push(chunk.subarray(start));
      length += chunk.length - start;
      if (length > MAX_MESSAGE_BYTES) return this.#lose(`It sent a message of over ${formatSize(MAX_MESSAGE_BYTES)}.`);
    }
  }

  /** Many servers print a banner or a log on stdout. That is kept with their stderr. */
  #receive(line: string): void {
    if (!line) return;
    const message = parseRpcMessage(line);
    if (message) this.#transport?.onmessage?.(message as never);
    else this.#listener.printed(Buffer.from(`(on stdout, and not JSON-RPC) ${this.#mask.text(line)}\n`));
  }

  #lose(why: string): void {
    if (this.gone.aborted) return;
    const problem = new Problem(why);
    this.#listener.lost(problem);
    this.#gone.abort(problem);
  }
}
