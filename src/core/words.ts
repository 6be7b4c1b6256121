export function plural(count: number, noun: string, nouns: string = `${noun}s`): string {
  return `${count} ${count === 1 ? noun : nouns}`;
}

export function formatSize(bytes: number): string {
  const units = ["KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(bytes) / 10), units.length);
  if (power < 1) return plural(bytes, "byte");
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${units[power - 1]}`;
}

export function shorten(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length).toWellFormed()}…`;
}

/** The candidate that takes the fewest keystrokes to reach from `word`, and how many. */
export function nearest(word: string, candidates: string[]): { name: string; distance: number } | undefined {
  const typed = word.toLowerCase().slice(0, 100);
  const ranked = candidates.map((name) => ({ name, distance: editDistance(typed, name.toLowerCase()) }));
  return ranked.sort((a, b) => a.distance - b.distance)[0];
}

function editDistance(from: string, to: string): number {
  let above = Array.from({ length: to.length + 1 }, (_, column) => column);
  for (let row = 1; row <= from.length; row++) {
    const current = [row];
    for (let column = 1; column <= to.length; column++) {
      const replace = (above[column - 1] ?? 0) + (from[row - 1] === to[column - 1] ? 0 : 1);
      current.push(Math.min(replace, (above[column] ?? 0) + 1, (current[column - 1] ?? 0) + 1));
    }
    above = current;
  }
  return above[to.length] ?? 0;
}
