import type { Layout } from "./layout.ts";

/** An operating system's means of confining a program. */
export interface Walls {
  program: string;
  /** What to try when a program cannot be started inside. */
  advice: string;
  /** The words that go before a program to run it inside. */
  around(layout: Layout): string[];
  isAlive(): boolean;
  close(): Promise<void>;
}
