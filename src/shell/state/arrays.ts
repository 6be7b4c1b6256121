export type Key = number | string;

/** A sparse array of strings. */
export class IndexedArray {
  private ordered = true;
  private highest: number | undefined;

  constructor(private elements = new Map<number, string>()) {}

  static of(values: readonly string[]): IndexedArray {
    return new IndexedArray(new Map(values.entries()));
  }

  get size(): number {
    return this.elements.size;
  }

  /** One past the highest index. */
  get end(): number {
    this.highest ??= this.keys().at(-1) ?? -1;
    return this.highest + 1;
  }

  get(key: Key): string | undefined {
    return this.elements.get(Number(key));
  }

  set(key: Key, value: string): void {
    const index = Number(key);
    if (index >= this.end) this.highest = index;
    else if (!this.elements.has(index)) this.ordered = false;
    this.elements.set(index, value);
  }

  delete(key: Key): void {
    const index = Number(key);
    this.elements.delete(index);
    if (index === this.highest) this.highest = this.elements.has(index - 1) ? index - 1 : undefined;
  }

  keys(): number[] {
    return [...this.inOrder().keys()];
  }

  values(): string[] {
    return [...this.inOrder().values()];
  }

  copy(): IndexedArray {
    return new IndexedArray(new Map(this.inOrder()));
  }

  private inOrder(): Map<number, string> {
    if (!this.ordered) this.elements = new Map([...this.elements].sort(([left], [right]) => left - right));
    this.ordered = true;
    return this.elements;
  }
}

export class AssociativeArray {
  constructor(private readonly elements = new Map<string, string>()) {}

  get size(): number {
    return this.elements.size;
  }

  get(key: Key): string | undefined {
    return this.elements.get(String(key));
  }

  set(key: Key, value: string): void {
    this.elements.set(String(key), value);
  }

  delete(key: Key): void {
    this.elements.delete(String(key));
  }

  keys(): string[] {
    return inHashOrder([...this.elements.keys()], 1024);
  }

  values(): string[] {
    return this.keys().map((key) => this.elements.get(key) ?? "");
  }

  copy(): AssociativeArray {
    return new AssociativeArray(new Map(this.elements));
  }
}

export type ShellArray = IndexedArray | AssociativeArray;

/** The order in which bash lists a table: by FNV-1 bucket, newest first. No one promises it, but output depends on it. */
export function inHashOrder(keys: string[], buckets: number): string[] {
  const bucketOf = (key: string): number => {
    let hash = 0x811c9dc5;
    for (let index = 0; index < key.length; index++) {
      hash = Math.imul(hash, 0x01000193) ^ ((key.charCodeAt(index) << 24) >> 24);
    }
    return hash & (buckets - 1);
  };
  const placed = keys.map((key) => ({ key, bucket: bucketOf(key) })).reverse();
  return placed.sort((left, right) => left.bucket - right.bucket).map(({ key }) => key);
}
