import type { Dirs } from "../../../../config/dirs.ts";
import type { Files } from "../../../../workspace/files.ts";

/** Each message is one line of JSON, with file contents in base64. */
export type Request = { id: number; method: Method; args: unknown[] } | { id: number; method: "cancel" };
export type Reply = { id: number; value?: unknown; error?: Failure };

export type Method = keyof Files | "describe";

export interface Failure {
  message: string;
  code?: string;
  /** It was a `Problem`. */
  foreseen: boolean;
}

/** The answer to `describe`. */
export interface Description {
  env: Record<string, string>;
  /** With links resolved. */
  dirs: Dirs;
}

export const lineOf = (message: Request | Reply): string => `${JSON.stringify(message)}\n`;
