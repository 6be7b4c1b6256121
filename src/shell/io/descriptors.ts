import type { Channel } from "./channel.ts";

/** One shell's table of file descriptors. Its numbers have nothing to do with those of the real process. */
export class Descriptors {
  /** For each command whose redirections are in force, what they displaced. */
  private readonly displaced: Map<number, Channel | undefined>[] = [];

  /** Takes over one hold on each channel. */
  constructor(readonly open: Map<number, Channel>) {}

  get(fd: number): Channel | undefined {
    return this.open.get(fd);
  }

  /** Takes over one hold on `channel`. Without one, closes `fd`. */
  set(fd: number, channel: Channel | undefined): void {
    this.open.get(fd)?.release();
    if (channel) this.open.set(fd, channel);
    else this.open.delete(fd);
  }

  /** Like `set`, until the `restore` that matches the latest `save`. */
  setForNow(fd: number, channel: Channel | undefined): void {
    const displaced = this.displaced.at(-1);
    if (displaced && !displaced.has(fd)) displaced.set(fd, this.open.get(fd)?.retain());
    this.set(fd, channel);
  }

  save(): void {
    this.displaced.push(new Map());
  }

  restore(): void {
    for (const [fd, channel] of this.displaced.pop() ?? []) this.set(fd, channel);
  }

  firstFree(from: number, step: 1 | -1): number {
    let fd = from;
    while (this.open.has(fd)) fd += step;
    return fd;
  }

  copy(): Descriptors {
    for (const channel of this.open.values()) channel.retain();
    return new Descriptors(new Map(this.open));
  }

  closeAll(): void {
    while (this.displaced.length > 0) this.restore();
    for (const channel of this.open.values()) channel.release();
    this.open.clear();
  }
}
