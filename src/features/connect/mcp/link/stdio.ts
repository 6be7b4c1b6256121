import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { Problem } from "../../../../core/errors.ts";
import { formatSize } from "../../../../core/format.ts";
import type { Mask } from "../../../../core/mask.ts";
import { type SupervisedProcess, spawnSupervised } from "../../../../shell/supervised.ts";
import { expandHome } from "../../../../workspace/paths.ts";
import { type Endpoint, type Listener, MAX_MESSAGE_BYTES } from "./link.ts";
import { messageIn } from "./replies.ts";

const NEWLINE = 10;
const NOT_FOUND = 127;
/** How long its streams may stay open after it has gone. */
const TRAILING_MILLISECONDS = 200;

/** A server's process, which speaks one JSON message a line. */
export class StdioServer {
  readonly #program: SupervisedProcess;
  readonly #listener: Listener;
  readonly #gone = new AbortController();
  /** Fires, with the reason, when it can no longer answer. */
  readonly gone: AbortSignal = this.#gone.signal;
  readonly #mask: Mask;
  #transport: Transport | undefined;

  constructor({ id, settings, cwd, home, env, mask }: Endpoint, listener: Listener) {
    const command = [expandHome(settings.command ?? "", home), ...settings.args];
    this.#program = spawnSupervised({ command, cwd, env: { ...env, ...settings.env } });
    this.#listener = listener;
    this.#mask = mask;
    void this.#follow(id);
  }

  /** Takes the place of any earlier one. Closing it leaves the program running. */
  transport(): Transport {
    const { stdin } = this.#program;
    const transport: Transport = {
      async start() {},
      async send(message) {
        const written = Promise.try(() => Promise.all([stdin.write(`${JSON.stringify(message)}\n`), stdin.flush()]));
        // If it has gone, its exit tells more than the broken pipe.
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
        this.#receive(
          Buffer.concat([...pieces, chunk.subarray(start, end)])
            .toString()
            .trim(),
        );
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
    const message = messageIn(line);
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
