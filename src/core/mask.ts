// The mask hides the values of known secrets, in whole texts and in streams.

/** A shorter value is an ordinary word too often to hide, unless it mixes letters and digits. */
const LONG_ENOUGH = /^.{12}|^(?=.*\d)(?=.*[a-z]).{8}/is;
/** Beyond this many, the values that were found by their looks first give way to later ones. */
const MAX_LEARNT = 2000;

export const MASK_SHAPE = /\[masked:[\w.-]+\]/g;

export interface Secret {
  name: string;
  value: string;
}

export interface Mask {
  /** Adds a secret that is learnt late, such as a key from the keychain. */
  add(secret: Secret): void;
  /** Adds values that only look like secrets, and so may turn out to be none. */
  learn(secrets: Secret[]): void;
  unlearn(values: Set<string>): void;
  text(text: string): string;
  /** Returns false if no string in this JSON holds a secret. */
  mayBeIn(json: string): boolean;
  /** Masks output that arrives in pieces. Call the result without bytes at the end, to get what it was holding back. */
  stream(): (bytes?: Uint8Array) => Buffer;
  /** Masks text that arrives in pieces, in the same way. */
  textStream(): (piece?: string) => string;
  /** Finds a mask that `after` holds more often than `before` does. */
  addedBy(before: string, after: string): string | undefined;
}

/**
 * This is an environment in which each secret has given way to a stand-in, so that no slice or encoding of it can be
 * made.
 */
export interface MaskedEnv {
  env: Record<string, string>;
  /** This has the true value of each variable that holds a secret. */
  secrets: Record<string, string>;
  /** Puts the secrets back in place of their stand-ins. */
  unmask(text: string): string;
}

interface Cover {
  value: string;
  mask: string;
}

const asBytes = (text: string): string => Buffer.from(text).toString("latin1");

export function createMask(known: Secret[]): Mask {
  let secrets: Cover[] = [];
  let inBytes: Cover[] = [];
  let inJson: string[] = [];

  const [sure, learnt] = [new Map<string, Cover>(), new Map<string, Cover>()];

  function include(covers: Map<string, Cover>, given: Secret[]): void {
    const before = covers.size;
    for (const { name, value } of given) {
      // A file is shown line by line, so each line of a key such as a PEM block is a secret of its own.
      const lines = value.includes("\n") ? value.split("\n").filter((line) => !line.startsWith("-----")) : [];
      const values = [value, ...lines].map((each) => each.trim()).filter((each) => LONG_ENOUGH.test(each));
      for (const each of values) covers.getOrInsert(each, { value: each, mask: `[masked:${name}]` });
    }
    if (covers.size === before) return;
    for (const value of [...learnt.keys()].slice(0, -MAX_LEARNT)) learnt.delete(value);
    arrange();
  }

  function unlearn(values: Set<string>): void {
    if ([...values].filter((value) => learnt.delete(value)).length > 0) arrange();
  }

  function arrange(): void {
    secrets = [...sure.values(), ...learnt.values()].sort((a, b) => b.value.length - a.value.length);
    inBytes = secrets.map((cover) => ({ value: asBytes(cover.value), mask: asBytes(cover.mask) }));
    inJson = secrets.map((cover) => JSON.stringify(cover.value).slice(1, -1));
  }

  function hide(text: string, list: Cover[]): string {
    let masked = text;
    for (const { value, mask } of list) if (masked.includes(value)) masked = masked.replaceAll(value, () => mask);
    return masked;
  }

  function stream(): (bytes?: Uint8Array) => Buffer {
    let held = Buffer.alloc(0);
    return (bytes) => {
      if (!bytes) return held;
      let pending = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
      if (held.length > 0) pending = Buffer.concat([held, pending]);
      if (secrets.some(({ value }) => pending.includes(value))) {
        pending = Buffer.from(hide(pending.toString("latin1"), inBytes), "latin1");
      }
      const tailOf = (value: string): string => pending.toString("latin1", Math.max(0, pending.length - value.length));
      const safeLength = pending.length - Math.max(0, ...inBytes.map(({ value }) => begunLength(tailOf(value), value)));
      held = Buffer.from(pending.subarray(safeLength));
      return pending.subarray(0, safeLength);
    };
  }

  function textStream(): (piece?: string) => string {
    let held = "";
    return (piece) => {
      const pending = held + (piece ?? "");
      const end = piece === undefined ? pending.length : safeEnd(pending, secrets);
      held = pending.slice(end);
      return hide(pending.slice(0, end), secrets);
    };
  }

  include(sure, known);
  return {
    add: (secret) => include(sure, [secret]),
    learn: (given) => include(learnt, given),
    unlearn,
    text: (text) => hide(text, secrets),
    mayBeIn: (json) => inJson.some((value) => json.includes(value)),
    stream,
    textStream,
    addedBy,
  };
}

/** A mask may be one that an earlier process showed, so it is known by its shape. */
function addedBy(before: string, after: string): string | undefined {
  const masks = new Set(after.match(MASK_SHAPE));
  return masks.values().find((mask) => after.split(mask).length > before.split(mask).length);
}

/** Finds the last place at which the text can be cut without parting a secret, whatever follows it. */
function safeEnd(text: string, secrets: Cover[]): number {
  let end = text.length;
  for (const { value } of secrets) end = Math.min(end, text.length - begunLength(text, value));
  for (;;) {
    const startOf = ({ value }: Cover): number => text.indexOf(value, end - value.length + 1);
    const parted = secrets.map(startOf).find((start) => start >= 0 && start < end);
    if (parted === undefined) return end;
    end = parted;
  }
}

/** Says how much of the text's end is a beginning of `value`, short of the whole. */
function begunLength(text: string, value: string): number {
  const first = value.charAt(0);
  for (let at = text.indexOf(first, text.length - value.length + 1); at >= 0; at = text.indexOf(first, at + 1)) {
    if (value.startsWith(text.slice(at))) return text.length - at;
  }
  return 0;
}
