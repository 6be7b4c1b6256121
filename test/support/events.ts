// This file lets a test read the events that bmo has logged.

import type { Event, EventType } from "../../src/core/events.ts";
import { createMask } from "../../src/core/mask.ts";
import { Log } from "../../src/store/log.ts";
import type { User } from "./bmo.ts";

/** The data of each event of one type in the user's latest session, read from the real database. */
export function logged<Type extends EventType>(user: Pick<User, "data" | "cwd">, type: Type): Event<Type>["data"][] {
  const log = new Log(user.data, createMask([]));
  try {
    return Array.from(log.latest(user.cwd)?.read([type]) ?? [], (event) => event.data);
  } finally {
    log.close();
  }
}
