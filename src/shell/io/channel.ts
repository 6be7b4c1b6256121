/** An open file or one end of a pipe. Descriptors and subshells share it, and the last to let go closes it. */
export abstract class Channel {
  /** Absent for a pipe that exists only inside this process. */
  abstract readonly fd: number | undefined;
  protected holders = 1;

  /** Waits for data and gives its length, which is 0 at the end. */
  abstract read(into: Buffer, signal?: AbortSignal): Promise<number>;
  abstract write(bytes: Uint8Array, signal?: AbortSignal): Promise<void>;
  /** Whether `read` would return at once. */
  abstract isReadable(): boolean;
  protected abstract close(): void;

  /**
   * Reads up to `most` bytes and none past `delimiter`, since the rest may be meant for another program.
   * It may stop earlier, and gives "" at the end.
   */
  async readUntil(_delimiter: number, _most: number, signal?: AbortSignal): Promise<string> {
    const byte = Buffer.alloc(1);
    return byte.toString("latin1", 0, await this.read(byte, signal));
  }

  retain(): this {
    this.holders++;
    return this;
  }

  release(): void {
    if (--this.holders === 0) this.close();
  }
}

export function systemError(code: string): Error {
  return Object.assign(new Error(code), { code });
}

/** `promise`, unless `signal` aborts first. */
export function abortable<T>(promise: Promise<T>, signal: AbortSignal | undefined, onAbort?: () => void): Promise<T> {
  if (!signal) return promise;
  return new Promise((resolve, reject) => {
    const abort = (): void => {
      onAbort?.();
      reject(signal.reason);
    };
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort, { once: true });
    promise.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}
