import { version } from "../../../../../package.json";
import type { Table } from "../../../../config/settings.ts";
import { Problem } from "../../../../core/errors.ts";
import type { Mask } from "../../../../core/mask.ts";
import type { Vault } from "../oauth/vault.ts";
import type { McpSettings } from "../settings.ts";

export const CLIENT = { name: "bmo", version };
export const CAPABILITIES = { elicitation: { form: {}, url: {} } };
export const MAX_MESSAGE_BYTES: number = 32 * 1024 * 1024;
/** The SDKs' own timeout, which cannot stand still while the user is asked, is put out of the way of bmo's. */
export const NO_TIMEOUT: number = 2 ** 31 - 1;

/** All that it takes to reach a server. */
export interface Endpoint {
  id: string;
  settings: McpSettings;
  cwd: string;
  home: string;
  /** What a program gets besides its own `env`. */
  env: Record<string, string>;
  vault: Vault;
  mask: Mask;
}

export interface Query {
  method: string;
  params: Table;
  /** Of the tool that is called. It may ask for arguments to be repeated in headers. */
  inputSchema?: Table;
}

/** A connection, whatever its transport and the revision that it speaks. */
export interface Link {
  type: "stdio" | "http" | "sse";
  protocolVersion: string | undefined;
  capabilities: { tools?: object; prompts?: object; resources?: object };
  instructions: string | undefined;
  request(query: Query, signal: AbortSignal): Promise<Table>;
  /** Never fails. */
  close(): Promise<void>;
}

export type Client = Omit<Link, "type">;

export type FieldValue = string | number | boolean | string[];
export type Elicited = { action: "accept" | "decline"; content?: Record<string, FieldValue> };

/** What a server does of its own accord. */
export interface Listener {
  /** Its tools or prompts. */
  changed(): void;
  elicit(params: unknown, withdrawn: AbortSignal): Promise<Elicited>;
  /** Its stderr, masked. */
  printed(bytes: Uint8Array): void;
  lost(error: Error): void;
}

export class LoginNeeded extends Problem {}

export class SessionExpired extends Problem {}
