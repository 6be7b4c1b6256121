// Keeps one server's OAuth credentials in a private file that every bmo process shares.
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { OAuthDiscoveryState } from "@modelcontextprotocol/sdk/client/auth.js";
import type { OAuthClientInformationMixed, OAuthTokens } from "@modelcontextprotocol/sdk/shared/auth.js";
import { Problem } from "../../../../core/errors.ts";
import { sha256 } from "../../../../core/hash.ts";
import type { Mask } from "../../../../core/mask.ts";
import { NEVER_ABORTED, sleep } from "../../../../core/waiting.ts";
import { lockSession, SessionBusy } from "../../../../store/session.ts";

const LOCK_WAIT_MILLISECONDS = 60_000;
const LOCK_RETRY_MILLISECONDS = 50;

export interface Credentials {
  tokens?: OAuthTokens;
  /** This is the client that the tokens were issued to. */
  client?: OAuthClientInformationMixed;
  discovery?: OAuthDiscoveryState;
  /** The scope is what has been asked for, and what the server has since said that it needs. */
  scope?: string;
}

export class Vault {
  readonly #folder: string;
  readonly #name: string;
  readonly #file: string;
  readonly #mask: Mask;

  /** `identity` includes the URL, so that tokens never follow a server's id to another address. */
  constructor(folder: string, identity: string, mask: Mask) {
    this.#folder = folder;
    this.#name = sha256(identity).slice(0, 32);
    // Policy treats a file with this ending as a secret.
    this.#file = join(folder, `${this.#name}.key`);
    this.#mask = mask;
    this.read();
  }

  /** A file that is missing or damaged holds nothing, which a login mends. */
  read(): Credentials {
    try {
      return this.#maskTokens(JSON.parse(readFileSync(this.#file, "utf8")));
    } catch {
      return {};
    }
  }

  /** Replaces the credentials with what `change` makes of them, while no other process can. */
  async update(change: (stored: Credentials) => Promise<Credentials>, signal?: AbortSignal): Promise<Credentials> {
    using _lock = await this.#lock(signal);
    const stored = this.read();
    const changed = this.#maskTokens(await change(stored));
    if (changed === stored) return stored;
    writeFileSync(`${this.#file}.new.key`, JSON.stringify(changed), { mode: 0o600 });
    renameSync(`${this.#file}.new.key`, this.#file);
    return changed;
  }

  /** Deletes the credentials, and says whether there were tokens. */
  async erase(signal: AbortSignal): Promise<boolean> {
    if (!existsSync(this.#file)) return false;
    using _lock = await this.#lock(signal);
    const { tokens } = this.read();
    rmSync(this.#file, { force: true });
    return tokens !== undefined;
  }

  #maskTokens(credentials: Credentials): Credentials {
    const { tokens, client } = credentials;
    for (const value of [tokens?.access_token, tokens?.refresh_token, tokens?.id_token, client?.client_secret]) {
      if (value) this.#mask.add({ name: "mcp_token", value });
    }
    return credentials;
  }

  async #lock(signal: AbortSignal = NEVER_ABORTED): Promise<Disposable> {
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    for (const giveUpAt = Date.now() + LOCK_WAIT_MILLISECONDS; Date.now() < giveUpAt; ) {
      try {
        return { [Symbol.dispose]: lockSession(this.#folder, `${this.#name}.lock`) };
      } catch (error) {
        if (!(error instanceof SessionBusy)) throw error;
        await sleep(LOCK_RETRY_MILLISECONDS, signal);
      }
    }
    throw new Problem("Another bmo has been renewing this server's token for a minute. End it, and try again.");
  }
}
