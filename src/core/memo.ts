// Caches for the results of functions.

/** Remembers each result for as long as its argument lives. Neither may be changed afterwards. */
export function memoizeWeakly<Key extends object, Result>(compute: (key: Key) => Result): (key: Key) => Result {
  const known = new WeakMap<Key, Result>();
  return (key) => known.getOrInsertComputed(key, compute);
}

/** Remembers each result for as long as the returned function lives. */
export function memoizeByKey<Result>(compute: (key: string) => Result): (key: string) => Result {
  const known = new Map<string, Result>();
  return (key) => known.getOrInsertComputed(key, compute);
}
